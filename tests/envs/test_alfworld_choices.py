"""Choosing games, their wording and their goals."""

import json
import lzma
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.env import TextEnv
from agent_eval.envs.alfworld.fast.game import FastGame
from agent_eval.envs.alfworld.games import game_parts
from agent_eval.envs.alfworld.goals import human_goal
from agent_eval.envs.alfworld.splits import load_split
from agent_eval.envs.alfworld.wording import in_old_wording
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError
from support.games import write_game
from support.play import cli, play

KEY = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


@pytest.fixture
def real(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))


def tasks(env="alfworld_unseen", **settings):
    return make_world(WorldSettings(env=env, **settings)).tasks()


def test_the_valid_split_and_the_task_types(real):
    assert Counter(task.split for task in tasks("alfworld_valid")) == {"alfworld_seen": 140, "alfworld_unseen": 134}
    assert Counter(task.type for task in tasks(task_type=["Heat, puttwo"])) == {"heat": 23, "two": 17}
    assert [task.type for task in tasks(task_type="cool", episodes=2)] == ["cool"] * 2


def test_a_sample_depends_on_the_seed_and_is_among_every_larger_one(real):
    small, large, other = (set(tasks(sample=count, seed=seed)) for count, seed in ((10, 0), (20, 0), (10, 1)))
    assert len(small) == len(other) == 10 and small < large and small not in (other, set(tasks(episodes=10)))
    assert len(tasks("alfworld_valid", sample=5)) == 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task_type": "haet"}, "Did you mean 'heat'"),
        ({"task_type": "heat"}, "None of these games"),
        ({"sample": 1, "episodes": 1}, "Give one of them"),
        ({"goals": "human"}, "traj_data.json beside each game.* Download https"),
        ({"wording": "new"}, "pass --wording old"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(settings, message, tmp_path):
    write_game(tmp_path / "alfworld", KEY, old_wording=True)
    with pytest.raises(InputError, match=message):
        tasks("alfworld_seen", **settings)


def test_the_old_wording_is_that_of_the_real_old_games(real_games):
    new = {task.id: task for task in load_split(real_games["0.4"], "alfworld_unseen")}
    old = load_split(real_games["old"], "alfworld_unseen")
    assert len(old) == 6
    for task in old:
        converted = in_old_wording(*game_parts(new[task.id])[:2])
        assert [text.split() for text in converted] == [text.split() for text in game_parts(task)[:2]]
        assert in_old_wording(*game_parts(task)[:2]) == game_parts(task)[:2]
        ours, theirs, draw = TextEnv(FastGame, old_wording=True), TextEnv(FastGame), random.Random(0)
        seen = ours.reset(new[task.id])
        assert seen == theirs.reset(task)
        for step in range(40):
            action = draw.choice([*seen.admissible, "help"]) if step % 3 == 0 else ours.expert_action(0)
            transition = ours.step(action, 0)
            assert transition == theirs.step(action, 0)
            seen = transition.observation


@pytest.mark.parametrize("engine", ["fast", "textworld"])
def test_a_human_goal_is_shown_as_written_in_either_wording(engine, tmp_path):
    goal = 'Put the #key# {on} the "shelf" [now] \\o/.'
    annotations = {"turk_annotations": {"anns": [{"task_desc": f" {goal}\n"}, {"task_desc": " "}]}}
    write_game(tmp_path / "alfworld", KEY).with_name("traj_data.json").write_text(json.dumps(annotations))
    result = play(model="expert", env="alfworld_seen", goals="human", wording="old", engine=engine, baselines=True)
    (episode,) = result.episodes()
    assert episode.steps[0].observation.endswith(f"\n\nYour task is to: {goal}")
    assert episode.success and episode.steps[-1].action == "put key 1 in/on shelf 1"
    assert result.manifest.baselines == ["random", "expert"] and cli("replay", result.folder).returncode == 0
    assert result.summary.notes == [
        "This run's games are not those of the reference scores: it has 1 of the 140 games of alfworld_seen; 1 of its "
        "1 game files differs from theirs; it plays the old wording; its goals are the annotators'."
    ]


def test_the_seed_chooses_among_a_real_games_goals(reference, real_games):
    shutil.copytree(real_games["old"], "data")
    written = json.loads(lzma.decompress((reference / "data" / "alfred-human-goals.json.xz").read_bytes()))
    for task in load_split(Path("data"), "alfworld_unseen"):
        annotations = {"anns": [{"task_desc": goal} for goal in written[task.id]]}
        task.path.with_name("traj_data.json").write_text(json.dumps({"turk_annotations": annotations}))
        assert {human_goal(task, seed) for seed in range(60)} == {" ".join(goal.split()) for goal in written[task.id]}
