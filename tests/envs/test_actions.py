"""Action spaces other than the built-in ones, whose replies are in tests/agents."""

import json

import pytest

from agent_eval.agents.core import Reply
from agent_eval.agents.parsing.parser import parse_lenient
from agent_eval.envs import Buttons, Commands, World
from agent_eval.envs.alfworld.actions import ACTIONS as ALFWORLD
from agent_eval.envs.doom.actions import ACTIONS as DOOM
from agent_eval.envs.errors import InputError
from agent_eval.envs.registry import build_world
from agent_eval.envs.settings import WorldSettings

PAD = Buttons(("LEFT", "RIGHT"), "JUMP", "A", aliases={"HOP": "JUMP"}, others=["ghost"])
CAVE = Commands("look", "pick up {}", "give {} to {}")
OFFERED = ("look", "pick up lamp", "give coin to troll")


def test_ids_count_up_with_the_last_button_fastest():
    assert Buttons(("L", "R"), "JUMP").labels == ("NOOP", "JUMP", "L", "L + JUMP", "R", "R + JUMP")
    assert Buttons(("UP", "DOWN"), noop=None).labels == ("UP", "DOWN")


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("hop and left", "LEFT + JUMP"),
        ("<action>6</action>", "LEFT + JUMP"),
        ("<action>12</action>", None),
        ("<action>LEFT + RIGHT</action>", None),
        ("<action>MOVE_FORWARD</action>", None),
        ("Action: no-op", "NOOP"),
        ("I will go RIGHT. The ghosts may jump.", "RIGHT"),
        ("JUMP is best here. There is a pit on the left.", "JUMP"),
        ("A wall is ahead.", None),
        ("I will press A to fire.", "A"),
        ("a", "A"),
    ],
)
def test_other_buttons_are_read(reply, action):
    assert parse_lenient(Reply(reply), PAD, PAD.labels).action == action


@pytest.mark.parametrize(
    ("space", "reply", "action"),
    [
        (CAVE, "Action: Pick up  LAMP", "pick up lamp"),
        (CAVE, "I could pick up lamp. I will pick up sword.", "pick up sword"),
        (CAVE, '[give("coin", "troll")]', "give coin to troll"),
        (CAVE, '[pickup("lamp")]', "pick up lamp"),
        (CAVE, '[step("look")]', "look"),
        (Commands(), "I will pick up lamp. Maybe I open drawer 2.", "pick up lamp"),
        (Commands(), "go to desk 1", None),
        (Commands(), "<action>move coin to troll</action>", "move coin to troll"),
        (Commands(), '[step("guess 8")]', "guess 8"),
    ],
)
def test_a_text_world_has_its_own_verbs_and_no_others(space, reply, action):
    assert parse_lenient(Reply(reply), space, (*OFFERED, "put coin in troll")).action == action


@pytest.mark.parametrize(
    ("space", "choices"),
    [(DOOM, DOOM.labels), (PAD, PAD.labels), (ALFWORLD, ("look", "go to desk 1")), (Commands(), ('say "hi"', "7"))],
)
def test_a_call_of_the_tool_is_read_as_its_choice(space, choices):
    function = space.tool_schema(choices)["function"]
    ((parameter, schema),) = function["parameters"]["properties"].items()
    assert schema["enum"] == list(choices)
    for choice in choices:
        call = json.dumps({"name": function["name"], "arguments": json.dumps({parameter: choice})})
        assert parse_lenient(Reply("", tool_calls=(call,)), space, choices) == (choice, "tool_call")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Buttons("A+B"), "letters and digits"),
        (lambda: Buttons("GO_UP", "go up"), "differ in more"),
        (lambda: Buttons("UP", aliases={"HOP": "JUMP"}), "stands for JUMP"),
        (lambda: Buttons(*(f"B{number}" for number in range(60))), "4096 combinations"),
        (lambda: Commands("{} off"), "should be like"),
    ],
)
def test_a_bad_declaration_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("name", ["actions", "metrics"])
def test_a_world_that_uses_a_declaration_for_something_else_is_refused(name):
    members = {name: ["its", "own"], "tasks": None, "make_env": None}
    with pytest.raises(InputError, match=f"should have {name}"):
        build_world(type("Scenario", (World,), members), WorldSettings(env="scenario"), "It")
