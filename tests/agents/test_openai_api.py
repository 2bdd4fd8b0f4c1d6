import email.utils
import time
from pathlib import Path

import pytest

from agent_eval.agents.backends.refusals import retry_after_s
from agent_eval.eval import AgentEvalError, InputError
from support.play import cli, play
from support.server import Answer, ScriptedServer, completion, refusal

SOON = {"retry_after_ms": "1"}


def ask(server, **settings):
    defaults = {"model": "scripted", "base_url": server.url, "episodes": 1, "max_steps": 1, "concurrency": 1}
    return play(env="deadly_corridor", **defaults | settings)


def first_step(result):
    return next(result.episodes()).steps[0]


def test_sampling_settings_go_on_the_wire(server):
    step = first_step(ask(server))
    ask(server, temperature=0.7, top_p=0.9, stop=["\n"], max_tokens=5, thinking=False, omit=["seed"])
    plain, tuned = ({k: v for k, v in request.items() if k not in ("model", "messages")} for request in server.requests)
    assert plain == {"temperature": 0, "max_tokens": 512, "seed": step.seed}
    assert tuned == {
        "temperature": 0.7,
        "max_tokens": 5,
        "top_p": 0.9,
        "stop": ["\n"],
        "chat_template_kwargs": {"enable_thinking": False},
    }


def test_replies_are_read_in_every_shape_that_servers_send(server):
    cached = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 8}}
    server.queued = [
        completion("ATTACK", reasoning="one", usage=cached),
        completion(None, "length", reasoning_content="two"),
        completion("three</think>TURN_LEFT"),
        completion(None, "tool_calls", tool_calls=[{"function": {"name": "act", "arguments": '{"action": 6}'}}]),
        Answer({"choices": [{"message": {"content": [{"type": "text", "text": "NOOP \ud83d\u2028"}]}}]}),
    ]
    result = ask(server, max_steps=5, skill=1)
    assert [(step.action, step.reasoning) for step in next(result.episodes()).steps] == [
        ("ATTACK", "one"),
        (None, "two"),
        ("TURN_LEFT", "three"),
        ("MOVE_FORWARD", None),
        ("NOOP", None),
    ]
    assert result.summary.tokens.model_dump() == {"prompt": 39, "completion": 7, "cached": 8}
    split = result.summary.splits["deadly_corridor"]
    assert (split.no_action_share, split.cut_off_share) == (0.2, 0.2)


def test_failures_that_pass_are_tried_again_with_the_same_request(server):
    faults = [
        *(refusal(status, "busy", **SOON) for status in (408, 409, 429, 500, 503)),
        Answer(None),
        Answer(b"<html>Bad gateway</html>"),
        Answer(b'{"choices": [{"mess'),
        Answer({"choices": []}),
        completion("ATT", "abort"),
        completion("ATTACK", delay_s=4),
    ]
    server.queued = [answer for fault in faults for answer in (fault, completion("NOOP"))]
    (episode,) = ask(server, max_steps=len(faults), skill=1, timeout_s=2).episodes()
    assert [(step.reply, step.retries) for step in episode.steps] == [("NOOP", 1)] * len(faults)
    assert server.requests[::2] == server.requests[1::2]


def test_retry_after_is_honoured_and_is_not_the_models_time(server):
    server.queued = [refusal(429, "slow down", retry_after="2")]
    (episode,) = ask(server).episodes()
    assert episode.ended_at - episode.started_at - episode.steps[0].model_s >= 2
    in_a_minute = email.utils.formatdate(time.time() + 60, usegmt=True)
    assert retry_after_s({"retry-after": in_a_minute}) == pytest.approx(60, abs=5)
    assert retry_after_s({"retry-after": "soon"}) is None


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([refusal(500, "ATTACK", **SOON)] * 3, "in 3 tries (HTTP 500"),
        ([refusal(400, "maximum context length is 8 tokens, you sent 9")], "you sent 9"),
        ([refusal(500, "the request exceeds the available context size")], "Use a shorter --prompt"),
        ([completion("ATT", "length", usage={"prompt_tokens": 98, "completion_tokens": 2})], "98 prompt tokens"),
        ([completion("", "content_filter")], "content filter"),
        ([refusal(400, "odd")], "rejected the request"),
    ],
)
def test_a_failed_episode_has_no_score_and_the_others_go_on(answers, message, server):
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "max_model_len": 100}]})
    server.queued = list(answers)
    result = ask(server, episodes=2, retries=2)
    failed, scored = result.episodes()
    assert (failed.status, failed.success, failed.return_, failed.steps) == ("error", None, None, [])
    assert message in failed.error and scored.status == "ok"
    summary = result.summary
    assert (summary.planned, summary.scored, summary.failed, summary.complete) == (2, 1, 1, False)
    assert len(server.requests) == len(answers) + 1


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        (refusal(401, "no"), "OPENAI_API_KEY"),
        (refusal(403, "no"), "OPENAI_API_KEY"),
        (refusal(404, "no"), "--model"),
        (refusal(429, "insufficient_quota"), "Add credit"),
        (refusal(429, "later", retry_after="86400"), "Try later"),
        (refusal(400, "Unsupported value: 'temperature' does not support 0"), "--omit temperature"),
        (refusal(400, 'Unknown name "seed"'), "--omit seed"),
        (refusal(400, "At most 1 image(s) may be provided in one prompt."), "--limit-mm-per-prompt"),
        (refusal(400, "x is not a multimodal model"), "vision model"),
    ],
)
def test_a_failure_that_would_repeat_stops_the_run(answer, fix, server):
    server.respond = lambda _: answer
    summary = ask(server, episodes=5).summary
    assert (summary.planned, summary.scored, summary.failed, len(server.requests)) == (5, 0, 1, 1)
    assert fix in next(iter(summary.errors))


def test_the_token_limit_moves_to_the_field_that_the_server_wants(server, caplog):
    server.queued = [refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")]
    assert ask(server, max_steps=2).summary.complete and "max_completion_tokens" in caplog.text
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 512, 512]


def test_a_server_with_another_model_is_not_played_under_this_ones_name(server):
    with pytest.raises(InputError, match="serves 'scripted', not 'Qwen/Qwen3-VL-2B-Instruct'"):
        ask(server, model="qwen")
    assert not server.requests


@pytest.mark.parametrize(
    ("listing", "sent"),
    [(Answer({"data": [{"id": "qwen:latest"}]}), "qwen"), (Answer(b"", 404), "Qwen/Qwen3-VL-2B-Instruct")],
)
def test_an_alias_is_sent_under_the_servers_name_or_else_as_its_id(listing, sent, server):
    server.pages["/v1/models"] = listing
    assert ask(server, model="qwen").manifest.model.id == server.requests[0]["model"] == sent


def test_a_wrong_key_is_found_before_the_run(server):
    server.pages["/v1/models"] = refusal(401, "no")
    with pytest.raises(AgentEvalError, match="OPENAI_API_KEY"):
        ask(server)
    assert not Path("runs").exists()


@pytest.mark.parametrize("user", ["", "me:secret-in-password@"])
def test_keys_reach_the_server_and_nothing_else(user, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-in-variable")
    server.queued = [refusal(401, f"secret-in-variable, secret-in-query and {user} are wrong")]
    url = server.url.replace("//", f"//{user}") + "?key=secret-in-query"
    reach = ("--base-url", url, "--api-key-env", "OPENAI_API_KEY")
    done = cli("--model", "scripted", "--env", "deadly_corridor", "--episodes", 1, *reach, "--out", "out")
    assert done.returncode == 1
    path, authorization = server.seen[-1]
    assert path == "/v1/chat/completions?key=secret-in-query"
    assert authorization.startswith("Basic ") if user else authorization == "Bearer secret-in-variable"
    written = [done.stdout, done.stderr, *(file.read_text() for file in Path("out").glob("*.json*"))]
    assert len(written) == 5 and "secret-in" not in "".join(written)


def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        for exempt in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            assert ask(server).summary.complete
    assert proxy.seen[-1][0] == f"{server.url}/chat/completions" and len(proxy.requests) == len(server.requests) == 1
