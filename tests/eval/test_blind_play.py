"""Sticky actions, the tape that they defeat, and what a player is told of the actions on their way."""

import json
from pathlib import Path

import pytest

from agent_eval.envs.latency.clock import ActionClock
from agent_eval.envs.latency.sticky import StickyActions
from agent_eval.eval import InputError, load_run, resume, sweep
from agent_eval.eval.cli.app import app
from support.plain_doom import replayed_return
from support.play import by_task, play
from support.recovery import cut_short, outcome
from support.server import in_turn, text_of

CORRIDOR = {"env": "deadly_corridor", "resolution": "160x120"}


def test_decisions_are_ignored_at_the_stated_rate_and_the_action_before_stays():
    sticky = StickyActions(0.25, "7", 0)
    outcomes = [sticky.apply(str(number)) for number in range(4000)]
    assert sum(each.ignored for each in outcomes) == pytest.approx(1000, abs=90)
    before = [None, *(each.action for each in outcomes)]
    assert all(each.action == (before[n] if each.ignored else str(n)) for n, each in enumerate(outcomes))


def test_every_player_meets_the_same_draws_and_each_repeat_others():
    def draws(model):
        result = play(model=model, **CORRIDOR, sticky=0.5, skill=1, episodes=1, repeats=2, max_steps=12, frames=False)
        return {episode.repeat: [step.ignored for step in episode.steps] for episode in result.episodes()}

    ours = draws("random")
    assert ours == draws("constant:NOOP") and ours[0] != ours[1]


@pytest.mark.parametrize("latency", [0, "uniform:0,9", "realtime"])
def test_a_sticky_run_is_what_its_record_says(latency):
    result = play(model="random", **CORRIDOR, sticky=0.4, latency=latency, episodes=2, max_steps=12)
    for episode in result.episodes():
        assert any(step.ignored and step.kept_action != step.action for step in episode.steps)
        assert replayed_return(episode, 5) == pytest.approx(episode.return_)
    assert app(["replay", str(result.folder), "--video", "clip.gif"]) == app(["replay", str(result.folder)]) == 0


def test_a_sticky_run_resumes_to_the_same_record():
    folder = play(model="random", **CORRIDOR, sticky=0.4, episodes=2, max_steps=8, concurrency=1).folder
    whole = outcome(folder)
    cut_short(folder, 1)
    assert resume(folder).summary.complete and outcome(folder) == whole


def test_the_tape_wins_the_corridor_blind_until_actions_stick():
    base = {"model": "tape", **CORRIDOR, "episodes": 4, "latency": "mixed:0,4", "blind": True, "frames": False}
    plain, sticky = sweep(base=base, axes={"sticky": [0, 0.3]}).runs.values()
    assert {episode.latency_tics for episode in plain.episodes()} == {0, 4}
    assert [episode.success for episode in plain.episodes()] == [True] * 4
    assert not any(episode.success for episode in sticky.episodes()) and not sticky.summary.privileged


def test_the_tape_is_the_experts_play_of_the_far_seed_and_stands_among_the_baselines():
    (expert,) = play(model="expert", env="basic", seed=1_000_000, episodes=1, latency=4, frames=False).episodes()
    folder = play(model="random", env="basic", episodes=3, latency=4, frames=False, baselines=True).folder
    longest = max(load_run(folder / "baselines/tape").episodes(), key=lambda episode: episode.rounds)
    actions = [step.action for step in longest.steps]
    assert actions[: expert.rounds] == [step.action for step in expert.steps]
    assert set(actions[expert.rounds :]) == {"MOVE_LEFT + ATTACK"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": "tape", "env": "take_cover"}, "no tape for take_cover"),
        ({"model": "tape", "env": "alfworld_demo"}, "no tape for alfworld_demo"),
        ({"model": "tape", "env": "basic", "latency": "realtime"}, "Give --latency in tics"),
        ({"model": "random", "env": "alfworld_demo", "sticky": 0.1}, "--sticky has no meaning"),
        ({"model": "expert", "env": "basic", "expert": "reactive"}, "no choice of experts"),
    ],
)
def test_what_cannot_be_played_is_refused(settings, said):
    with pytest.raises(InputError, match=said):
        play(**settings)


def test_the_reactive_expert_mostly_wins_with_a_few_plain_actions():
    result = play(model="expert", expert="reactive", **CORRIDOR, sticky=0.1, episodes=8, frames=False)
    assert sum(episode.success for episode in by_task(result).values()) >= 5
    assert len(result.summary.splits["deadly_corridor"].actions) <= 10


@pytest.mark.parametrize(
    ("latency", "queue"), [(0, ["c"]), (4, ["c"]), (5, ["b", "c"]), (8, ["b", "c"]), (13, ["idle", "a", "b", "c"])]
)
def test_an_action_is_held_from_the_tic_at_which_it_is_due(latency, queue):
    clock = ActionClock(4, "unlimited", "idle")
    for action in "abc":
        clock.submit(action, latency)
        list(clock.advance())
    assert clock.queue() == queue


def test_pending_is_mixed_with_the_actions_held_and_on_their_way(server):
    settings = {"model": "scripted", "base_url": server.url, **CORRIDOR, "latency": 12, "episodes": 1}
    play(**settings, prompt="mixed", max_steps=1)
    server.respond = in_turn(["TURN_LEFT", "attack and move forward", "no idea", "ATTACK"])
    play(**settings, prompt="pending", max_steps=4)
    mixed, *pending = map(text_of, server.requests)
    assert [text.removeprefix(mixed) for text in pending] == [
        " Held now: NOOP. On their way: none.",
        " Held now: NOOP. On their way: TURN_LEFT.",
        " Held now: NOOP. On their way: TURN_LEFT, MOVE_FORWARD + ATTACK.",
        " Held now: TURN_LEFT. On their way: MOVE_FORWARD + ATTACK, NOOP.",
    ]


def test_a_policy_is_told_the_actions_that_really_reach_the_game():
    Path("telling.py").write_text(
        "import json\n"
        "def load(checkpoint, deterministic):\n"
        "    def policy(frame, info):\n"
        "        print(json.dumps([info['held_action'], *info['pending_actions']]), file=open('told', 'a'))\n"
        "        return 1 + info['step']\n"
        "    return policy\n"
    )
    (episode,) = play(
        model="python:telling:load", **CORRIDOR, latency=8, sticky=0.4, episodes=1, max_steps=8
    ).episodes()
    sent = ["NOOP", *(step.effective_action or "NOOP" for step in episode.steps)]
    told = list(map(json.loads, Path("told").read_text().splitlines()))
    assert any(step.ignored for step in episode.steps[:-1])
    assert told == [["NOOP"], *(sent[n - 1 : n + 1] for n in range(1, episode.rounds))]
