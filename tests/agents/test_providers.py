"""What real providers and servers do, and what must be made of it."""

import json

import pytest
from pydantic import ValidationError

from agent_eval.agents.backends import dialects
from agent_eval.agents.backends.keys import redact
from agent_eval.agents.backends.refusals import retry_after_s
from agent_eval.agents.settings import AgentSettings, SamplingSettings
from agent_eval.envs.errors import FatalModelError, InputError, ModelError, RefusedError
from agent_eval.prompts.messages import Message
from support.asking import ask_backend, ask_server
from support.server import Answer, completion, refusal

SOON = {"retry_after_ms": "1"}
USER = Message("user", ("Play.",))


def owned_by(server, owner, *more, **fields):
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "owned_by": owner, **fields}, *more]})
    server.posts = dict.fromkeys(("/tokenize", "/apply-template"), lambda _: server.default_page)


def usage(prompt, reply):
    return {"prompt_tokens": prompt, "completion_tokens": reply}


@pytest.mark.parametrize("ending", ["stop", "STOP", "eos", "end_turn", "tool_calls", "length", "max_tokens", None])
def test_a_models_own_ending_is_play(ending, server):
    server.queued = [completion("look", ending, usage=usage(100, 512))]
    assert ask_server(server).text == "look"


@pytest.mark.parametrize(
    ("ending", "tries", "said"),
    [
        *((ending, 1, "content filter") for ending in ("content_filter", "RECITATION", "refusal")),
        *((ending, 2, "in 2 tries") for ending in ("abort", "aborted", "error")),
        ("model_context_window_exceeded", 1, "Lower --history"),
        ("something_new", 1, "not known to be the model's own"),
    ],
)
def test_any_other_ending_is_a_failure_even_with_an_action_and_its_tokens_are_billed(ending, tries, said, server):
    server.respond = lambda _: completion("<action>look</action>", ending)
    error = ask_server(server)
    assert isinstance(error, ModelError) and said in str(error)
    assert (len(server.requests), error.billed_tokens) == (tries, 12 * tries)


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        (refusal(400, "Your credit balance is too low to access the Anthropic API."), "Add credit"),
        (refusal(402, "Insufficient Balance"), "Add credit"),
        (refusal(400, "API key not valid. Please pass a valid API key."), "OPENAI_API_KEY"),
        (refusal(400, "`temperature` and `top_p` cannot both be specified for this model."), "--omit top_p"),
        (refusal(400, "max_tokens=512 cannot be greater than max_model_len=128."), "Change --max-tokens"),
        (refusal(400, "Unrecognized request argument supplied: top_k"), "Change --extra-body"),
        (refusal(429, "Quota exceeded for GenerateRequestsPerDayPerProjectPerModel"), "for the day"),
        (refusal(429, "later", retry_after="Fri, 31 Dec 9999 23:59:59 GMT"), "Try later"),
        (Answer({"error": {"code": 402, "message": "Add credits"}}), "Add credit"),
    ],
)
def test_a_permanent_refusal_is_fatal_at_once(answer, fix, server):
    server.respond = lambda _: answer
    error = ask_server(server, top_p=0.9, extra_body={"top_k": 5})
    assert isinstance(error, FatalModelError) and fix in str(error) and len(server.requests) == 1


def test_moderation_fails_one_request_and_does_not_blame_the_key(server):
    server.queued = [refusal(403, "This model requires moderation. Your input was flagged for violence")]
    error = ask_server(server)
    assert type(error) is RefusedError and "content filter" in str(error)


def test_a_rate_limit_is_waited_out_however_few_retries_are_allowed(server):
    gemini = Answer([{"error": {"code": 429, "details": [{"retryDelay": "0.001s"}]}}], 429)
    server.queued = [gemini, refusal(429, "slow down", **SOON)] * 15
    assert ask_server(server, retries=0).retries == 30
    assert retry_after_s({}, json.dumps({"retryDelay": "41s"})) == 41
    assert retry_after_s({"retry-after": "Fri, 31 Dec 99999 23:59:59 GMT"}) is None


def test_a_rate_limit_that_never_lifts_is_called_that(server):
    server.respond = lambda _: refusal(429, "slow down", **SOON)
    error = ask_server(server)
    assert isinstance(error, FatalModelError) and "rate limit" in str(error) and "stays down" not in str(error)


@pytest.mark.parametrize(
    ("counts", "read"),
    [
        (usage(20, 100) | {"total_tokens": 120, "completion_tokens_details": {"reasoning_tokens": 90}}, (100, 90)),
        (usage(20, 8) | {"total_tokens": 1028}, (1008, 1000)),
        (usage(20, 8) | {"total_tokens": 28}, (8, None)),
    ],
)
def test_reply_tokens_are_counted_as_billed_with_the_reasoning_apart(counts, read, server):
    server.queued = [Answer(completion("look", usage=counts).body | {"provider": "Together"})]
    reply = ask_server(server)
    assert (reply.completion_tokens, reply.reasoning_tokens, reply.provider) == (*read, "Together")


def test_an_adapter_has_the_window_of_its_base(server):
    owned_by(server, "vllm", {"id": "base", "owned_by": "vllm", "max_model_len": 128}, parent="base")
    server.queued = [completion("<action>inventory", "length", usage=usage(124, 4))]
    assert "124 prompt tokens" in str(ask_server(server, max_tokens=6))


def test_sglang_is_asked_for_an_adapter_with_its_base(server):
    owned_by(server, "sglang", {"id": "base", "owned_by": "sglang"}, parent="base")
    ask_server(server)
    assert server.requests[0]["model"] == "base:scripted"


def test_a_prompt_that_ollama_has_shortened_is_a_failure(server):
    owned_by(server, "library")
    server.queued = [completion("look", usage=usage(tokens, 2)) for tokens in (900, 700)]
    longer = [USER, Message("assistant", ("look",)), USER]
    _, (whole, cut) = ask_backend([USER], longer, model="scripted", backend="openai", base_url=server.url)
    assert whole.text == "look" and "OLLAMA_CONTEXT_LENGTH" in str(cut)


@pytest.mark.parametrize(("prompt_ends", "answer"), [("assistant\n<think>\n", ""), ("assistant\n", "Action: look")])
def test_reasoning_that_the_chat_template_opened_and_the_limit_cut_off_is_no_answer(prompt_ends, answer, server):
    owned_by(server, "vllm")
    server.posts["/tokenize"] = lambda _: Answer({"count": 1, "tokens": [1]})
    server.posts["/detokenize"] = lambda _: Answer({"prompt": prompt_ends})
    server.queued = [completion("Action: look", "length", usage=usage(10, 512))]
    assert ask_server(server).text == answer


@pytest.mark.parametrize(
    ("owner", "sent", "absent"),
    [
        ("vllm", {"chat_template_kwargs": {"enable_thinking": False}, "seed": 7}, "reasoning_effort"),
        ("library", {"reasoning_effort": "none"}, "chat_template_kwargs"),
        ("deepseek", {"thinking": {"type": "disabled"}}, "chat_template_kwargs"),
        ("google", {"reasoning_effort": "none"}, "seed"),
        ("mistralai", {"random_seed": 7}, "seed"),
    ],
)
def test_settings_are_sent_as_a_known_server_spells_them(owner, sent, absent, server):
    owned_by(server, owner)
    info, _ = ask_backend("Play.", model="scripted", backend="openai", base_url=server.url, thinking=False)
    (request,) = server.requests
    assert sent.items() <= request.items() and absent not in request
    assert ("seed" in info.unsent) == (not {"seed", "random_seed"} & request.keys())


@pytest.mark.parametrize(
    ("host", "settings", "fix"),
    [
        ("api.deepseek.com", {"temperature": 0}, "--omit temperature"),
        ("api.anthropic.com", {"reasoning_effort": "low"}, "--extra-body"),
        ("api.openai.com", {"thinking": True}, "--reasoning-effort"),
        ("ollama.com", {"extra_body": {"num_ctx": 8192}}, "Modelfile"),
        ("localhost", {"thinking": True, "extra_body": {"chat_template_kwargs": {"enable_thinking": 0}}}, "Keep one"),
    ],
)
def test_a_setting_that_a_known_server_would_ignore_is_refused(host, settings, fix):
    with pytest.raises(InputError, match=fix):
        dialects.recognise(host, set()).body(SamplingSettings(**settings), 0, ())


@pytest.mark.parametrize(("shown", "as_text"), [(json.dumps, False), (lambda m: m["content"], True)])
def test_earlier_tool_calls_are_also_sent_as_text_where_the_chat_template_drops_them(shown, as_text, server):
    owned_by(server, "llamacpp")
    server.posts["/apply-template"] = lambda body: Answer({"prompt": "".join(map(shown, body["messages"]))})
    call = json.dumps({"name": "act", "arguments": {"action": "look"}})
    ask_server(server, [USER, Message("assistant", (), (call,)), Message("tool", ("A desk.",))])
    sent = server.requests[0]["messages"][1]
    assert (call in sent["content"]) == as_text and sent["tool_calls"]


def test_an_effort_is_refused_where_the_chat_template_does_not_read_it(server):
    owned_by(server, "llamacpp")
    server.posts["/apply-template"] = lambda body: Answer({"prompt": f"Reasoning: {body['reasoning_effort']}"})
    ask_server(server, reasoning_effort="Low")
    assert server.requests[0]["reasoning_effort"] == "low"
    server.posts["/apply-template"] = lambda _: Answer({"prompt": "Always the same"})
    with pytest.raises(InputError, match="would ignore --reasoning-effort"):
        ask_server(server, reasoning_effort="low")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"extra_body": "[1]"}, "JSON object"),
        ({"extra_body": '{"a": NaN}'}, "JSON object"),
        ({"extra_body": "[" * 100_000}, "JSON object"),
        ({"extra_body": {"temperature": 1}}, "Use --temperature"),
        ({"extra_body": {"stream": True}}, "cannot set stream"),
        ({"header": ["X-Key: secret\r\nHost: other"]}, "on one line"),
        ({"header": ["secret"]}, "Name: value"),
        ({"cache": ""}, "is empty"),
    ],
)
def test_bad_settings_are_refused_and_not_quoted(settings, said):
    with pytest.raises(ValidationError, match=said) as refused:
        AgentSettings(model="m", **settings)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("spelt", ["ab/cd+ef", r"ab\/cd+ef", r"ab\\\/cd\u002bef", "ab%2Fcd%2Bef", "ab&#x2F;cd&#43;ef"])
def test_a_key_is_redacted_however_it_is_escaped(spelt):
    assert redact(f"bad key {spelt}.", ["ab/cd+ef"]) == "bad key ***."


def test_azure_gets_its_own_key_header(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root)
    ask_server(server, base_url=f"{server.root}/openai/deployments/mine?api-version=2025-01-01")
    assert server.headers["api-key"] == "azure-key"
    assert server.seen[-1][0] == "/openai/deployments/mine/chat/completions?api-version=2025-01-01"


def test_azures_list_of_models_is_beside_its_deployments_and_names_none_of_them(server):
    server.pages["/openai/models"] = Answer({"data": [{"id": "gpt-4o"}]})
    url = f"{server.root}/openai/deployments/mine?api-version=2025-01-01"
    assert ask_server(server, model="mine", base_url=url).text
    assert server.seen[0][0] == "/openai/models?api-version=2025-01-01"


def test_anthropics_list_of_models_gets_its_own_headers(server, monkeypatch):
    """The scripted server is the proxy, so nothing leaves this machine."""
    monkeypatch.setenv("http_proxy", server.root)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("KEY", "their-key")
    ask_backend(model="scripted", backend="openai", base_url="http://api.anthropic.com/v1", api_key_env="KEY")
    assert server.seen == [("http://api.anthropic.com/v1/models", "Bearer their-key")]
    assert (server.headers["x-api-key"], server.headers["anthropic-version"]) == ("their-key", "2023-06-01")


def test_vllm_is_told_the_token_that_ends_a_turn(server):
    owned_by(server, "vllm")
    server.posts["/tokenize"] = lambda request: Answer(
        {"tokens": [7] if request.get("prompt") == "<|end|>" else [1, 2]}
    )
    server.posts["/detokenize"] = lambda _: Answer({"prompt": "<|user|>?<|end|><|bot|>PLACEHOLDER<|end|><|user|>!"})
    ask_server(server)
    assert server.requests[0]["stop_token_ids"] == [7]
