"""Gymnasium games as worlds, against Gymnasium itself."""

import io
import random
from pathlib import Path

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from agent_eval.envs import check_world
from agent_eval.envs.arcade.env import make_game
from agent_eval.envs.arcade.games import GAMES
from agent_eval.envs.latency.clock import ActionClock
from agent_eval.eval import InputError
from support.play import cli, play
from support.plugins import put
from support.server import completion, text_of

OWN = """
import random, gymnasium, numpy as np
class Lamp(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3, start=-1)
    observation_space = gymnasium.spaces.Box(0, 255, (20, 30), np.uint8)
    def __init__(self, wild=False): self.wild = wild
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}
    def step(self, action):
        light = random.randrange(255) if self.wild else self.np_random.integers(255)
        return np.full((20, 30), light, np.uint8), float(action), False, False, {}
class Dark(Lamp):
    observation_space = gymnasium.spaces.Discrete(2)
gymnasium.register("Lamp-v0", Lamp, max_episode_steps=5)
gymnasium.register("Wild-v0", Lamp, kwargs={"wild": True})
gymnasium.register("Dark-v0", Dark)
"""


@pytest.mark.parametrize(("game", "latency"), [("CartPole-v1", 0), ("CartPole-v1", 3), ("ale_py:ALE/Atlantis-v5", 0)])
def test_a_play_equals_plain_gymnasiums(game, latency):
    script = [random.Random(number).randrange(2) for number in range(60)]
    Path("script.txt").write_text("\n".join(map(str, script)))
    env = f"gym:{game.removeprefix('ale_py:')}"
    run = play(model="script:script.txt", env=env, seed=7, episodes=2, latency=latency, max_steps=60)
    for episode in run.episodes():
        plain = gymnasium.make(game, render_mode="rgb_array")
        plain.reset(seed=int(episode.task))
        for step, action in zip(episode.steps, [0] * latency + script, strict=False):
            assert np.array_equal(Image.open(run.folder / step.frame), plain.render())
            _, reward, *ended, _ = plain.step(action)
            assert reward == step.reward
        assert any(ended) == (episode.ending != "step_cap")


def test_a_game_of_the_users_gets_labels_a_goal_and_a_rate(server):
    put({"lamps.py": OWN})
    server.respond = lambda _: completion("I choose UP.")
    own = {"labels": "DOWN, STAY, UP", "goal": "Rise {{ 1 }}.", "tics_per_s": 20}
    run = play(model="scripted", base_url=server.url, env="gym:lamps:Lamp-v0", set=own, latency="100ms", episodes=1)
    (episode,) = run.episodes()
    assert ([step.reward for step in episode.steps], episode.ending) == ([-1, -1, 1, 1, 1], "timeout")
    assert "Lamp. Rise {{ 1 }}." in text_of(server.requests[0]) and "world" in run.manifest.versions


@pytest.mark.parametrize(
    ("env", "own", "message"),
    [
        ("gym:Pendulum-v1", {}, "continuous actions"),
        ("gym:lamps:Wild-v0", {}, "does not repeat under its seed"),
        ("gym:lamps:Dark-v0", {}, "has no frames"),
        ("gym:absent:Lamp-v0", {}, "No module named 'absent'"),
        ("gym:CartPoll-v1", {}, "Did you mean: `CartPole`"),
        ("gym", {}, "gym:CartPole-v1"),
        ("gym:CartPole-v1", {"labels": "A,B,C"}, "3 names"),
        ("gym:CartPole-v1", {"labels": "A,a"}, "cannot be named so"),
        ("gym:CartPole-v1", {"kwargs": {"size": 1}}, "unexpected keyword"),
    ],
)
def test_what_cannot_be_scored_gets_one_message(env, own, message):
    put({"lamps.py": OWN})
    with pytest.raises(InputError, match=message):
        play(model="random", env=env, set=own)
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", [name for name in GAMES if name != "flappy_bird"])
def test_an_atari_game_has_its_own_labels_and_keeps_the_contract(name):
    assert make_game(GAMES[name].id, {}).unwrapped.get_action_meanings() == GAMES[name].labels
    check_world(name, rounds=3, episodes=2)


def test_a_flap_lasts_one_tic():
    clock = ActionClock(3, "unlimited", "idle", brief=["flap"])
    clock.submit("flap", 1)
    assert clock.forecast(3) == list(clock.advance()) == ["idle", "flap", "idle"]


@pytest.mark.parametrize("rules", [{}, {"capacity": 1}, {"frame_skip": 2}])
def test_the_flappy_expert_allows_for_its_delay(rules):
    same = {
        "model": "expert",
        "env": "flappy_bird",
        "latency": 4,
        "episodes": 3,
        "set": {"max_tics": 400},
        "frames": False,
    }
    told, misled = (play(**same, **rules, told_latency=tics).summary.splits["flappy_bird"] for tics in (None, 0))
    assert rules or told.endings == {"timeout": 3}
    assert told.return_.mean > 2 * misled.return_.mean


def test_it_goes_through_the_commands_that_doom_does():
    game = {"env": "flappy_bird", "episodes": 2, "max_steps": 12, "frame_skip": 3, "sticky": 0.2, "seed": 2_000_000}
    run = play(model="expert", **game, latency="uniform:0,4", baselines=True, out="out")
    assert list(run.summary.splits["flappy_bird"].baselines) == ["random", "constant:NOOP", "tape", "expert"]
    assert any(step.action == "FLAP" for episode in run.episodes() for step in episode.steps)
    for command in ("replay out", "replay out --video clip.gif", "report out", "export out --out data --validation 0"):
        assert cli(*command.split()).returncode == 0, command
    row = pq.read_table("data/data").to_pylist()[0]
    assert Image.open(io.BytesIO(row["image"]["bytes"])).size == (288, 512) and row["seed"] == 2_000_000
    timed = play(model="random", **game | {"max_steps": 3}, latency="realtime")
    assert cli("replay", timed.folder).returncode == 0


def test_lagen_sets_each_games_rules_and_its_seeds_stay_out_of_training_data():
    def played(env, **settings):
        return play(model="constant:NOOP", protocol="lagen", env=env, episodes=1, frames=False, **settings)

    run = played("flappy_bird", latency="250ms", set={"goal": "Fly."})
    (episode,) = run.episodes()
    assert (episode.task, episode.steps[0].latency_tics, run.manifest.config.capacity) == ("1000000", 3, 1)
    assert set(run.manifest.protocol.deviations) == {"episodes", "set"}
    assert "tasks that evaluation plays" in cli("export", run.folder, "--out", "data").stderr
    assert set(played("deadly_corridor", seed=1).manifest.protocol.deviations) == {"episodes", "seed"}
    with pytest.raises(InputError, match="does not cover basic"):
        played("basic")
