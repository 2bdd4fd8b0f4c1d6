"""Every value of --agent, against a scripted server."""

import ast
import json
import random
import re
import shutil
import sys
import zlib
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from agent_eval import agents
from agent_eval.agents.backends.refusals import classify
from agent_eval.envs.errors import FatalModelError
from agent_eval.eval import InputError, compare, resume, sweep
from agent_eval.eval.cli.app import app
from support.play import ROOT, play
from support.recovery import outcome
from support.server import completion, refusal, text_of

WRAPPED = """
from agent_eval.agents import notes, reflexion, retry, tools, vote

vote_of_retry = vote(2, of=retry(1))
reflexion_of_notes = reflexion(2, of=notes(of=tools))
"""
ALL = [
    *("retry:2", "vote:3", "notes", "tools", "chunk:2", "reflexion:2"),
    *("python:wrapped:vote_of_retry", "python:wrapped:reflexion_of_notes"),
]


def tagged(*actions):
    return completion(" ".join(f"<action>{action}</action>" for action in actions))


def called(action):
    function = {"name": "act", "arguments": json.dumps({"action": action})}
    return completion(None, "tool_calls", tool_calls=[{"id": "x", "type": "function", "function": function}])


def erratic(request):
    """It depends on the seed and on every byte of the request, and is at times not admissible."""
    draw = random.Random(zlib.crc32(json.dumps([request["seed"], request["messages"], request.get("tools")]).encode()))
    if "Do not choose an action yet" in text_of(request):
        return completion(f"Thought {draw.random()}")
    actions = draw.choices(["look", "inventory", "fly"], k=2)
    return called(actions[0]) if "tools" in request else tagged(*actions)


def command(line):
    return app(line.split(), exit_on_error=False, print_error=False)


@pytest.fixture
def served(server, monkeypatch):
    server.respond = erratic
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("wrapped.py").write_text(WRAPPED)
    yield {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "episodes": 1, "max_steps": 3}
    for name in ("wrapped", "mine", "careful"):
        sys.modules.pop(name, None)


def only_episode(run):
    assert run.summary.complete, run.summary.errors
    (episode,) = run.episodes()
    return episode


def sent(server):
    return Counter(json.dumps(request, sort_keys=True) for request in server.requests)


def decisions(run):
    """Calls that run side by side are recorded in the order in which they began."""
    steps = (step for episode in run.episodes() for step in episode.steps)
    return [(s.action, s.reply, s.request, sorted((c.seed, c.reply, c.tool_calls) for c in s.calls)) for s in steps]


@pytest.mark.parametrize("agent", ALL)
def test_a_run_that_stops_within_a_step_and_one_from_the_cache_equal_a_plain_one(agent, served, server):
    whole = play(**served, agent=agent, out="whole", cache="cache")
    asked = sent(server)
    assert whole.summary.complete and whole.summary.calls == asked.total() == len(asked)

    server.requests.clear()
    cached = play(**served, agent=agent, cache="cache")
    assert not server.requests and decisions(cached) == decisions(whole)

    server.respond = lambda r: (
        refusal(401, "no") if r is [*server.requests, *[None] * 99][len(asked) - 1] else erratic(r)
    )
    assert not play(**served, agent=agent, out="stopped").summary.complete
    server.respond = erratic
    assert decisions(resume("stopped")) == decisions(whole)
    assert sent(server).keys() == asked.keys() and sent(server).total() == len(asked) + 1
    assert outcome("stopped")[1] == outcome("whole")[1]


def test_retry_says_why_and_spends_no_round(served, server):
    server.queued = [tagged("fly"), completion(""), tagged("look"), *[tagged("swim")] * 3]
    first, second = only_episode(play(**served | {"max_steps": 2}, agent="retry:2")).steps
    assert [(step.action, len(step.calls), step.prompt_tokens) for step in (first, second)] == [
        ("look", 3, 30),
        ("swim", 3, 30),
    ]
    prompt, said, why = server.requests[2]["messages"]
    assert [prompt] == server.requests[0]["messages"] and said["content"] == "<action>fly</action>"
    assert why["content"].startswith('"fly" is not an admissible') and "No action could be read" in why["content"]
    assert first.request == first.calls[2].request
    assert first.model_s == pytest.approx(sum(call.model_s for call in first.calls))


def test_vote_plays_the_commonest_action_and_silence_has_no_vote(served, server):
    server.queued = [tagged("inventory"), *[completion("Hm.")] * 3, tagged("look"), tagged("look")]
    (step,) = only_episode(play(**served | {"max_steps": 1}, agent="vote:6")).steps
    assert step.action == "look" and len({call.seed for call in step.calls}) == 6
    assert step.model_s == max(call.model_s for call in step.calls)


def test_notes_are_carried_on_and_written_freely_under_constrained_decoding(served, server):
    chosen = completion('{"action": "look"}')
    server.queued = [completion("<think>Hm.</think>First note"), chosen, completion("Second note"), chosen]
    run = play(**served | {"max_steps": 2}, agent="notes", decode="constrained", reasoning=False, max_tokens=9)
    assert [call.purpose for call in only_episode(run).all_calls()] == ["notes", "act"] * 2
    texts = list(map(text_of, server.requests))
    assert "Your notes:\nFirst note\n" in texts[1] and "Your notes so far:\nFirst note\n" in texts[2]
    assert "Second note" in texts[3] and "First note" not in texts[3]
    assert "response_format" not in server.requests[0] and server.requests[0]["max_tokens"] == 256


def test_tools_sends_calls_and_their_results(served, server, capsys):
    server.queued = [called("inventory"), completion("Hm."), called("look")]
    steps = only_episode(play(**served, agent="tools", out="out")).steps
    assert [(s.action, s.parsed_by) for s in steps] == [
        ("inventory", "tool_call"),
        (None, "absent"),
        ("look", "tool_call"),
    ]
    last = server.requests[2]
    assert [message["role"] for message in last["messages"]] == ["user", "assistant", "tool", "assistant", "user"]
    (call,), result = last["messages"][1]["tool_calls"], last["messages"][2]
    assert call["id"] == result["tool_call_id"] == "x"
    assert call["function"] == {"name": "act", "arguments": '{"action": "inventory"}'}
    assert result["content"] == steps[1].observation.strip() and "<action>" not in text_of(last)
    assert "look" in last["tools"][0]["function"]["parameters"]["properties"]["action"]["enum"]
    assert steps[2].calls[0].tools == last["tools"]
    command("prompts --run out --step 2 --json")
    assert json.loads(capsys.readouterr().out) == last["messages"]


def test_tools_keeps_back_the_commands_that_the_prompt_does(served, server):
    play(**served, agent="tools", prompt="no_admissible")
    assert server.requests and "enum" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (500, "tools param requires --jinja flag"),
        (400, "registry.ollama.ai/library/gemma3:1b does not support tools"),
        (404, "No endpoints found that support tool use."),
    ],
)
def test_a_server_that_refuses_tools_stops_the_run(status, said):
    error = classify(status, json.dumps({"error": said}), {}, model="m", sent=("messages", "tools"))
    assert isinstance(error, FatalModelError) and "does not take tools" in str(error)


def test_in_doom_a_frame_follows_its_tool_result(served, server):
    server.respond = lambda _: called("MOVE_FORWARD + ATTACK")
    run = play(**served | {"env": "deadly_corridor", "max_steps": 2}, agent="tools", history=1)
    assert [step.action for step in only_episode(run).steps] == ["MOVE_FORWARD + ATTACK"] * 2
    _, _, result, frame = server.requests[1]["messages"]
    assert result["role"] == "tool" and isinstance(result["content"], str)
    assert frame["role"] == "user" and [part["type"] for part in frame["content"]] == ["image_url"]


def test_each_action_of_a_chunk_has_its_own_tic_and_is_no_answer_to_learn(served, server):
    server.respond = lambda _: tagged("ATTACK", "TURN_LEFT", "MOVE_LEFT", "MOVE_RIGHT")
    run = play(**served | {"env": "deadly_corridor", "max_steps": 4}, agent="chunk:3", latency=6, capacity=1, out="out")
    assert [(s.action, s.parsed_by, len(s.calls), s.tic_observed, s.tic_applied) for s in only_episode(run).steps] == [
        ("ATTACK", "tag", 1, 0, 6),
        ("TURN_LEFT", "planned", 0, 8, 10),
        ("MOVE_LEFT", "planned", 0, 12, 14),
        ("ATTACK", "tag", 1, 16, 22),
    ]
    assert command("export out --out data --format chat --evaluation-tasks") == command("parse --run out") == 0
    rows = pq.read_table("data/data").to_pylist()
    assert [row["step"] for row in rows] == [0, 3] and "up to 3" not in str(rows[0]["prompt"])
    with pytest.raises(InputError, match="without a call"):
        command("prompts --run out --step 1")


def test_reflexion_reflects_on_each_loss_and_stops_at_a_win(served, server, capsys):
    winning = [step.action for step in only_episode(play(model="expert", env="alfworld_demo", episodes=1)).steps]
    lost = [tagged("look")] * len(winning)
    server.queued = [*lost, completion("Lesson A"), *lost, completion("Lesson B"), *map(tagged, winning)]
    run = play(**served | {"max_steps": len(winning)}, agent="reflexion:5", out="out")
    trials = list(run.episodes())
    assert run.summary.complete and [(e.trial, e.success) for e in trials] == [(0, False), (1, False), (2, True)]
    assert len({episode.steps[0].seed for episode in trials}) == 3
    assert "lost" not in text_of(server.requests[0]) and "Action: look" in text_of(server.requests[len(lost)])
    assert "trial 1 you wrote: Lesson A\nAfter trial 2 you wrote: Lesson B" in text_of(server.requests[-1])

    assert command("replay out --trial 1") == command("prompts --run out --trial 2 --call 0") == 0
    shown = capsys.readouterr().out
    assert "repeat 0, trial 1" in shown and "1 of 1 episodes" in shown and "Lesson B" not in shown
    assert "say what went wrong" in shown
    assert command("export out --out data") == 0 and "Left out" not in capsys.readouterr().out
    rows = pq.read_table("data/data").to_pylist()
    assert [(row["episode"], row["trial"]) for row in rows] == [(n, n) for n in range(3) for _ in winning]


def test_a_sweep_counts_every_call_and_plays_the_trials_that_are_left(served, server, capsys):
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in served.items())
    line = f"sweep {flags} --agent single --agent vote:3 --agent reflexion:2 --out out"

    def planned():
        capsys.readouterr()
        command(f"{line} --dry-run --json")
        return [(arm["to_play"], arm["most_reply_tokens"]) for arm in json.loads(capsys.readouterr().out)["arms"]]

    assert planned() == [(1, 3 * 512), (1, 9 * 512), (1, 8 * 512)]
    server.respond = lambda request: refusal(400, "no") if "and lost" in text_of(request) else erratic(request)
    assert command(line) == 1
    assert [left for left, _ in planned()] == [0, 0, 1]
    server.respond = erratic
    server.requests.clear()
    assert command(line) == 0 and len(server.requests) == 4


def test_a_replaced_template_is_recorded_compared_and_kept_for_resuming(served, server):
    Path("texts").mkdir()
    Path("texts/retry.jinja").write_bytes(b"\xef\xbb\xbfNot {{ action }}\r\nin step {{ step }}.\r\n")
    server.respond = lambda _: tagged("fly")
    play(**served, agent="retry:1", out="usual")
    server.queued = [tagged("fly"), refusal(401, "no")]
    play(**served, agent="Retry: 01", agent_templates="texts", out="own")
    Path("texts/retry.jinja").unlink()
    assert resume("own").summary.complete
    assert server.requests[-1]["messages"][-1]["content"] == "Not fly\nin step 2."
    changed = compare("usual", "own").arms[1].settings
    assert changed.keys() == {"agent_templates", "agent.template.retry"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "reflection:2"}, "Did you mean.*reflexion"),
        ({"agent": "vote"}, "from 2 to 100, as in vote:3"),
        ({"agent": "retry:0"}, "from 1 to 100"),
        ({"agent": "chunk:101"}, "from 2 to 100"),
        ({"agent": "notes:2"}, "takes no number"),
        ({"agent": "notes", "model": "random", "base_url": None}, "--agent has no meaning for a baseline"),
        ({"agent": "vote:2", "temperature": 0}, "At temperature 0"),
        ({"agent": "tools", "decode": "constrained"}, "no way to call a tool"),
        ({"agent": "tools", "parser": "strict"}, "no tool call"),
        ({"agent": "chunk:2", "decode": "constrained"}, "one action a reply"),
        ({"agent": "chunk:2", "stop": ["</action>"]}, "at its first action"),
        ({"agent": "notes", "env": "deadly_corridor", "latency": "realtime", "capacity": "unlimited"}, "--capacity 1"),
        ({"agent_templates": "."}, "have no templates"),
        ({"agent": "notes", "agent_templates": "."}, "holds take_notes.jinja or notes.jinja"),
        ({"agent": "retry:1", "agent_templates": "."}, "unknown variable 'acton'"),
        ({"agent": "chunk:2", "agent_templates": "."}, "Template chunk, line 1"),
        ({"agent": "python:wrapped.py"}, "needs a module and a name"),
        ({"agent": "python:wrapped:vote_of_rety"}, "Did you mean.*vote_of_retry"),
        ({"agent": "python:wrapped:vote"}, r"should be an AgentKind"),
        ({"agent": "python:mine:agent"}, "must be stateless"),
    ],
)
def test_what_makes_no_sense_is_refused_before_the_run(settings, message, served, server):
    Path("retry.jinja").write_text("{{ acton }}")
    Path("chunk.jinja").write_text("{% if %}")
    Path("mine.py").write_text("from agent_eval.agents import notes, vote\nagent = vote(3, of=notes())")
    with pytest.raises(InputError, match=message):
        play(**served | settings, out="out")
    assert not server.requests and not Path("out").exists()


VOTER = """
import asyncio
from statistics import mode

class Voter:
    def __init__(self, model, task, earlier):
        self.model = model

    async def act(self, turn):
        replies = await asyncio.gather(*(self.model.generate(turn.messages) for _ in range(3)))
        votes = [turn.read(reply) for reply in replies]
        return next(vote for vote in votes if vote.action == mode(vote.action for vote in votes))
"""


def test_a_voting_agent_from_one_file_gets_sweeps_comparisons_reports_and_exports(served, server):
    Path("mine.py").write_text(VOTER)
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[agent_eval.agents]\nvoter = mine:Voter\n")
    sys.path.insert(0, str(Path.cwd()))
    server.queued = [refusal(401, "no")]
    play(**served, agent="python:mine:Voter", out="stopped")
    swept = sweep(base=served | {"out": "out"}, axes={"agent": ["single", "voter"]})
    single, voter = swept.runs.values()
    assert swept.complete and (single.summary.calls, voter.summary.calls) == (3, 9)
    assert voter.manifest.versions["mine"] == "1"
    for line in ("compare out", "report out", f"export {voter.folder} --out data"):
        assert command(line) == 0, line
    assert pq.read_table("data/data")["action_label"].to_pylist() == [s.action for s in only_episode(voter).steps]
    Path("mine.py").write_text(VOTER.replace("3", "5"))
    with pytest.raises(InputError, match="the agent's code"):
        resume("stopped")


def test_the_manuals_agent_plays_on_ray_as_it_does_here(served, server):
    Path("careful.py").write_text(re.search(r"```py\n(.*?)```", (ROOT / "docs/guides/agents.md").read_text(), re.S)[1])
    here = play(**served, agent="python:careful:agent")
    assert {call.purpose for e in here.episodes() for call in e.all_calls()} == {"draft", "act", "reflect"}
    assert decisions(play(**served, agent="python:careful:agent", ray="local")) == decisions(here)


def test_tools_reach_a_chat_template_in_process_or_are_refused(tiny_model, tmp_path, served):
    settings = {"env": "alfworld_demo", "episodes": 1, "max_steps": 2, "max_tokens": 2, "backend": "transformers"}
    with pytest.raises(InputError, match="no place for tools"):
        play(model=str(tiny_model), agent="tools", **settings)
    model = shutil.copytree(tiny_model, tmp_path / "with-tools")
    (model / "chat_template.jinja").write_text(
        "{{ tools[0].function.name }}{% for m in messages[1:] %}"
        "{{ m.tool_calls[0].function.arguments.action if m.tool_calls else m.tool_call_id }}{% endfor %}"
    )
    Path("mine.py").write_text(
        "from dataclasses import replace\nfrom agent_eval.agents import Reply, tools\n"
        """LOOK = Reply("", tool_calls=('{"name": "act", "arguments": {"action": "look"}}',))\n"""
        "class Looks:\n"
        "    def __init__(self, *given): self.inner = tools.make(*given)\n"
        "    async def act(self, turn): return replace(await self.inner.act(turn), action='look', reply=LOOK)\n"
        "looks = tools.wrapped(Looks)"
    )
    run = play(model=str(model), agent="python:mine:looks", **settings)
    # The vocabulary is of bytes.
    assert [step.prompt_tokens for step in only_episode(run).steps] == [len("act"), len("actlookcall00001")]
    (model / "chat_template.jinja").write_text("{{ tools | length }}{{ messages[1].content if messages[1:] }}")
    written = '1<tool_call>\n{"name": "act", "arguments": {"action": "look"}}\n</tool_call>'
    run = play(model=str(model), agent="python:mine:looks", **settings)
    assert only_episode(run).steps[1].prompt_tokens == len(written)


def test_the_built_in_agents_use_only_public_names():
    for file in (ROOT / "agents" / "builtin").glob("*.py"):
        tree = ast.parse(file.read_text())
        ours = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level)
        assert {name.name for node in ours for name in node.names} <= {*agents.__all__, "InputError", "Task"}
        private = (n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and n.attr.startswith("_"))
        assert all(ast.unparse(node.value) == "self" for node in private)
