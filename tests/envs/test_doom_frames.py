"""A frame is a function of the seed and the actions alone."""

import json
import shutil
from pathlib import Path

import pytest

from agent_eval.envs.core import Task
from agent_eval.envs.doom.scenarios import SCENARIOS
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval.cli.app import app
from support.play import ROOT, play


def frames(game, task, action, tics):
    seen = [game.reset(task)]
    while len(seen) <= tics and not (step := game.step(action, 0)).ending:
        seen.append(step.observation)
    return [each.frame.pixels_sha256 for each in seen]


def assert_no_trace_of_earlier_episodes(env):
    world = make_world(WorldSettings(env=env, frame_skip=1, resolution="160x120", skill=1))
    labels, split = world.actions.labels, world.tasks()[0].split
    running = next((label for label in ("MOVE_FORWARD", "MOVE_LEFT") if label in labels), "TURN_LEFT")
    game = world.make_env(watch=False, frames=True)
    try:
        fresh = frames(game, Task("5", split), running, 30)
        for tics in (0, 3, 24, 50):
            frames(game, Task("6", split), running, tics)
            assert frames(game, Task("5", split), running, 30) == fresh, f"after {tics} tics"
    finally:
        game.close()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_weapon_does_not_sway_on_from_the_episode_before(scenario):
    assert_no_trace_of_earlier_episodes(scenario)


def test_nor_does_a_shimmer_go_on_in_a_scenario_of_the_users():
    Path("shimmer.cfg").write_text(
        "doom_scenario_path = basic.wad\navailable_buttons = { MOVE_LEFT }\n"
        "game_args = +sv_cheats 1 +map map01 +wait 2 +summon spectre\n"
    )
    assert_no_trace_of_earlier_episodes("doom:shimmer.cfg")


def test_episodes_that_one_game_played_in_turn_all_replay_and_export(capsys):
    folder = play(model="expert", env="deadly_corridor", latency=4, episodes=4, concurrency=1).folder
    assert app(["replay", str(folder)]) == 0
    assert "4 of 4 episodes replay" in capsys.readouterr().out


def test_a_stored_run_whose_weapon_swayed_replays_and_its_later_frames_are_still_checked():
    shutil.copytree(ROOT / "tests" / "stored_swayed", "run")
    assert app(["replay", "run"]) == 0
    file = Path("run/episodes.jsonl")
    first, second = map(json.loads, file.read_text().splitlines())
    for spoilt in (second | {"format_version": 4}, second | {"steps": [*second["steps"][:-1], with_another(second)]}):
        file.write_text(f"{json.dumps(first)}\n{json.dumps(spoilt)}\n")
        assert app(["replay", "run"]) == 1


def with_another(episode):
    return episode["steps"][-1] | {"frame_sha256": "0" * 64}
