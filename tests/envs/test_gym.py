import json
from contextlib import closing
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from agent_eval.envs.doom.actions import LABELS
from agent_eval.envs.gym import ActionLatency
from agent_eval.eval import InputError
from support.games import SOLUTIONS, write_game
from support.play import play

DOOM = "AgentEval/DeadlyCorridor-v0"
ALFWORLD = "AgentEval/ALFWorld-v0"


@pytest.mark.filterwarnings("error", "ignore:.*different from the unwrapped version")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (DOOM, {"latency": "uniform:0,6"}),
        ("AgentEval/DeadlyCorridorTics-v0", {"resolution": "160x120"}),
        ("AgentEval/ALFWorld-v0", {"split": "alfworld_demo"}),
    ],
)
def test_check_env_passes(name, settings):
    with gymnasium.make(name, **settings) as env:
        check_env(env)
        check_env(env.unwrapped, skip_render_check=True)
    assert not any(Path.cwd().iterdir())


@pytest.mark.parametrize("rules", [{}, {"latency": "uniform:0,9", "capacity": 1, "frame_skip": 3, "skill": 3}], ids=str)
def test_a_gymnasium_episode_is_the_episode_that_a_run_scores(rules):
    result = play(model="random", env="deadly_corridor", episodes=1, seed=7, **rules)
    (episode,) = result.episodes()
    with gymnasium.make(DOOM, **rules) as env:
        frame, info = env.reset(seed=7)
        for step in episode.steps:
            assert frame.tobytes() == Image.open(result.folder / step.frame).tobytes()
            assert (info["tic"], info["latency"]) == (step.tic_observed, step.told_latency_tics)
            frame, reward, terminated, truncated, info = env.step(LABELS.index(step.action))
            assert (reward, info["tic_applied"]) == (pytest.approx(step.reward), step.tic_applied)
            assert info["dropped_frames"] == step.dropped_frames
        assert (terminated, truncated, info["cost"], info["kills"]) == (True, False, episode.cost, episode.kills)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)


def test_alfworld_is_won_by_commands_and_truncated_after_30_rounds():
    with gymnasium.make("AgentEval/ALFWorld-v0", split="alfworld_demo") as env:
        task = {"task": "demo/pick_and_place_simple-Key-Shelf/trial_1"}
        text, info = env.reset(options=task)
        assert "put a key" in text and "go to desk 1" in info["admissible"]
        assert [env.step(command)[1:4] for command in SOLUTIONS["pick"]][-2:] == [(0, False, False), (1, True, False)]
        env.reset(options=task)
        assert [env.step("dance")[3] for _ in range(30)] == [False] * 29 + [True]


def test_environments_run_side_by_side_in_processes():
    envs = gymnasium.make_vec(DOOM, 2, vectorization_mode="async", vector_kwargs={"context": "spawn"}, latency=2)
    try:
        envs.reset(seed=0)
        for _ in range(4):
            frames, rewards, *_ = envs.step([6, 0])
        assert frames.shape == (2, 240, 320, 3) and rewards[0] > 0 >= rewards[1]
    finally:
        envs.close()


def test_the_wrapper_fits_any_environment():
    env = ActionLatency(gymnasium.make("CartPole-v1"), [3], frame_skip=2, capacity=1)
    env.reset(seed=0)
    _, reward, _, _, info = env.step(1)
    assert (reward, json.dumps(info)) == (4, '{"tic_applied": 3, "dropped_frames": 1, "tic": 4, "latency": 3}')
    with pytest.raises(InputError, match="cannot use measured"):
        ActionLatency(env, "measured")


@pytest.mark.parametrize("copy", [True, False])
def test_alfworlds_text_comes_through_an_asynchronous_vector(copy):
    def texts(mode, **keywords):
        envs = gymnasium.make_vec(ALFWORLD, 2, vectorization_mode=mode, vector_kwargs=keywords, split="alfworld_demo")
        with closing(envs):
            return tuple(envs.reset(seed=0)[0]), tuple(envs.step(("inventory", "dance"))[0])

    first, second = texts("async", context="spawn", copy=copy)
    assert (first, second) == texts("sync") and "Your task" in first[0] and second[1] == "Nothing happens."


def test_a_split_leaves_the_hard_games_out(tmp_path):
    easy, hard = (f"train/pick_and_place_simple-Key-None-Shelf-1/trial_{number}" for number in range(2))
    for task in (easy, hard):
        write_game(tmp_path / "alfworld", task)
    (tmp_path / "alfworld/train_hard.jsonl").write_text(json.dumps({"game_file": hard}))
    for keywords, expected in (({}, {easy}), ({"split": "alfworld_train"}, {easy, hard})):
        with gymnasium.make(ALFWORLD, **keywords) as env:
            assert {env.reset(seed=seed)[1]["task"] for seed in range(12)} == expected
