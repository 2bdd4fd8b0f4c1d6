"""An environment from another package, through its entry point."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.play import ROOT, cli
from support.recovery import cut_short
from support.server import completion, text_of


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    source = shutil.copytree(ROOT / "examples" / "number_game", tmp_path_factory.mktemp("source") / "number_game")
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--target", folder, source]
    subprocess.run(pip, capture_output=True, check=True)
    return folder


def halves_if_told(request):
    text = text_of(request)
    low = max(map(int, re.findall(r"above (\d+)", text)), default=0)
    high = min(map(int, re.findall(r"below (\d+)", text)), default=16)
    return completion(f"<action>guess {(low + high) // 2 if 'middle' in text else low + 1}</action>")


def test_the_example_gets_sweeps_comparisons_reports_replays_exports_and_resuming(site, server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    server.respond = halves_if_told
    assert "number_game" in cli("list").stdout
    served = ("--model", "scripted", "--base-url", server.url, "--env", "number_game")
    swept = cli("sweep", *served, "--each-block", "--baselines", "--out", "out", "--json")
    (contrast,) = json.loads(swept.stdout)["contrasts"]
    assert contrast["verdict"].startswith("Worse than the baseline on 20 tasks")
    assert json.loads(Path("out/base/run.json").read_text())["versions"]["number-game"] == "1.0"
    cut_short("out/base", 5)
    for command in (
        "resume out/base",
        "compare out",
        "report out",
        "replay out",
        "export out/base --out data --evaluation-tasks",
    ):
        assert cli(*command.split()).returncode == 0, command
    assert json.loads(Path("out/base/summary.json").read_text())["splits"]["number_game"]["normalised_score"] == 1


@pytest.fixture
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[agent_eval.envs]\ndoor = mine:Doors\n")
    return Path("mine.py")


DOORS = """
from agent_eval.envs import Observation, Task, Transition, World

DOORS = ("open left", "open right")


class Room:
    def reset(self, task):
        self.way_out = DOORS[int(task.id) % 2]
        return Observation(admissible=DOORS, choices=DOORS, text="There are two doors.")

    def step(self, action, latency_tics):
        won = action == self.way_out
        return Transition(Observation((), (), text="The end."), float(won), "won" if won else "lost", success=won)

    def expert_action(self, latency_tics):
        return self.way_out

    def close(self):
        pass


class Doors(World):
    def tasks(self):
        return [Task(str(number), split="door") for number in range(self.settings.episodes)]

    def make_env(self, *, watch, frames):
        return Room()
"""


def test_a_text_world_that_declares_nothing_plays_with_no_template_of_its_own(package, server):
    package.write_text(DOORS)
    server.respond = lambda _: completion("<action>open left</action>")
    done = cli("--model", "scripted", "--base-url", server.url, "--env", "door", "--json")
    assert json.loads(done.stdout)["splits"]["door"]["success"]["mean"] == 0.5
    assert "open right" in text_of(server.requests[0])


@pytest.mark.parametrize(("source", "message"), [("import nothing", "Cannot import mine"), ("Doors = 1", "subclass")])
def test_a_broken_package_is_named_and_harms_no_other_environment(source, message, package):
    package.write_text(source)
    done = cli("--model", "random", "--env", "door")
    assert done.returncode == 2 and message in done.stderr and "mine:Doors" in done.stderr
    assert cli("--model", "random", "--env", "alfworld_demo", "--max-steps", 1).returncode == 0


def test_the_example_says_which_of_its_tasks_evaluation_plays(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    cli("--model", "expert", "--env", "number_game", "--seed", 8, "--episodes", 15, "--out", "run")
    assert "evaluation plays: 12 of number_game." in cli("export", "run", "--out", "all", "--evaluation-tasks").stderr
    assert "Left out: 12 episodes" in cli("export", "run", "--no-evaluation-tasks", "--out", "rest").stdout


PICTURES = """
import io
from PIL import Image
from agent_eval.envs import Frame, Observation, Task, Transition, World

class Lamp:
    def reset(self, task):
        Image.new("RGB", (4, 2)).save(png := io.BytesIO(), "png")
        self.seen = Observation(("é",), ("é",), text="Dark.", frame=Frame(png.getvalue(), "png", "0"))
        return self.seen
    def step(self, action, latency_tics):
        return Transition(self.seen, 1, "won", success=action == "é")
    def close(self): ...

class Doors(World):
    def tasks(self):
        return [Task("a", "door")]
    def make_env(self, *, watch, frames):
        return Lamp()

def policy(**_):
    return lambda pixels, info: info["admissible"][0] if (pixels.shape, info["text"]) == ((2, 4, 3), "Dark.") else None
"""


def test_a_policy_plays_an_image_world_with_no_tics(package):
    package.write_text(PICTURES, encoding="utf-8")
    done = cli("--model", "python:mine:policy", "--env", "door", "--json")
    assert json.loads(done.stdout)["splits"]["door"]["success"]["mean"] == 1
