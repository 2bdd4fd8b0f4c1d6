"""Whole runs against a server that answers with status 200 and something other than a plain reply."""

import json
import shutil
from pathlib import Path

import pytest

from agent_eval.eval import InputError, resume, sweep
from support.play import ROOT, cli, flags, play
from support.server import Answer, completion, refusal

LOOK = "<action>look</action>"


@pytest.fixture
def demo(server):
    return {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "max_steps": 2}


def body(ending, content, *, choice=None, message=None, **top):
    said = {"role": "assistant", "content": content, **(message or {})}
    return Answer({"choices": [{"index": 0, "finish_reason": ending, "message": said, **(choice or {})}], **top})


def counted(prompt, reply, total, **more):
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": total, **more}


THOUGHT_ONLY = body("length", "", usage=counted(20, 64, 84, completion_tokens_details={"reasoning_tokens": 64}))


@pytest.mark.parametrize(
    ("answer", "tries", "said"),
    [
        (body("content_filter: PROHIBITED_CONTENT", None), 1, "content filter"),
        (body("SAFETY", ""), 1, "content filter"),
        (body("insufficient_system_resource", ""), 2, "in 2 tries"),
        (body("model_length", "Action: go to shelf 1"), 1, "context window"),
        (body(None, "", choice={"error": {"code": 502, "message": "upstream fell over"}}), 2, "upstream fell over"),
        (body(None, None, error={"code": 502, "message": "provider went away"}), 2, "provider went away"),
        (body("length", "<think>I might", usage=counted(4090, 6, 4096)), 1, "context window"),
        (body("stop", None, message={"reasoning_content": LOOK}), 2, "reasoning parser"),
    ],
)
def test_a_failure_inside_a_200_is_not_scored_and_not_cached(answer, tries, said, demo, server):
    server.respond = lambda _: answer
    summary = play(**demo, retries=1, thinking=False, cache="cache").summary
    assert (summary.scored, summary.failed, summary.complete, len(server.requests)) == (0, 1, False, tries)
    assert said in next(iter(summary.errors)) and not list(Path("cache").rglob("*.json"))


def test_reasoning_in_parts_of_the_content_is_recorded_and_not_played(demo, server):
    answer = {"type": "text", "text": LOOK}
    server.queued = [
        body("stop", [{"type": "thinking", "thinking": [{"type": "text", "text": "Glance about."}]}, answer]),
        body("stop", [{"type": "reasoning", "text": "<action>inventory</action>? No."}, answer]),
    ]
    read = [(step.action, step.reasoning) for step in next(play(**demo).episodes()).steps]
    assert read == [("look", "Glance about."), ("look", "<action>inventory</action>? No.")]


def test_a_run_whose_replies_are_all_cut_off_stops_early_and_its_advice_works(demo, server):
    server.respond = lambda _: THOUGHT_ONLY
    settings = demo | {"episodes": 6, "max_steps": 3, "max_tokens": 64, "concurrency": 1}
    done = cli(*flags(settings), "--out", "out")
    assert (done.returncode, len(server.requests)) == (1, 10)
    assert "Raise --max-tokens" in done.stderr and " 0 scored" in done.stderr
    server.respond = lambda _: completion(LOOK)
    result = resume("out", max_tokens=2000)
    assert result.summary.complete and result.manifest.config.max_tokens == server.requests[-1]["max_tokens"] == 2000
    assert {step.action for episode in result.episodes() for step in episode.steps} == {"look"}
    assert result.summary.paid_tokens == 10 * 84 + 18 * 12


def test_whole_notes_do_not_make_up_for_actions_that_are_all_cut_off(demo, server):
    server.respond = lambda request: THOUGHT_ONLY if request["max_tokens"] == 64 else completion("A note.")
    summary = play(**demo, agent="notes", max_tokens=64).summary
    assert summary.scored == 0 and "Raise --max-tokens" in next(iter(summary.errors))


def test_a_model_that_sometimes_runs_out_of_tokens_is_scored(demo, server):
    server.queued = [THOUGHT_ONLY] * 3
    server.respond = lambda _: completion(LOOK)
    summary = play(**demo | {"episodes": 3}, max_tokens=64, concurrency=1).summary
    assert summary.complete and summary.splits["alfworld_demo"].cut_off_share == 0.5


def test_thinking_that_only_the_total_shows_counts_for_the_cost_and_the_limit(demo, server):
    server.respond = lambda _: body("stop", LOOK, usage=counted(20, 8, 1028))
    summary = play(**demo, token_limit=1000, prompt_price=0, reply_price=1e6).summary
    assert (summary.tokens.completion, summary.tokens.reasoning, summary.token_cost) == (1008, 1000, 1008)
    assert "reached --token-limit" in next(iter(summary.errors))


def test_a_usage_of_zeros_is_no_count(demo, server):
    server.respond = lambda _: body("stop", LOOK, usage=counted(0, 0, 0))
    summary = play(**demo, token_limit=1000).summary
    assert summary.tokens.prompt is None and "counts no tokens" in next(iter(summary.errors))


def test_an_arm_has_one_served_model_within_a_run_and_between_runs_of_a_sweep(demo, server):
    other = Answer(completion(LOOK).body | {"model": "newer"})
    server.queued = [completion(LOOK), other]
    within = play(**demo).summary
    sweep(base=demo | {"out": "out"})
    server.respond = lambda _: other
    (later,) = (run.summary for run in sweep(base=demo | {"episodes": 2, "out": "out"}).runs.values())
    for summary, scored in ((within, 0), (later, 1)):
        assert (summary.scored, summary.served_models) == (scored, ["scripted"])
        assert "answers as 'newer'" in next(iter(summary.errors))


def test_the_advice_to_omit_the_temperature_works(demo, server):
    server.respond = lambda r: (
        refusal(400, "Unsupported value: 'temperature'") if "temperature" in r else completion(LOOK)
    )
    assert "--omit temperature" in next(iter(play(**demo, out="out").summary.errors))
    assert cli("resume", "out", "--omit", "temperature").returncode == 0
    with pytest.raises(InputError, match="another --omit"):
        resume("out", omit=["seed"])


def test_effort_and_extra_body_are_sent_recorded_and_axes_and_in_the_caches_key(demo, server):
    axes = {"reasoning_effort": ["low", "high"], "extra_body": ['{"top_k": 1}', {"top_k": 2}]}
    runs = sweep(base=demo | {"max_steps": 1, "cache": "cache"}, axes=axes).runs.values()
    recorded = [(run.manifest.config.reasoning_effort, run.manifest.config.extra_body["top_k"]) for run in runs]
    assert recorded == [(r["reasoning_effort"], r["top_k"]) for r in server.requests] and len(set(recorded)) == 4


def test_a_header_is_sent_is_a_secret_and_is_asked_for_again(demo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret/in-variable")
    server.queued = [completion(LOOK), Answer(rb'{"error": "secret\/in-variable and secret-in-header"}', 400)]
    said = [
        cli(*flags(demo), "--api-key-env", "OPENAI_API_KEY", "--header", "X-Team: secret-in-header", "--out", "out"),
        cli("report", "out"),
    ]
    assert server.headers["X-Team"] == "secret-in-header" and "*** and ***" in said[0].stderr
    written = [file.read_text() for file in Path("out").rglob("*.*")] + [d.stdout + d.stderr for d in said]
    assert "secret-in" not in "".join(written) and "in-variable" not in "".join(written)
    key = {"api_key_env": "OPENAI_API_KEY"}
    with pytest.raises(InputError, match="Give it again with --header"):
        resume("out", **key)
    assert resume("out", header=["X-Team: again"], **key).summary.complete and server.headers["X-Team"] == "again"


def test_a_stop_string_that_would_lose_every_action_is_refused(demo, server):
    with pytest.raises(InputError, match="--parser strict needs"):
        play(**demo, parser="strict", stop=["</action>"])
    assert not server.requests


def test_a_stored_cache_hits_except_where_it_holds_a_failure(server, monkeypatch):
    """It was written by 1ec448e, whose third reply was a content filter's. The address is part of the key."""
    shutil.copytree(ROOT / "tests" / "stored_cache", "cache")
    monkeypatch.setenv("http_proxy", server.root)
    monkeypatch.setenv("no_proxy", "")
    server.respond = lambda _: completion("inventory")
    Path("prompt.jinja").write_text("Round {{ step }}: {{ observation }}")
    result = play(**json.loads(Path("cache/settings.json").read_text()))
    steps = next(result.episodes()).steps
    assert [(step.reply, step.from_cache) for step in steps] == [("look", True)] * 2 + [("inventory", False)]
