import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from support.play import ROOT, cli, play

DOOM = {"env": "deadly_corridor", "episodes": 2, "max_steps": 8}


@pytest.fixture(autouse=True)
def forget_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT)])
    yield
    sys.modules.pop("mine", None)


def policy(body):
    Path("mine.py").write_text(f"def make(checkpoint, deterministic):\n    return lambda observation, info: {body}\n")
    return "python:mine:make"


def test_the_example_trains_and_is_scored_from_its_checkpoint():
    subprocess.run([sys.executable, ROOT / "examples/linear_policy.py", "policy.npy", "--episodes", "3"], check=True)

    def run(deterministic):
        model = "python:examples.linear_policy:load"
        result = play(model=model, checkpoint="policy.npy", deterministic=deterministic, latency=2, **DOOM)
        assert result.manifest.model.revision == hashlib.sha256(Path("policy.npy").read_bytes()).hexdigest()
        return [step.action for episode in result.episodes() for step in episode.steps]

    assert run(deterministic=False) == run(deterministic=False) != run(deterministic=True)


def test_a_policy_sees_pixels_and_the_told_latency_and_cannot_disturb_json():
    model = policy("print(observation.shape, observation.dtype, sorted(info)) or info['latency']")
    done = cli("--model", model, "--env", "deadly_corridor", "--episodes", 1, "--told-latency", 6, "--json")
    keys = ["held_action", "latency", "pending_actions", "repeat", "seed", "step", "task", "tic"]
    assert f"(240, 320, 3) uint8 {keys}" in done.stderr
    split = json.loads(done.stdout)["splits"]["deadly_corridor"]
    assert list(split["actions"]) == ["MOVE_FORWARD"] and split["endings"] == {"death": 1}
    assert split["cost"]["mean"] >= 100 and "It chose MOVE_FORWARD in 100% of its decisions." in split["notes"]


def test_a_text_policy_gets_the_admissible_commands():
    (episode,) = play(model=policy("info['admissible'][0]"), env="alfworld_demo", episodes=1, max_steps=1).episodes()
    assert episode.steps[0].action == "go to desk 1"


@pytest.mark.parametrize(
    ("body", "message"),
    [("1 / 0", "ZeroDivisionError: division by zero ("), ("54", "returned 54"), ("0.5", "id from 0 to 53")],
)
def test_a_broken_policy_stops_the_run_and_has_no_score(body, message):
    summary = play(model=policy(body), **DOOM).summary
    assert (summary.scored, summary.failed) == (0, 1) and message in next(iter(summary.errors))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("python:mine", {}, "a module and a name"),
        ("python:yours:make", {}, "Cannot import yours"),
        ("python:mine:mak", {}, "Did you mean 'make'"),
        ("python:mine:make", {"checkpoint": "absent.pt"}, "absent.pt does not exist"),
        ("python:json:loads", {}, r"loads\(checkpoint=, deterministic=\) failed"),
        ("random", {"checkpoint": "mine.py"}, "no meaning for a baseline"),
    ],
)
def test_a_policy_that_cannot_be_loaded_says_why(model, settings, message):
    policy("0")
    with pytest.raises(InputError, match=message):
        play(model=model, **DOOM, **settings)
