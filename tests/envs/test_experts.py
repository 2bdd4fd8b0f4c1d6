import asyncio
import json
import os
import random
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.expert import Room, plan_commands, read_goal
from agent_eval.envs.process import EnvProcess
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from support.games import SOLUTIONS, write_game
from support.plain_doom import replayed_return
from support.play import play


@pytest.mark.parametrize(
    "rules",
    [
        {"latency": 0},
        {"latency": 6},
        {"latency": "uniform:2,10", "capacity": 1},
        {"latency": 1, "frame_skip": 5, "skill": 3},
    ],
    ids=str,
)
def test_the_doom_expert_reaches_the_vest_with_legal_delayed_actions(rules):
    result = play(model="expert", env="deadly_corridor", episodes=4, seed=500, frames=False, **rules)
    episodes = list(result.episodes())
    assert all(episode.ending == "vest" and episode.return_ > 2200 and episode.kills >= 4 for episode in episodes)
    assert replayed_return(episodes[0], rules.get("skill", 5)) == pytest.approx(episodes[0].return_)


def test_the_alfworld_expert_takes_the_shortest_way_in_the_demo_games():
    rounds = {e.task_type: e.success and e.rounds for e in play(model="expert", env="alfworld_demo").episodes()}
    assert rounds == {kind: len(commands) for kind, commands in SOLUTIONS.items()}


def test_it_follows_the_games_wording_and_not_its_walkthrough():
    game = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"
    write_game(Path(os.environ["ALFWORLD_DATA"]), game, old_wording=True, walkthrough=["go to desk 1"] * 30)
    (episode,) = play(model="expert", env="alfworld_seen").episodes()
    assert [step.action for step in episode.steps] == [*SOLUTIONS["pick"][:-1], "put key 1 in/on shelf 1"]


def take_over(world, mischief_rounds):
    """For each task, the rounds that the expert needs after a player that handles whatever it finds."""

    async def one(env, task):
        draw = random.Random(task.id)
        observation = await env.reset(task)
        for _ in range(mischief_rounds):
            weights = [
                {"go": 1, "examine": 0, "take": 30}.get(c.split()[0], 10 * (" " in c)) for c in observation.choices
            ]
            transition = await env.step(draw.choices(observation.choices, weights)[0])
            if transition.ending:
                return 0
            observation = transition.observation
        for rounds in range(1, 31):
            action = await env.expert_action(0)
            assert action in observation.admissible, task.id
            transition = await env.step(action)
            if transition.success:
                return rounds
            observation = transition.observation
        raise AssertionError(f"the expert lost {task.id}")

    async def every(tasks):
        async with EnvProcess(world) as env:
            return [await one(env, task) for task in tasks]

    async def in_two_workers():
        return await asyncio.gather(every(world.tasks()[::2]), every(world.tasks()[1::2]))

    return [rounds for half in asyncio.run(in_two_workers()) for rounds in half]


def test_it_recovers_from_another_players_mess_in_the_demo_games():
    assert 0 < max(take_over(make_world(WorldSettings(env="alfworld_demo")), 9)) <= 14


def test_it_recovers_from_another_players_mess_in_real_games(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    assert 0 < max(take_over(make_world(WorldSettings(env="alfworld_hard", episodes=6)), 12)) <= 14


@pytest.mark.parametrize(("fits", "plan"), [("safe", ["go to safe", "open safe", "put rock safe"]), ("nothing", [])])
def test_a_wrong_object_goes_where_it_fits_and_a_dead_end_has_no_plan(fits, plan):
    facts = json.loads(
        """[["atlocation", "here"], ["holds", "rock"], ["objecttype", "rock", "rock"], ["openable", "safe"],
        ["objecttype", "key", "key"], ["pickupable", "key"], ["inreceptacle", "key", "bed"],
        ["receptacletype", "safe", "safe"], ["receptacleatlocation", "safe", "wall"], ["cancontain", "safe", "key"],
        ["receptacletype", "bed", "bed"], ["receptacleatlocation", "bed", "here"]]"""
    )
    names = {name: name for name in ("rock", "key", "safe", "bed")}
    room = Room([*map(tuple, facts), ("cancontain", fits, "rock")], names, "put {o} {r}")
    commands = plan_commands(room, read_goal("(:goal (and (objectType ?o key) (receptacleType ?r safe)))"))
    assert list(commands[:3]) == plan and len(commands) == (7 if plan else 0)
