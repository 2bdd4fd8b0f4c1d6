import io
import json
import shutil
import sys

import pytest

from agent_eval.eval import InputError
from agent_eval.eval.cli.app import app
from support.play import ROOT, cli, play
from support.server import completion


@pytest.fixture
def parse(capsys):
    def call(*arguments):
        capsys.readouterr()
        assert app(["parse", *map(str, arguments)], exit_on_error=False) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return call


def test_one_reply_is_shown_with_its_rule():
    done = cli("parse", "[THINK]ATTACK?[/THINK][red]\x1b[2J\nAction: turn left", "--env", "deadly_corridor")
    assert done.returncode == 0 and done.stdout.splitlines() == [
        "Reasoning: ATTACK?",
        "Read:      turn left",
        "Action:    TURN_LEFT",
        "Rule:      line: it is on an Action: line",
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), ("put pen 1 on desk 1", "line", None)),
        (("--admissible", "look"), ("put pen 1 on desk 1", "line", False)),
        (("--admissible", "look", "--admissible", "move pen 1 to desk 1"), ("move pen 1 to desk 1", "line", True)),
        (("--cut-off",), (None, "unfinished", None)),
        (("--parser", "strict"), (None, "absent", None)),
    ],
)
def test_the_flags_say_how_the_reply_was_given(flags, expected, parse):
    read = parse("Action: put pen 1 on desk 1", "--env", "alfworld", "--json", *flags)
    assert (read["action"], read["parsed_by"], read["action_admissible"]) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_reply_comes_from_standard_input(encoding, parse, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("ATTACK。\r\nThen TURN_LEFT".encode(encoding))))
    assert parse("--env", "deadly_corridor", "--json")["action"] == "ATTACK"


def test_a_run_shows_what_its_parser_cost(parse, server):
    draft = "<think><action>ATTACK</action>"
    server.queued = [
        *map(completion, ["NOOP", "Action: \x1b[2J TURN_LEFT", f"{draft}</think>TURN_RIGHT"]),
        completion(draft, "length"),
    ]
    settings = {"env": "deadly_corridor", "episodes": 1, "max_steps": 4, "parser": "strict", "out": "out"}
    play(model="scripted", base_url=server.url, **settings)
    assert "strict 1 reads 4 of 4 replies as recorded" in parse("out")
    result = parse("--run", "out", "--parser", "lenient", "--json")
    assert [result[count] for count in ("replies", "gained", "replaced", "lost", "episodes_changed")] == [4, 1, 1, 1, 1]
    changes = [(step["step"], step["recorded_action"], step["now"]["action"]) for step in result["steps"]]
    assert changes == [(1, None, "TURN_LEFT"), (2, "ATTACK", "TURN_RIGHT"), (3, "ATTACK", None)]
    printed = parse("out", "--parser", "lenient")
    assert "1 gain an action, 1 lose it and 1 get another" in printed and "\x1b" not in printed
    assert "step 0" not in printed and "step 0" in parse("out", "--all")


@pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_is_read_as_it_was_played(stored, parse):
    result = parse(shutil.copytree(stored, "out"), "--json")
    assert result["replies"] and not result["steps"]


def test_a_baseline_has_no_reply_to_read(parse):
    play(model="random", env="alfworld_demo", episodes=1, max_steps=1, out="out")
    with pytest.raises(InputError, match="no reply that a parser read"):
        parse("out")
    with pytest.raises(InputError, match="Leave out --env"):
        parse("out", "--env", "alfworld_demo")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ATTACK " * 100,), "with its --env"),
        (("ATTACK", "--env", "quake"), "Unknown environment"),
        (("caf\udce9", "--env", "alfworld"), "not UTF-8"),
        (("ATTACK", "--env", "alfworld", "--all"), "--all lists"),
        (("--run", "missing"), "not a run folder"),
        (("--run", ".", "--cut-off"), "takes only"),
    ],
)
def test_bad_input_names_the_fix(arguments, message, parse):
    with pytest.raises(InputError, match=message):
        parse(*arguments)
