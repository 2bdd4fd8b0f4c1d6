import pytest
from hypothesis import given, strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from agent_eval.agents import Reply
from agent_eval.agents.parsing.parser import parse
from agent_eval.agents.parsing.published import bleu
from agent_eval.envs.alfworld.actions import ACTIONS as COMMANDS
from agent_eval.envs.doom.actions import ACTIONS as BUTTONS

ADMISSIBLE = ["go to desk 1", "go to desk 2", "look", "put cd 1 in/on desk 1"]
SENTENCES = st.lists(st.sampled_from(["go", "to", "put", "cd", "desk", "in/on", "1", "2"]), max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("parser", "text", "action", "by"),
    [
        ("tcod", "<action> Look ", "Look", "tag"),
        ("tcod", "<action>a<action>b</action>", "a", "tag"),
        ("tcod", "look", None, "absent"),
        ("gigpo", "<ACTION> Look </action><action>b</action>", "look", "tag"),
        ("gigpo", "X" * 40 + "<action>look", "x" * 18 + "<action>look", "tail"),
        ("gigpo", "</action><action>look</action>", None, "absent"),
        ("react", " think: so\n", "think: so", "thought"),
        ("react", " Look. ", "Look.", "whole"),
        ("agentbench", "THOUGHT: a\n ACTION: Look\nACTION: b", "look", "line"),
        ("agentbench", "ACTION: put cd 1 on desk 1", "put cd 1 in/on desk 1", "nearest"),
        ("agentbench", "ACTION: go to desk 3", "go to desk 1", "nearest"),
        ("agentbench", "ACTION: fly", "fly", "line"),
        ("agentbench", "Action: look", None, "absent"),
    ],
)
def test_a_reply_is_read_as_the_papers_code_reads_it(parser, text, action, by):
    assert parse(parser, Reply(text), COMMANDS, ADMISSIBLE) == (action, by)


def test_in_a_world_of_buttons_any_other_text_is_no_action():
    buttons = BUTTONS
    assert [parse("react", Reply(text), buttons, buttons.labels).action for text in ("ATTACK", "hm")] == [
        "ATTACK",
        None,
    ]


@given(SENTENCES.filter(bool), SENTENCES)
def test_bleu_equals_nltks(reference, candidate):
    theirs = sentence_bleu([reference.split()], candidate.split(), smoothing_function=SmoothingFunction().method4)
    assert bleu(reference, candidate) == theirs
