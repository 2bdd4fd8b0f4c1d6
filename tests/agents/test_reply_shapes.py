"""Replies in the shapes that current model families write. The replies and their labels are model-written."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from agent_eval.agents.core import Reply
from agent_eval.agents.parsing.calls import ANSWER_KEYS, SYNTAXES
from agent_eval.agents.parsing.marks import TAGS
from agent_eval.agents.parsing.parser import parse_lenient
from agent_eval.agents.parsing.reasoning import BLOCKS, ENDS_OF_TURN
from agent_eval.envs.alfworld.actions import ACTIONS as ALFWORLD
from agent_eval.envs.doom.actions import ACTIONS as DOOM, LABELS

COMMANDS = (
    *("go to shelf 1", "go to shelf 12", "go to desk 1", "go to drawer 2", "go to fridge 1", "open drawer 2"),
    *("take pen 1 from desk 1", "move pen 1 to shelf 1", "use desklamp 1", "examine desk 1", "inventory", "look"),
)
WORLDS = {"doom": (DOOM, LABELS), "alfworld": (ALFWORLD, COMMANDS)}
CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()]

# A call of NAME whose argument KEY is VALUE, as each family's chat template writes it.
CALLS = {
    "GLM": "<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>",
    "Qwen3-Coder, Qwen3.5, Llama 3.1": "<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>",
    "Llama 3.1 with JSON": '<function=NAME>{"KEY": "VALUE"}</function>',
    "DeepSeek V3.2 and V4, MiniMax": '<|DSML|function_calls>\n<|DSML|invoke name="NAME">\n'
    '<|DSML|parameter name="KEY" string="true">VALUE</|DSML|parameter>\n</|DSML|invoke>'.replace("|", "\uff5c"),
    "DeepSeek R1 and V3": '<|tool▁calls▁begin|><|tool▁call▁begin|>function<|tool▁sep|>NAME\n```json\n{"KEY": "VALUE"}\n'
    "```<|tool▁call▁end|>".replace("|", "\uff5c"),
    "DeepSeek V3.1": '<|tool▁call▁begin|>NAME<|tool▁sep|>{"KEY": "VALUE"}<|tool▁call▁end|>'.replace("|", "\uff5c"),
    "Mistral": '[TOOL_CALLS]NAME[CALL_ID]a1b2c3d4e[ARGS]{"KEY": "VALUE"}',
    "Mistral Nemo": '[TOOL_CALLS][{"name": "NAME", "arguments": {"KEY": "VALUE"}, "id": "a1b2c3d4e"}]',
    "Gemma 4": '<|tool_call>call:NAME{KEY:<|"|>VALUE<|"|>}<tool_call|>',
    "Kimi K2": '<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>{"KEY": "VALUE"}<|tool_call_end|>',
    "Kimi K3": '<|open|>call tool="NAME" index="1"<|sep|><|open|>argument key="KEY" type="string"<|sep|>VALUE'
    "<|close|>argument<|sep|><|close|>call<|sep|>",
    "gpt-oss": '<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{"KEY": "VALUE"}<|call|>',
    "gpt-oss without tokens": 'assistantcommentary to=functions.NAME json{"KEY": "VALUE"}',
    "Llama 3.2 and 4, Gemma 3": '[NAME(KEY="VALUE")]',
    "Gemma 3": "```tool_code\nNAME('VALUE')\n```",
    "Llama 3": '<|python_tag|>{"name": "NAME", "parameters": {"KEY": "VALUE"}}',
    "Qwen3": '<tool_call>\n{"name": "NAME", "arguments": {"KEY": "VALUE"}}\n</tool_call>',
    "OpenAI": '{"type": "function", "function": {"name": "NAME", "arguments": "{\\"KEY\\": \\"VALUE\\"}"}}',
    "LangChain, OpenManus": "Action: NAME\nAction Input: VALUE\n",
}


def read(world, text, **reply):
    return parse_lenient(Reply(text, **reply), *WORLDS[world]).action


def call(form, name, key, value):
    return form.replace("VALUE", value).replace("NAME", name).replace("KEY", key)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_reported_shapes(case):
    assert read(case["world"], case["reply"], finish_reason=case.get("finish_reason")) == case["expected"]


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("MOVE_LEFT. This dodges the incoming attack.", "MOVE_LEFT"),
        ("MOVE_LEFT - so I can attack next", "MOVE_LEFT"),
        ("Move forward and attack\n\nLater I will turn left.", "MOVE_FORWARD + ATTACK"),
        ("```\nTURN_LEFT\n```\nThen I can ATTACK.", "TURN_LEFT"),
        ("ATTACK\nATTACK\nATTACK\nATTACK", "ATTACK"),
        ("MOVE_FORWARD\n+ ATTACK", "MOVE_FORWARD + ATTACK"),
        ("ATTACK. No, wait. TURN_LEFT.", "TURN_LEFT"),
        ("ATTACK? I will TURN_LEFT.", "TURN_LEFT"),
        ("ATTACK - wastes ammunition\nSo I choose TURN_LEFT.", "TURN_LEFT"),
        ("TURN_LEFT (face the guard)\nThen ATTACK.", "TURN_LEFT"),
        ("- ATTACK\n- TURN_LEFT", None),
        ("1. The way is clear.\n2. So I press MOVE_FORWARD.", "MOVE_FORWARD"),
        ("2. The way is clear.", None),
        ("Action: 2. TURN_LEFT", "TURN_LEFT"),
        ("Action: 6 (the way is clear)", "MOVE_FORWARD"),
        ("Action: TURN_LEFT to attack him", "TURN_LEFT"),
        ("Action: TURN_LEFT (then ATTACK)", "TURN_LEFT"),
        ("Action: TURN_LEFT (or ATTACK)", None),
        ("Action: TURN_LEFT; ATTACK", None),
        ("### Action\nTURN_LEFT\n### Why\nTo ATTACK later.", "TURN_LEFT"),
        ("Next action: move forward once he is dead.\nAction: ATTACK", "ATTACK"),
        ("Final answer: TURN_LEFT\nThen I can ATTACK.", "TURN_LEFT"),
        ("Answer: I will press TURN_LEFT.", "TURN_LEFT"),
        ("$\\boxed{\\text{MOVE\\_LEFT}}$ and later ATTACK", "MOVE_LEFT"),
        ("\\boxed{\\texttt{TURN\\_LEFT} + \\texttt{ATTACK}}", "TURN_LEFT + ATTACK"),
        ("<answer>To attack, <|begin_of_box|>TURN_LEFT<|end_of_box|></answer>", "TURN_LEFT"),
        ("<action>ATTACK<action>", "ATTACK"),
        ("{'reason': 'no attack', 'action': 'TURN_LEFT',}", "TURN_LEFT"),
        ("{action: TURN_LEFT, why: attack later}", "TURN_LEFT"),
        ('{"previous": {"action": "ATTACK"}, "next_action": "TURN_LEFT"}', "TURN_LEFT"),
        ('{"previous_action": "ATTACK", "thought": "Then attack"}', None),
        ('{"action": "turn", "direction": "left"}', "TURN_LEFT"),
        ('{"action": "ATTACK", "target": "the guard"}', "ATTACK"),
        ('{"name": "move_forward", "arguments": {"steps": 1}}', "MOVE_FORWARD"),
        ('{"name": "press", "arguments": {"keys": ["ATTACK", "TURN_LEFT"]}}', "TURN_LEFT + ATTACK"),
        ("<tool_call>attack</tool_call>", "ATTACK"),
        ("動作。TURN_LEFT、ATTACK。", "TURN_LEFT + ATTACK"),
        ("MOVE\u202fFORWARD\u200b", "MOVE_FORWARD"),
        ("I will MOVE_LEFT. That evades the next attack.", "MOVE_LEFT"),
        ("I will MOVE_LEFT. The soldiers are about to ATTACK.", "MOVE_LEFT"),
        ("Two zombies move forward and attack.", None),
        ("I see a guard who wants to attack me.", None),
        ("The corridor turns left, and the walls move forward.", None),
        ("An enemy's attack hit me.", None),
        ("I could turn left. The hallway makes it hard to attack.", None),
        ("There is an enemy ahead, so I should attack.", "ATTACK"),
        ("The best action is to move forward.", "MOVE_FORWARD"),
        ("The player should turn left.", "TURN_LEFT"),
        ("The best way to kill the enemy is to attack.", "ATTACK"),
        ("I aim at the guard and attack.", "ATTACK"),
        ("Let's move forward.", "MOVE_FORWARD"),
        ("I'll attack the guard.", "ATTACK"),
        ("I am going to attack.", "ATTACK"),
        ("A guard is ahead. Attack the guard!", "ATTACK"),
        ("Attack damage is low.", None),
        ("Health is low after the last ATTACK.", None),
        ("The guard on the left will ATTACK.", None),
        ("This is a game where you move forward and attack.", None),
        ("# TURN_LEFT\nthen ATTACK", "TURN_LEFT"),
        ("Assistant: TURN_LEFT\nThen ATTACK.", "TURN_LEFT"),
        ("TURN_LEFT\nNext move: ATTACK", "TURN_LEFT"),
        ("MOVE_LEFT; MOVE_RIGHT; TURN_LEFT; ATTACK", None),
        ("Answer:\nMOVE_LEFT\nMOVE_RIGHT\nTURN_LEFT\nATTACK", None),
        ('{"move": "MOVE_FORWARD", "turn": "TURN_LEFT"}', None),
        ('{"move": "MOVE_FORWARD", "turn": "none", "attack": false}', "MOVE_FORWARD"),
    ],
)
def test_doom(reply, action):
    assert read("doom", reply) == action


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Thought: I should go to desk 1.", None),
        ("Thought: I should go to desk 1.\nObservation: go to shelf 1", None),
        ("analysisWe could go to fridge 1.", None),
        ("go to desk 1\ntake pen 1 from desk 1", "go to desk 1"),
        ("go to desk 1\ntake mug 1 from desk 1\ngo to shelf 1\nmove mug 1 to shelf 1", "go to desk 1"),
        ("go to desk 1. Then I will take pen 1 from desk 1.", "go to desk 1"),
        ("go to cabinet 3\nYou arrive.\n> take pen 1 from desk 1", "go to cabinet 3"),
        ("I will go to desk 1.\nObservation: A pen.\nI will take pen 1 from desk 1.", "go to desk 1"),
        ("I already tried go to desk 1.", None),
        ("Use <action>...</action> or <action> and </action>.\n<action>look</action>", "look"),
        ("The form is <action>your action here</action>.\nAction: look", "look"),
        ("I use <action> tags.\nAction: look", "look"),
        ("Action:\n<action>look</action>", "look"),
        ("Action:\n```text\nlook\n```", "look"),
        ("<action>\n```\nlook\n```\n</action>", "look"),
        ('<action>{"action": null}</action>', None),
        ('Action: help\n{"action": "look"}', "look"),
        ('{"action": "help"} <action>look</action>', "look"),
        ("Action: look<|eot_id|><|start_header_id|>user<|end_header_id|><action>inventory</action>", "look"),
        ("<|START_RESPONSE|>Action: look<|END_RESPONSE|>", "look"),
        ("Action: 1. go to desk 1", "go to desk 1"),
        ("Action: [go to desk 1]", "go to desk 1"),
        ("Action: `go to desk 1` - pens lie there", "go to desk 1"),
        ("Action: go to desk 1 # pens", "go to desk 1"),
        ("Action: go to desk 1, where pens lie", "go to desk 1"),
        ("Action: go to desk 1 to find a pen", "go to desk 1"),
        ("Action: go to desk 1 because pens lie there", "go to desk 1"),
        ("Action: go to shelf 13 (the last)", "go to shelf 13"),
        ("Action: go to desk 1 or go to shelf 1", "go to desk 1 or go to shelf 1"),
        ("Action: go to desk 1, go to shelf 1", "go to desk 1, go to shelf 1"),
        ("Action: look for pen 1", "look for pen 1"),
        ("Action: examine desk 1 with desklamp 1", "examine desk 1 with desklamp 1"),
        ("动作\uff1a【go to desk 1】\uff08笔在那里\uff09", "go to desk 1"),
        ('{"actions": ["go to desk 1", "look"]}', "go to desk 1"),
        ('{"action": "take", "object": "pen 1", "from": "desk 1"}', "take pen 1 from desk 1"),
        ('{"action": "go to desk 1", "target": "desk 1"}', "go to desk 1"),
        ('{"action": "step", "action_input": "look"}', "look"),
        ('{"action": {"name": "goto", "args": ["desk 1"]}}', "go to desk 1"),
        ('{"thought": "He said "look" to me", "action": "inventory"}', "inventory"),
        ('{"name": "put", "arguments": {"object": "pen 1", "place": "shelf 1"}}', "move pen 1 to shelf 1"),
        ('{"name": "examine", "arguments": {"target": "inventory"}}', "examine inventory"),
        ('{"name": "step", "arguments": {"reason": "look", "text": "go to desk 1"}}', "go to desk 1"),
        ("Action: look\nAction Input: None", "look"),
        ("Action: take_action\nAction Input: open drawer 2", "open drawer 2"),
        ('Action: step("open drawer 2")', "open drawer 2"),
        ("put pen 1 onto shelf 1", "move pen 1 to shelf 1"),
        ("I will put pen 1 in or on shelf 1.", "move pen 1 to shelf 1"),
        ("Action: place pen 1 on shelf 1", "place pen 1 on shelf 1"),
        ("Action: put pen 1 inside shelf 1", "move pen 1 to shelf 1"),
        ("analysis We could go to fridge 1.", None),
        ("thought\nMaybe <action>look</action>. No.<action>inventory</action>", None),
        ("thought\n<action>look</action>", "look"),
        ("Action: think: I should go to desk 1.", None),
        ("Agent: think: I should go to desk 1.", None),
        ("`think: I should go to desk 1.`", None),
        ("look</action>", "look"),
        ("think[I should go to desk 1]", None),
        ("Act 1: go to desk 1\nObs 1: A pen.\nAct 2: take pen 1 from desk 1", "go to desk 1"),
        ("Action: look, to see where I am", "look"),
        ("Action: look, inventory", "look, inventory"),
        ("Action: **go to shelf 1** pens are there", "go to shelf 1"),
        ("Action: go to shelf 1 | Reason: pens", "go to shelf 1"),
        ("Action: go to shelf 1 [pens]", "go to shelf 1"),
        ("Action: go to shelf 1 | go to desk 1", "go to shelf 1 | go to desk 1"),
        ("Action: go to shelf 1,2", "go to shelf 1,2"),
        ("Action: `examine desk 1` with desklamp 1", "examine desk 1` with desklamp 1"),
        ('Action: step\nAction Input:\n```json\n{"action": "look"}\n```', "look"),
        ('{"name": "take", "arguments": {"from": "desk 1", "object": "pen 1"}}', "take pen 1 from desk 1"),
        ('{"action": "take pen 1", "from": "desk 1"}', "take pen 1 from desk 1"),
        ('{"verb": "open", "container": "drawer 2"}', "open drawer 2"),
    ],
)
def test_alfworld(reply, action):
    assert read("alfworld", reply) == action


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("go to shelf 1", None),
        ("> go to shelf 1", None),
        ("\\boxed{go to shelf 1", None),
        ('{"action": "go to shelf 1', None),
        ("Action: step\nAction Input: go to shelf 1", None),
        ("<function=step><parameter=action>go to shelf 1", None),
        ("Next action: look at it.\n<action>", None),
        ("go to shelf 1\nYou arrive at", "go to shelf 1"),
        ("go to shelf 1. There I", "go to shelf 1"),
        ("Action: go to shelf 1 (pens are", "go to shelf 1"),
        ("<action>go to shelf 1</act", "go to shelf 1"),
        ("<action>go to shelf 1</action><think>Then", "go to shelf 1"),
        ('{"action": "go to shelf 1", "why": "I could look', "go to shelf 1"),
    ],
)
def test_an_answer_counts_only_if_it_was_complete_before_the_cut(reply, action):
    assert read("alfworld", reply, finish_reason="length") == action


def test_the_commands_of_another_world_keep_their_own_punctuation():
    for command in ("click[buy now]", "say Hello. Bye!", "open door (red)", "打开\uff0c门", "f('x')"):
        assert parse_lenient(Reply(f"<action>{command}</action>"), ALFWORLD, ("say Hello", command)).action == command


def test_every_syntax_has_an_example():
    assert SYNTAXES.keys() <= CALLS.keys()


@pytest.mark.parametrize("form", CALLS.values(), ids=CALLS)
def test_a_tool_is_named_after_the_action_or_takes_it(form):
    assert read("alfworld", "I could look.\n" + call(form, "open", "target", "drawer 2")) == "open drawer 2"
    assert read("alfworld", call(form, "take_action", "text", "inventory")) == "inventory"
    assert read("doom", call(form, "turn", "direction", "left")) == "TURN_LEFT"


FORMS = [
    *(f"{opening}VALUE{closing}" for opening, closing in TAGS.items()),
    *(f'{{"{key}": "VALUE"}}' for key in ANSWER_KEYS),
    *(call(form, "step", "action", "VALUE") for form in CALLS.values()),
    *("\\boxed{VALUE}", "Action: VALUE", "**Next action:** VALUE", "Answer: VALUE", "> VALUE", "VALUE"),
]
FULL_WIDTH = {code: code + 0xFEE0 for code in (*range(ord("0"), ord("9") + 1), *range(ord("A"), ord("Z") + 1), 43)}


@pytest.mark.parametrize("form", FORMS)
def test_every_action_survives_every_marker(form):
    for world, (_, actions) in WORLDS.items():
        for number, action in enumerate(actions):
            end = ENDS_OF_TURN[number % len(ENDS_OF_TURN)]
            assert read(world, form.replace("VALUE", action)) == action
            assert read(world, form.replace("VALUE", action.translate(FULL_WIDTH)) + end) == action


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from(list(WORLDS)), st.sampled_from(list(BLOCKS.items())), st.sampled_from(FORMS))
def test_reasoning_that_names_other_actions_changes_nothing(data, world, block, form):
    actions = st.sampled_from(WORLDS[world][1])
    drafts = [form for form in (*FORMS, "I will VALUE.") if "assistant" not in form]
    draft = st.builds(lambda form, other: form.replace("VALUE", other), st.sampled_from(drafts), actions)
    action, thought = data.draw(actions), "\n".join(data.draw(st.lists(draft, min_size=1, max_size=3)))
    answer, (opening, closing) = form.replace("VALUE", action), block
    assert read(world, f"{opening}\n{thought}{closing}{answer}") == action
    assert read(world, f"{thought}{closing}\n\n{answer}") == action
    assert read(world, answer, reasoning=thought) == action
    assert read(world, f"think: I will {data.draw(actions)}.\n{answer}") == action
    assert read(world, f"{opening}\n{thought}") is None
