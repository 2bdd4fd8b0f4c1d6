import json
import random
import runpy
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from agent_eval.envs import Observation
from agent_eval.envs.alfworld.env import TextEnv
from agent_eval.envs.alfworld.explorer import Explorer, priors
from agent_eval.envs.alfworld.fast.game import FastGame
from agent_eval.envs.alfworld.splits import load_split
from agent_eval.eval import InputError
from support.play import ROOT, cli, play


def test_it_wins_at_least_391_of_the_395_games_with_admissible_commands(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    result = play(model="explorer", env="alfworld")
    episodes = list(result.episodes())
    assert len(episodes) == 395 and sum(episode.success for episode in episodes) >= 391
    assert all(step.action_admissible and 0 < len(step.reasoning) < 100 for e in episodes for step in e.steps)
    assert not result.summary.privileged and result.summary.notes == []


@pytest.mark.parametrize("old_wording", [False, True])
def test_it_takes_over_from_random_play_on_text_alone_and_its_reasons_are_true(old_wording, real_games):
    env = TextEnv(FastGame, old_wording=old_wording)
    for task in load_split(real_games["0.4"], "alfworld_unseen")[:36]:
        seen, explorer, draw, action = env.reset(task), Explorer(), random.Random(task.id), None
        texts, won = [], False
        for step in range(120):
            texts.append(seen.text)
            action, reason = explorer.advise(action, Observation(seen.admissible, (), seen.text))
            if reason.startswith("I saw the "):
                assert any(reason.removeprefix("I saw the ").partition(" at ")[0] in text for text in texts)
            if step < 25:
                handling = [command for command in seen.choices if command.startswith(("take", "open", "close"))]
                action = draw.choice(handling if handling and step % 2 else [*seen.choices, "nonsense"])
            else:
                assert action in seen.admissible or env.expert_action(0) is None, (task.id, reason)
            transition = env.step(action, 0)
            seen, won = transition.observation, transition.success
            if won:
                break
        assert won or env.expert_action(0) is None, task.id


def test_its_priors_are_those_that_the_script_counts_in_the_dev_games(real_games):
    count_priors = runpy.run_path(str(ROOT / "benchmarks" / "explorer_priors.py"))["count_priors"]
    dev = load_split(real_games["0.4"], "alfworld_dev")
    assert len(dev) == 3553 - 121 and count_priors(dev) == json.loads(priors.FILE.read_text())


def test_it_joins_the_baselines_and_is_no_floor():
    split = play(model="constant:look", env="alfworld_demo", max_steps=14, baselines=True).summary.splits[
        "alfworld_demo"
    ]
    assert list(split.baselines) == ["random", "explorer", "expert"] and split.baselines["explorer"].success.mean == 1
    assert split.notes == ["It did no better than random."]


def test_it_teaches_labels_and_exports_with_its_reasons():
    settings = {"env": "alfworld_demo", "max_steps": 8}
    assert play(model="explorer", teacher="explorer", **settings).summary.splits["alfworld_demo"].expert_agreement == 1
    result = play(model="random", teacher="explorer", **settings)
    labels = {(e.task, n): step.expert_action for e in result.episodes() for n, step in enumerate(e.steps)}
    for target in ("explorer", "expert"):
        done = cli("export", result.folder, f"--target={target}", "--format=chat", "--validation=0", f"--out={target}")
        assert done.returncode == 0, done.stderr
    taught, straight = (
        {(row["task"], row["step"]): row["completion"][0]["content"] for row in pq.read_table(file).to_pylist()}
        for file in (next(Path(target).rglob("*.parquet")) for target in ("explorer", "expert"))
    )
    assert all(taught[key].endswith(f".</think>\n<action>{label}</action>") for key, label in labels.items())
    assert not all(straight[key].endswith(f"<action>{label}</action>") for key, label in labels.items())


@pytest.mark.parametrize("settings", [{"model": "explorer"}, {"model": "random", "teacher": "explorer"}])
def test_it_is_refused_in_doom(settings):
    with pytest.raises(InputError, match="The explorer cannot play deadly_corridor"):
        play(env="deadly_corridor", **settings)
