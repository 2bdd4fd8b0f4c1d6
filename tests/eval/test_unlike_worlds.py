"""Worlds from an outside file go through every command."""

import csv
import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from agent_eval.envs import check_world
from agent_eval.eval import InputError, load_run
from support import unlike_worlds
from support.play import cli, play
from support.recovery import cut_short
from support.server import completion, text_of


@pytest.fixture(autouse=True)
def outside_file():
    shutil.copy(unlike_worlds.__file__, "unlike.py")


def succeeds(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["Naming", "Counting", "Ticking"])
def test_it_goes_through_every_command(name, server):
    check_world(getattr(unlike_worlds, name))
    server.respond = lambda _: completion("<action>red</action>")
    env = ("--env", f"python:unlike:{name}")
    served = ("--model", "scripted", "--base-url", server.url, *env, "--episodes", 3, "--seed", 100)
    succeeds(*served, "--baselines", "--out", "run")
    whole = load_run("run").summary.splits["own"]
    assert (whole.return_.mean, whole.not_admissible_share) == (-4 if name == "Counting" else 1, 0)
    cut_short("run", 1)
    succeeds("resume", "run")
    assert load_run("run").summary.splits["own"] == whole

    succeeds("sweep", *served, "--history", 0, "--history", 1, "--out", "sweep")
    decides = "slips" if name == "Counting" else "return"
    assert f"No difference in {decides}" in succeeds("compare", "sweep")
    cells = csv.DictReader(io.StringIO(succeeds("table", "run", "--format", "csv")))
    assert float(next(cell["mean"] for cell in cells if cell["metric"] == "return")) == whole.return_.mean
    succeeds("report", "sweep")
    assert ('id="frames-' in Path("sweep/report.html").read_text()) == (name == "Naming")
    assert "3 of 3 episodes replay as recorded" in succeeds("replay", "run")
    assert "9 of 9 replies as recorded" in succeeds("parse", "run")
    assert "<action>" in succeeds("prompts", "default", *env, "--step", 1) + succeeds("prompts", "--run", "run")
    succeeds("export", "run", "--format", "chat", "--out", "data")
    Path("own.toml").write_text(
        'scorer = "total_reward"\n[[tasks]]\nenv_id = "own"\ntrials = 1\nreward_floor = -6\nreward_ceiling = 3'
    )
    assert "Score: 0." in succeeds("score", "own.toml", "run")

    filmed = cli("replay", "run", "--video", "clip.gif")
    if name == "Naming":
        assert filmed.returncode == 0 and Image.open("clip.gif").n_frames == 3
    else:
        assert filmed.returncode == 2 and "no frames to film" in filmed.stderr


def test_with_no_list_of_actions_none_is_shown_retried_or_chosen_among(server):
    server.respond = lambda _: completion("<action>purple</action>")
    settings = {"model": "scripted", "base_url": server.url, "env": "python:unlike:Naming", "episodes": 1}
    assert play(**settings, agent="retry:2").summary.calls == 3 and "Actions:" not in text_of(server.requests[0])
    with pytest.raises(InputError, match="lists none"):
        play(**settings, decode="constrained")


def test_milliseconds_are_counted_in_the_worlds_own_tics(server):
    settings = {"model": "scripted", "base_url": server.url, "env": "python:unlike:Ticking", "episodes": 1}
    run = play(**settings, latency="250ms", prompt="{{ observation }} {{ latency }} {{ latency_ms }}")
    assert run.summary.splits["own"].latency.mean_tics == 3 and text_of(server.requests[0]).endswith(" 3 300.0")
