import json
import random
import signal
from pathlib import Path

import pytest

from agent_eval.eval import InputError, compare, load_run, resume, sweep
from support.play import cli, flags, start_cli, wait_for
from support.plugins import DOORS, put
from support.server import completion, refusal, text_of

RATES = {"weak": 0.1, "same": 0.1, "strong": 0.7}


@pytest.fixture
def base(server):
    def respond(request):
        """Lost games take longest, so the order in which games end would favour wins."""
        won = random.Random(text := text_of(request)).random() < RATES[text.split()[0]]
        return completion("left" if won else "right", delay_s=0 if won else 0.01)

    put({"doors.py": DOORS, "p.jinja": "{{ who }} {{ observation }}"})
    server.respond = respond
    return {
        "model": "scripted",
        "base_url": server.url,
        "env": "python:doors:Many",
        "episodes": 60,
        "prompt": "p.jinja",
    }


def stopped(base, **settings):
    return sweep(base=base | settings, axes={"var.who": list(RATES)}, stop_early=True)


def stops(result):
    played = {name: sorted((e.task, e.repeat) for e in run.episodes()) for name, run in result.runs.items()}
    return played, [contrast.verdict for contrast in result.comparison.contrasts]


def test_each_arm_stops_at_its_verdict_whatever_the_concurrency_and_says_so(base, server):
    alone = stopped(base, concurrency=1, out="alone")
    weak, same, strong = (run.summary for run in alone.runs.values())
    assert [contrast.outcome for contrast in alone.comparison.contrasts] == ["no_difference", "better"]
    assert alone.complete and strong.scored < 25 and weak.scored == max(same.scored, strong.scored) < 60
    assert len(server.requests) <= 2 * (weak.scored + same.scored + strong.scored + 3)
    assert sorted(int(task.id) for task in alone.runs["who=strong"].manifest.tasks) != list(range(strong.scored))
    assert stops(stopped(base, concurrency=24, out="many")) == stops(alone)
    assert stops(stopped(base, concurrency=5, token_limit=10**6, out="limited")) == stops(alone)

    server.requests.clear()
    assert stops(stopped(base, out="many")) == stops(alone) and not server.requests
    assert resume(alone.runs["who=strong"].folder, retries=1).summary.notes == strong.notes
    assert f"stopped early by its sweep's rule, after {strong.scored} of 60" in strong.notes[0]
    assert "who=strong (stopped early)" in cli("table", "alone").stdout
    assert "stopped_early" in compare("alone").contrasts[1].left_out
    assert cli("report", "many").returncode == cli("replay", "many").returncode == 0


def test_the_rest_can_be_played_later_and_no_call_is_paid_twice(base, server):
    early = stopped(base, concurrency=24, out="out").runs["who=strong"].summary.splits["w"].success
    whole = sweep(base=base | {"out": "out"}, axes={"var.who": list(RATES)})
    assert len(server.requests) == 3 * 60 * 2
    assert all(run.summary.scored == 60 and not run.summary.notes for run in whole.runs.values())
    assert early.low < whole.runs["who=strong"].summary.splits["w"].success.mean < early.high


def test_a_kill_a_failure_and_a_token_limit_do_not_move_the_stop(base, server):
    clean, usual = stops(stopped(base, repeats=2, out="clean")), server.respond
    server.requests.clear()
    command = [
        "sweep",
        *flags(base),
        *(f"--var=who={who}" for who in RATES),
        "--repeats=2",
        "--out=out",
        "--stop-early",
    ]
    with start_cli(*command, "--concurrency=9") as harness:
        wait_for(lambda: len(server.requests) > 30)
        harness.send_signal(signal.SIGKILL)
    assert not stopped(base, repeats=2, out="out", token_limit=12 * 60).complete
    server.requests.clear()
    server.respond = lambda request: refusal(400, "odd") if len(server.requests) >= 3 else usual(request)
    assert not stopped(base, repeats=2, out="out").complete
    server.respond = usual
    done = cli(*command, "--json", "--concurrency=2")
    assert done.returncode == 0 and json.loads(done.stdout)["complete"]
    assert stops(stopped(base, repeats=2, out="out")) == clean


def test_a_file_can_ask_for_it_and_the_baselines_play_the_tasks_that_count():
    Path("s.toml").write_text(
        'stop_early = true\n[base]\nenv = "basic"\nepisodes = 40\nmax_steps = 10\nbaselines = true\n'
    )
    result = sweep("s.toml", axes={"model": ["constant:NOOP", "expert"]})
    summary = load_run(result.runs["model=expert"].folder).summary
    assert result.comparison.contrasts[0].outcome == "better" and result.complete
    assert summary.scored == summary.splits["basic"].baselines["random"].scored < 20


@pytest.mark.parametrize(
    ("settings", "models", "message"), [({}, ["random"], "two arms"), ({"ray": "local"}, ["random", "expert"], "--ray")]
)
def test_what_cannot_stop_early_is_refused(settings, models, message):
    with pytest.raises(InputError, match=message):
        sweep(base={"env": "alfworld_demo", **settings}, axes={"model": models}, stop_early=True)
    assert not Path("runs").exists()
