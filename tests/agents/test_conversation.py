"""What goes back to a server, and what is made of the ways in which servers report a model's bad play."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from agent_eval.agents.backends.wire import from_wire, to_wire
from agent_eval.agents.core import Reply
from agent_eval.envs.core import Frame
from agent_eval.eval import resume
from agent_eval.prompts.conversation import Conversation, Round, well_formed, with_turns_before_frames
from agent_eval.prompts.messages import Message, Picture
from support.asking import ask_server
from support.play import cli, flags, play
from support.server import Answer, completion, refusal, text_of
from support.strict import broken_rule, strictly

LOOK = '{"action": "look"}'
ARGUMENTS = (
    LOOK,
    json.dumps(LOOK),
    "{}",
    "",
    '{"action": "lo',
    "[1]",
    '{"action": "go to \\ud83d"}',
    '{"action": NaN}',
)


def call(arguments=LOOK, name="act", **more):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}, **more}


def calling(*calls, content=None, **more):
    return completion(content, "tool_calls", tool_calls=list(calls), **more)


def any_reply(draw):
    """Text, calls, both or neither, sound or not."""
    calls = [
        call(
            draw.choice(ARGUMENTS),
            draw.choice(["act", "act", "go to", ""]),
            id=draw.choice(["a", "b", "", None]),
            extra_content={"google": {"thought_signature": str(draw.random())}},
        )
        for _ in range(draw.choice([0, 0, 1, 1, 3]))
    ]
    content = draw.choice([None, "", " \n", "Hm.", "<action>look</action> <action>ATTACK</action>"])
    more = draw.choice(
        [{}, {"reasoning_content": ""}, {"reasoning_content": "So."}, {"annotations": [], "audio": None}]
    )
    return completion(content, draw.choice(["stop", "tool_calls"]), tool_calls=calls, **more)


@pytest.fixture
def served(server):
    return {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "max_steps": 3}


def steps(run):
    assert run.summary.complete, run.summary.errors
    return next(run.episodes()).steps


@given(st.randoms(), st.booleans(), st.integers(0, 8))
def test_a_chat_of_any_replies_is_valid_for_a_strict_server(draw, tools, rounds):
    chat, sent, picture = Conversation(0, kept=True), [], Picture(0, Frame(b"", "png", ""))
    for step in range(rounds + 1):
        prompt = [
            Message("system", ("Rules.",)),
            Message("user", draw.choice([("Text.",), ("Text.", picture), (picture,)])),
        ]
        request = chat.request(prompt)
        body = {
            "messages": to_wire(with_turns_before_frames(well_formed(request, tools))),
            **({"tools": []} if tools else {}),
        }
        assert broken_rule(body, sent) is None
        answer = any_reply(draw).body
        sent.append(answer["choices"][0]["message"])
        sent[-1]["serial"] = step + 1
        reply = from_wire(json.dumps(answer), 0)
        chat = chat.after(Round(step, None, reply.text, None, reply.message), request)


@pytest.mark.parametrize("keep_chat", [False, True])
@pytest.mark.parametrize(
    ("agent", "world"),
    [
        *(
            (agent, {})
            for agent in ("single", "tools", "retry:2", "notes", "chunk:3", "python:wrapped:all_around_tools")
        ),
        *((agent, {"prompt": "dialogue"}) for agent in ("single", "tools")),
        ("python:wrapped:all_around_tools", {"env": "take_cover", "history": 2}),
    ],
)
def test_every_agent_plays_random_replies_on_a_strict_server(agent, world, keep_chat, served, server):
    Path("wrapped.py").write_text(
        "from agent_eval.agents import notes, reflexion, retry, tools, vote\n"
        "all_around_tools = reflexion(2, of=notes(of=vote(2, of=retry(1, of=tools))))"
    )
    draw = random.Random(agent)
    server.respond = strictly(lambda _: any_reply(draw))
    settings = {"episodes": 2, "max_steps": 6, "temperature": 1, "concurrency": 1, **world}
    assert len(steps(play(**served | settings, agent=agent, keep_chat=keep_chat))) == 6


@pytest.mark.parametrize("keep_chat", [False, True])
def test_a_turn_goes_back_as_it_came_also_after_a_failure_and_from_the_cache(keep_chat, served, server):
    signed = call(id="theirs", index=0, extra_content={"google": {"thought_signature": "c2ln"}})
    came = calling(signed, reasoning_content="Look.", reasoning_details=[{"data": "e30"}], unknown=1)
    server.respond, server.queued = lambda _: came, [came, refusal(500, "down")]
    settings = served | {"agent": "tools", "keep_chat": keep_chat, "retries": 0, "cache": "cache"}
    resume(play(**settings).folder)
    play(**settings | {"max_steps": 4})
    assert len(server.requests) == 5
    for request in server.requests[1:]:
        assert request["messages"][1] == came.body["choices"][0]["message"]
        assert request["messages"][2]["tool_call_id"] == "theirs"
    assert sum(m["role"] == "assistant" for m in server.requests[-1]["messages"]) == (3 if keep_chat else 2)


@pytest.mark.parametrize("strict", [False, True])
def test_a_turn_of_ours_goes_before_a_frame_only_where_the_server_needs_it(strict, served, server):
    server.respond = (strictly if strict else lambda respond: respond)(lambda _: calling(call('{"action": "NOOP"}')))
    steps(play(**served | {"env": "take_cover", "max_steps": 4}, agent="tools", keep_chat=True))
    assert len(server.requests) == 4 + strict
    assert sum(message["role"] == "assistant" for message in server.requests[-1]["messages"]) == 3 + 3 * strict


def test_content_in_parts_goes_back_in_parts(served, server):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "So."}]}, {"type": "text", "text": "look"}]
    server.respond = lambda _: completion(parts)
    steps(play(**served, keep_chat=True))
    assert server.requests[-1]["messages"][1] == {"role": "assistant", "content": parts}


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        (calling(call(), content="One way is <action>inventory</action>, but no."), "look"),
        (calling(call(), content='First I thought {"action": "inventory"}.'), "look"),
        (calling(call(json.dumps(LOOK))), "look"),
        (calling(call(json.dumps({"action": LOOK}))), "look"),
        (calling(call(json.dumps({"arguments": LOOK}))), "look"),
        (calling(call(), call('{"action": "inventory"}')), "look"),
        (calling(call("{}", "look")), "look"),
        (calling(call('{"action": "go to \\ud83d"}')), "go to ?"),
        *(
            (calling(call(arguments), content="<action>look</action>"), None)
            for arguments in ("", "{}", '"{}"', '{"action": ""}', '{"action": null}', '{"thought": "look"}', "{oops")
        ),
    ],
)
def test_a_native_call_alone_decides(reply, action, served, server):
    server.respond = lambda _: reply
    assert [step.action for step in steps(play(**served | {"max_steps": 1}, agent="tools"))] == [action]


GROQ = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": f"<function=act{LOOK}"}


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (Answer({"error": GROQ}, 400), "malformed_call"),
        (Answer({"error": GROQ}), "malformed_call"),
        (
            refusal(500, "The model produced output that does not match the expected peg-native format"),
            "malformed_call",
        ),
        (refusal(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"), "malformed_call"),
        (completion(None, "function_call_filter: MALFORMED_FUNCTION_CALL"), "malformed_call"),
        (
            Answer(
                {
                    "choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}],
                    "usage": {"prompt_tokens": 9},
                }
            ),
            "malformed_call",
        ),
        (refusal(400, "Could not finish the message because max_tokens or model output limit was reached."), "length"),
    ],
)
def test_bad_play_that_comes_as_an_error_spends_a_round(answer, ending, served, server):
    server.queued, server.respond = [answer], strictly(lambda _: calling(call()))
    first, *others = steps(play(**served, agent="tools", keep_chat=True, token_limit=10_000))
    assert (first.action, first.finish_reason, first.retries) == (None, ending, 0)
    assert [step.action for step in others] == ["look"] * 2


def test_an_error_about_the_requests_own_calls_is_no_play(server):
    server.respond = lambda _: refusal(500, "Failed to parse tool call arguments as JSON")
    assert isinstance(ask_server(server, retries=0), Exception)


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        *((text, text) for text in ("Thought: I erred.\nPlan: go.", "<plan>Go.</plan>", "Use <think> </think> tags.")),
        *((f"{thought}\nThought: go.", "Thought: go.") for thought in ("<think>Hm.</think>", "Hm.\n</think>\n")),
        ("<think>Never closed", ""),
    ],
)
def test_free_text_loses_only_the_thinking_before_it(text, whole):
    assert Reply(text).free_text == whole and Reply(text, finish_reason="length").free_text == ""


@pytest.mark.parametrize("agent", ["reflexion:3", "notes"])
def test_a_text_that_is_empty_or_cut_off_is_not_used(agent, served, server):
    full = {"prompt_tokens": 9, "completion_tokens": 512}
    texts = iter(
        [completion("Cut off in the mid", "length", usage=full), completion("Thought: whole."), completion("")]
    )
    server.respond = lambda r: next(texts) if "Do not choose an action yet" in text_of(r) else completion("look")
    run = play(**served, agent=agent)
    assert run.summary.complete and "reflections or notes were empty or cut off" in run.summary.all_notes[-1]
    assert not any("in the mid" in text_of(request) for request in server.requests)
    assert ("After trial 2 you wrote: " * (agent != "notes") + "Thought: whole.") in text_of(server.requests[-1])


def later(request):
    return any(message["role"] == "assistant" for message in request["messages"])


@pytest.mark.parametrize(
    ("settings", "refuses", "words", "advice", "cure"),
    [
        ({"keep_chat": True}, later, "No.", "Leave out --keep-chat", {"keep_chat": False}),
        ({"keep_chat": True}, later, "maximum context length is 9", "Leave out --keep-chat", {"keep_chat": False}),
        ({"agent": "tools"}, later, "No.", "Lower --history", {"history": 0}),
        (
            {"keep_chat": True, "env": "take_cover"},
            lambda request: json.dumps(request).count('"type": "image_url"') > 1,
            "Exceeded maximum number of images (1) allowed in the request.",
            "Leave out --keep-chat",
            {"keep_chat": False},
        ),
        (
            {"prompt": "react"},
            lambda request: request["messages"][0]["role"] == "system",
            "System role not supported",
            "--no-system",
            {"system": False},
        ),
        (
            {"keep_chat": True},
            lambda request: any("reasoning" in message for message in request["messages"]),
            "'messages.1': property 'reasoning' is unsupported",
            "--omit reasoning",
            {"omit": ["reasoning"]},
        ),
    ],
)
def test_an_error_that_repeats_stops_the_run_and_names_a_flag_that_cures_it(
    settings, refuses, words, advice, cure, served, server
):
    server.respond = lambda r: refusal(400, words) if refuses(r) else completion("look", reasoning="So.")
    settings = served | {"repeats": 6, "concurrency": 1} | settings
    done = cli(*flags(settings))
    said = " ".join(done.stderr.split())
    assert done.returncode == 1 and advice in said and "resume" not in said and len(server.requests) <= 10
    assert play(**settings | cure | {"repeats": 1}).summary.complete


def test_the_system_message_keeps_its_words_without_its_role(served, server):
    for system in (True, False):
        play(**served | {"max_steps": 1}, prompt="react", system=system)
    apart, together = (request["messages"] for request in server.requests)
    assert together[0] == {"role": "user", "content": f"{apart[0]['content']}\n\n{apart[1]['content']}"}


def test_a_protocol_is_played_where_stop_is_refused_and_says_so(server):
    def respond(request):
        if "stop" in request:
            return refusal(400, "Unsupported parameter: 'stop' is not supported with this model.")
        return completion("look\nYou see a desk.\n> inventory")

    server.respond = respond
    settings = {"model": "scripted", "base_url": server.url, "protocol": "react", "env": "alfworld_demo"}
    settings |= {"episodes": 1, "max_steps": 2, "completions": False}
    assert "--omit stop" in next(iter(play(**settings).summary.errors))
    run = play(**settings, omit=["stop"])
    assert [step.reply for step in steps(run)] == ["look"] * 2 and "--omit ['stop']" in run.summary.notes[1]
