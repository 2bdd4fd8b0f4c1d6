import json
import re
from collections import Counter

import pytest
from hypothesis import given, strategies as st

from agent_eval.agents.core import Reply
from agent_eval.agents.parsing.parser import parse_lenient, parse_strict
from agent_eval.envs.actions.phrases import normalise
from agent_eval.envs.alfworld.actions import ACTIONS as ALFWORLD
from agent_eval.envs.doom.actions import ACTIONS as DOOM, BUTTONS, LABELS

COMMANDS = ("go to bed 1", "go to cabinet 1", "go to desk 1", "help", "inventory", "look", "move mug 1 to desk 1")


def doom(text, parse=parse_lenient, **reply):
    return parse(Reply(text, **reply), DOOM, LABELS).action


def alfworld(text, parse=parse_lenient, admissible=COMMANDS, **reply):
    return parse(Reply(text, **reply), ALFWORLD, admissible).action


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        (" TURN_LEFT.", "TURN_LEFT"),
        ("attack + move_forward", "MOVE_FORWARD + ATTACK"),
        ("Move forward and attack", "MOVE_FORWARD + ATTACK"),
        ("ATTACK, MOVE_FORWARD", "MOVE_FORWARD + ATTACK"),
        ('["MOVE_FORWARD", "ATTACK"]', "MOVE_FORWARD + ATTACK"),
        ('[\n  "MOVE_FORWARD",\n  "ATTACK"\n]', "MOVE_FORWARD + ATTACK"),
        ("**Action:** MOVE\\_LEFT", "MOVE_LEFT"),
        ("**Action:**\n\n`MOVE_LEFT`\n\nThen ATTACK.", "MOVE_LEFT"),
        ("I would choose MOVE_LEFT here.", "MOVE_LEFT"),
        ('{"action": "TURN_RIGHT + ATTACK"}', "TURN_RIGHT + ATTACK"),
        ('```json\n{"why": "TURN_LEFT fails", "action": "TURN_RIGHT + ATTACK"}\n```', "TURN_RIGHT + ATTACK"),
        ('{"action": [\n"ATTACK",\n"TURN_RIGHT"\n]}', "TURN_RIGHT + ATTACK"),
        ('{"action": 1}', "ATTACK"),
        ('{"action": null, "why": "ATTACK"}', None),
        ("<action>25</action>", "TURN_LEFT + MOVE_FORWARD + ATTACK"),
        ("25", "TURN_LEFT + MOVE_FORWARD + ATTACK"),
        ("<action>0</action>", "NOOP"),
        ("<action>\nMOVE_FORWARD\nATTACK\n</action>", "MOVE_FORWARD + ATTACK"),
        ("I could TURN_LEFT, but the enemy is ahead.\nAction: ATTACK", "ATTACK"),
        ("Action: ATTACK\nObservation: dead.\nAction: MOVE_FORWARD", "ATTACK"),
        ("Action: <action>ATTACK</action>", "ATTACK"),
        ("I will use <action> tags. <action>ATTACK</action>", "ATTACK"),
        ('<tool_call>{"name": "press", "arguments": {"buttons": "ATTACK"}}</tool_call>', "ATTACK"),
        ("Do not ATTACK. MOVE_FORWARD.", "MOVE_FORWARD"),
        ("MOVE_FORWARD. Don't ATTACK or TURN_LEFT.", "MOVE_FORWARD"),
        ("Don't attack, move forward.", "MOVE_FORWARD"),
        ("I will TURN_LEFT instead of ATTACK.", "TURN_LEFT"),
        ("ATTACK is not useful, so MOVE_FORWARD.", "MOVE_FORWARD"),
        ("I could TURN_LEFT. I will ATTACK. That is all.", "ATTACK"),
        ("MOVE_LEFT. The enemies may attack.", "MOVE_LEFT"),
        ("<think>ATTACK?</think>TURN_LEFT", "TURN_LEFT"),
        ("<action>ATTACK</action>?</think>TURN_LEFT", "TURN_LEFT"),
        ("<think>I should ATTACK", None),
        ("ATTACK. <think>or not", None),
        ("TURN_LEFT + TURN_RIGHT", None),
        ("TURN_LEFT or ATTACK", None),
        ("ATTACK. Or TURN_LEFT and TURN_RIGHT.", None),
        ("JUMP + ATTACK", None),
        ("MOVE_FORWARD +", None),
        ("<action>JUMP</action> or else ATTACK", None),
        ("54", None),
        ("-1", None),
        ("2.5", None),
        ("I see 2 enemies.", None),
        ("The attacker is near.", None),
        ("", None),
        (f"The available actions are: {', '.join(BUTTONS[:-1])}, and ATTACK.", None),
        ("\n".join(BUTTONS), None),
        ("\n".join(f"- {button}" for button in BUTTONS), None),
        ("\n".join(f"{n}. **{button}**: does it." for n, button in enumerate(BUTTONS, 1)), None),
        ("\n".join(f"{button}: does it" for button in BUTTONS), None),
    ],
)
def test_doom_replies(reply, action):
    assert doom(reply) == action


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("<think>go to bed 1?</think><action> go to desk 1 </action>", "go to desk 1"),
        ("Action: Go to Desk 1.", "go to desk 1"),
        ("Thought: it is there. Action: go to desk 1", "go to desk 1"),
        ("> go to desk 1", "go to desk 1"),
        ("> think: or the bed\n> go to desk 1\nYou arrive.\n> go to bed 1", "go to desk 1"),
        ("'go to desk 1'", "go to desk 1"),
        ("<action>\naction_choice: 'go to desk 1'\naction_parameters: {}\n</action>", "go to desk 1"),
        ("<action>go to desk 1", "go to desk 1"),
        ("<action>go to desk 1</action><action>look</action>", "go to desk 1"),
        ("put mug 1 in/on desk 1", "move mug 1 to desk 1"),
        ("<action>put mug 1 in desk 1</action>", "move mug 1 to desk 1"),
        ("I will put mug 1 on desk 1 now.", "move mug 1 to desk 1"),
        ("<action>put mug 2 on desk 1</action>", "put mug 2 on desk 1"),
        ("<action>go to cabinet 12</action>", "go to cabinet 12"),
        ("<action>go to the desk</action>", "go to the desk"),
        ("I could go to desk 1. No, go to cabinet 12.", "go to cabinet 12"),
        ("I will not go to bed 1 but go to desk 1.", "go to desk 1"),
        ("Let me go to desk 1 and look for it.", "go to desk 1"),
        ("I choose 'look'.", "look"),
        ("I should look at my inventory for help.", None),
        ("Either go to bed 1 or go to desk 1.", None),
        ("\n".join(COMMANDS), None),
        ("<action></action> go to desk 1", None),
        ("<think><action>go to desk 1</action>", None),
    ],
)
def test_alfworld_replies(reply, action):
    assert alfworld(reply) == action


def test_move_becomes_put_in_an_old_game():
    assert alfworld("move mug 1 to desk 1", admissible=["put mug 1 in/on desk 1"]) == "put mug 1 in/on desk 1"


def test_an_answer_that_the_token_limit_cut_short_is_not_guessed():
    assert alfworld("<action>go to cabinet 1", finish_reason="length") is None
    assert alfworld("Action: go to cabinet 1", finish_reason="length") is None
    assert alfworld("Action: go to cabinet 1\nObs", finish_reason="length") == "go to cabinet 1"
    assert alfworld("<action>action_choice: look</action> and", finish_reason="length") == "look"
    assert doom("Action: ATTACK. The enemy is", finish_reason="length") == "ATTACK"
    assert alfworld("<action>go to cabinet 1</action> and", finish_reason="length") == "go to cabinet 1"


def test_the_servers_reasoning_is_ignored_and_its_tool_call_is_read():
    assert doom("", reasoning="<action>ATTACK</action>") is None
    call = json.dumps({"name": "act", "arguments": '{"action": "TURN_LEFT"}'})
    assert doom("I could ATTACK.", tool_calls=(call,)) == "TURN_LEFT"


@pytest.mark.parametrize(
    ("read", "reply", "action"),
    [
        (alfworld, "<think><action>look</action></think><action>help</action>", "look"),
        (alfworld, "<action> Go to Desk 1. </action>", "Go to Desk 1."),
        (alfworld, "<action>put mug 1 in desk 1</action>", "put mug 1 in desk 1"),
        (alfworld, " go to desk 1\n", "go to desk 1"),
        (alfworld, "<action>go to desk 1", None),
        (alfworld, "Action: go to desk 1", None),
        (doom, "<action>ATTACK</action>", "ATTACK"),
        (doom, "<action>attack</action>", None),
        (doom, "ATTACK.", None),
    ],
)
def test_strict_replies(read, reply, action):
    assert read(reply, parse_strict) == action


@pytest.mark.parametrize("label", LABELS)
def test_every_label_round_trips(label):
    assert doom(label, parse_strict) == doom(f"<action>{label}</action>", parse_strict) == label
    assert doom(label) == doom(str(LABELS.index(label))) == doom(f"So I choose {label}.") == label


@given(
    st.sampled_from(LABELS).flatmap(lambda label: st.tuples(st.just(label), st.permutations(label.split(" + ")))),
    st.sampled_from(["+", " + ", ", ", " and "]),
    st.sampled_from([str.lower, str.title, lambda name: name.replace("_", " "), lambda name: f"`{name}`"]),
    st.sampled_from(["{}", "<action>{}</action>", "Action: {}", '{{"action": "{}"}}', "<think>NOOP</think>{}."]),
)
def test_order_spelling_and_wrapping_do_not_matter(drawn, joiner, spell, wrapper):
    label, buttons = drawn
    assert doom(wrapper.format(joiner.join(map(spell, buttons)))) == label


PIECES = ["<action>", "</action>", "<think>", "</think>", "Action:", '"action":', "<tool_call>", "not ", "ATTACK", "+"]
NOISE = st.lists(st.sampled_from([*PIECES, "go to desk 1", "\n", *'[]{}"> .']) | st.text(max_size=5)).map("".join)


@given(NOISE, st.sampled_from([parse_lenient, parse_strict]))
def test_any_text_is_safe(text, parse):
    assert doom(text, parse, tool_calls=(text,)) in (None, *LABELS)
    command = alfworld(text, parse)
    assert command is None or command in COMMANDS or (command and command.split()[-1] in normalise(text))


def test_real_replies(reference):
    outcomes = Counter()
    for line in (reference / "data/alfworld-replies.jsonl").read_text().splitlines():
        row = json.loads(line)
        action = alfworld(row["reply"], admissible=row["admissible"])
        tag = re.search(r"<action>\s*(?:action_choice: )?'?([^'\n<]*)", row["reply"])
        assert action == (tag[1].strip() if tag else None)
        outcomes[action and action in row["admissible"]] += 1
    assert outcomes == {True: 789, False: 8, None: 5}
