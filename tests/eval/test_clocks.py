"""The token clock and traces."""

import json
import random
from pathlib import Path

import pytest
from pydantic import ValidationError

from agent_eval.eval import InputError, RunConfig, resume
from support.play import by_task, cli, play
from support.records import write_run
from support.recovery import outcome
from support.server import Answer, completion, refusal, text_of

GAME = {"env": "flappy_bird", "prompt": "mixed", "episodes": 3, "max_steps": 4, "frames": False}
CLOCK = "tokens:50ms,10ms"


def writes(request):
    """Its length depends on the request, and its time on nothing."""
    tokens = random.Random(f"{request['seed']}{text_of(request)}").randrange(1, 25)
    return completion("FLAP", usage={"prompt_tokens": 500, "completion_tokens": tokens}, delay_s=random.random() / 50)


@pytest.fixture
def served(server):
    server.respond = writes
    return {"model": "scripted", "base_url": server.url, **GAME}


def test_a_decision_costs_its_calls_and_tokens_and_the_next_is_told_the_episodes_mean(served):
    run = play(**served, latency=CLOCK, agent="vote:2", temperature=1, set={"tics_per_s": 10}, baselines=True)
    assert run.manifest.config.capacity == 1
    for episode in run.episodes():
        costs_ms = [100 + 10 * sum(call.completion_tokens for call in step.calls) for step in episode.steps]
        assert [step.delay_tics for step in episode.steps] == [-(-ms // 100) for ms in costs_ms]
        assert [step.told_latency_tics for step in episode.steps[:3]] == [
            1,
            -(-costs_ms[0] // 100),
            -(-sum(costs_ms[:2]) // 200),
        ]
    expert = json.loads((run.folder / "baselines/expert/run.json").read_text())
    assert expert["latency_pool"] == run.summary.splits["flappy_bird"].latency.decisions_by_tics
    assert cli("replay", run.folder).returncode == 0


def test_concurrency_a_failure_and_the_cache_change_nothing(served, server):
    play(**served, latency=CLOCK, concurrency=1, cache="cache", out="alone")
    server.requests.clear()
    server.respond = lambda request: refusal(400, "odd") if len(server.requests) == 8 else writes(request)
    assert not play(**served, latency=CLOCK, out="together").summary.complete
    assert resume("together").summary.complete and outcome("together")[0] == outcome("alone")[0]
    cached = play(**served, latency=CLOCK, cache="cache")
    assert cached.summary.cache_hits == 12 and cached.summary.splits == resume("alone").summary.splits


def test_a_server_that_reports_no_usage_is_refused(served, server):
    server.respond = lambda _: Answer({"choices": [{"message": {"content": "FLAP"}, "finish_reason": "stop"}]})
    summary = play(**served, latency=CLOCK).summary
    assert not summary.scored and "reports no usage" in next(iter(summary.errors))


@pytest.mark.parametrize("latency", ["tokens:50,10", "tokens:50ms", "tokens:50ms,10", "trace:"])
def test_a_clock_that_is_misspelt_is_refused(latency):
    with pytest.raises(ValidationError, match="should"):
        RunConfig(model="random", env="basic", latency=latency)


def test_the_two_figures_are_fitted_to_a_run():
    write_run("out", [0, 1], rounds=9, step=lambda n: {"completion_tokens": n * n, "model_s": 0.08 + 0.0125 * n * n})
    assert cli("fit-latency", "out").stdout.startswith("--latency tokens:80ms,12.5ms\n")
    done = cli("fit-latency", write_run("same", [0], step=lambda _: {"model_s": 1}))
    assert done.returncode == 2 and "several lengths" in done.stderr


def delays(run):
    return {task: [step.latency_tics for step in episode.steps] for task, episode in by_task(run).items()}


def traced(trace, **settings):
    return play(**GAME | {"model": "random", "prompt": "default", "capacity": 1} | settings, latency=f"trace:{trace}")


@pytest.mark.parametrize(
    "written",
    [
        "1\n6\n6\n0\n2\n",
        "\ufefflatency_ms;\r\n30;\r\n200;\r\n;\r\n190.5;\r\n0;\r\n66\r\n",
        '"1"\n0.2 S\n2e-1s\n\n0\n2.0',
    ],
)
def test_a_trace_is_replayed_in_its_order_from_a_place_of_each_episodes_own(written):
    Path("trace.csv").write_text(written, newline="")
    assert delays(traced("trace.csv")) == {"0": [1, 6, 6, 0], "1": [0, 2, 1, 6], "2": [6, 6, 0, 2]}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("0.25", "no whole number"),
        ("1,2", "one column"),
        ("ms", "no delays"),
        ("3000", "heading ms"),
        ("1\n-2", "line 2"),
        ("1\n#DIV/0!\n2", "line 2"),
        ("# A comment\n#N/A\n2", "line 2"),
    ],
)
def test_a_doubtful_trace_is_refused(written, message):
    Path("trace.txt").write_text(written)
    with pytest.raises(InputError, match=message):
        traced("trace.txt")


def test_a_run_folder_is_a_trace_and_the_record_keeps_it(served):
    source = play(**served | {"episodes": 1}, latency=CLOCK, out="source")
    run = traced("source", out="out", baselines=True)
    assert delays(run)["0"] == delays(source)["0"] == run.manifest.latency_trace
    Path("source").rename("gone")
    Path("out/episodes.jsonl").write_text("")
    assert delays(resume("out")) == delays(run) and cli("replay", "out").returncode == 0
