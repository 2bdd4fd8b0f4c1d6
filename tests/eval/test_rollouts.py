"""Driving episodes from outside the harness."""

import asyncio

import pytest

from agent_eval.eval import InputError, open_rollouts
from support.play import play
from support.recovery import steady_reply

SEEN = {"request", "seed", "observation", "frame_sha256", "reply", "action", "parsed_by", "reward", "tic_applied"}


@pytest.mark.parametrize("world", [{"env": "alfworld_demo"}, {"env": "deadly_corridor", "latency": "uniform:0,6"}])
def test_a_rollout_has_the_prompts_parser_and_delays_of_a_run(world, server):
    server.respond = steady_reply
    settings = world | {"episodes": 2, "max_steps": 3}
    played = {episode.task: episode for episode in play(model="scripted", base_url=server.url, **settings).episodes()}

    async def drive(rollout):
        turn = await rollout.reset()
        while turn:
            turn = await rollout.step(played[rollout.task.id].steps[turn.step].reply)
        return rollout.episode

    async def all_at_once():
        async with open_rollouts(**settings) as rollouts:
            return await asyncio.gather(*(drive(rollouts.new(task)) for task in rollouts.tasks))

    episodes = asyncio.run(all_at_once())
    assert sorted(episode.task for episode in episodes) == sorted(played)
    for episode in episodes:
        ours, theirs = ([step.model_dump(include=SEEN) for step in e.steps] for e in (episode, played[episode.task]))
        assert ours == theirs and episode.return_ == played[episode.task].return_


def test_misuse_is_explained_and_a_closed_rollout_gives_up_its_game():
    async def misuse():
        async with open_rollouts("alfworld_demo", concurrency=1, max_steps=1) as rollouts:
            first = rollouts.new(rollouts.tasks[0])
            with pytest.raises(InputError, match="Call reset first"):
                await first.step("look")
            await first.reset()
            with pytest.raises(InputError, match="has not ended"):
                first.episode  # noqa: B018
            with pytest.raises(InputError, match="higher concurrency"):
                rollouts.new(rollouts.tasks[1])
            first.close()
            second = rollouts.new(rollouts.tasks[1])
            await second.reset()
            with pytest.raises(InputError, match="Make a new one"):
                await first.reset()
            assert await second.step("look") is None and second.episode.task == rollouts.tasks[1].id
        with pytest.raises(InputError, match="temperature has no meaning"):
            async with open_rollouts("alfworld_demo", temperature=1):
                pass

    asyncio.run(misuse())
