"""A record holds each text once, and gives back all that was sent."""

from pathlib import Path

import pytest

from agent_eval.agents.backends.wire import to_wire
from agent_eval.eval import resume
from support.play import play
from support.server import completion, refusal


@pytest.fixture
def served(server):
    server.respond = lambda request: completion(f"<think>{request['seed']}</think><action>look</action>")
    return {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1}


def stored(run):
    return Path(run.folder, "episodes.jsonl").read_text()


@pytest.mark.parametrize("agent", ["single", "tools", "notes"])
def test_a_kept_chat_grows_with_its_rounds_and_is_read_back_as_it_was_sent(agent, served, server):
    short = play(**served, agent=agent, keep_chat=True, max_steps=6)
    server.requests.clear()
    server.queued = [server.respond({"seed": seed}) for seed in range(31)] + [refusal(500, "down")]
    long = resume(play(**served, agent=agent, keep_chat=True, max_steps=60, retries=0).folder)
    assert long.summary.complete and len(stored(long)) <= 12 * len(stored(short))
    del server.requests[31]
    read = [[message.with_frames({}) for message in call.request] for call in next(long.episodes()).all_calls()]
    assert list(map(to_wire, read)) == [request["messages"] for request in server.requests]


def test_a_step_does_not_repeat_its_call(served, server):
    run = play(**served, max_steps=1)
    (step,) = next(run.episodes()).steps
    assert (step.calls[0].request, step.calls[0].reply, step.calls[0].action) == (step.request, step.reply, None)
    assert stored(run).count("Admissible commands") == stored(run).count(step.reply) == 1
