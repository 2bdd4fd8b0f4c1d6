"""The two parsers. Each gives an action or `None`, and the rule that decided."""

from collections.abc import Sequence
from typing import NamedTuple

from ...envs.core import ActionKind
from ..core import Reply
from .buttons import Buttons
from .commands import Commands
from .marks import Mark, first_mark, tool_call_content
from .prose import named_actions
from .reasoning import split_reasoning

PARSER_VERSIONS = {"lenient": 2, "strict": 1}
"""Raised whenever a parser reads any reply differently. A run records the one that it was played with."""


class Parsed(NamedTuple):
    action: str | None
    by: str


def parse_lenient(reply: Reply, kind: ActionKind, admissible: Sequence[str]) -> Parsed:
    vocabulary = Buttons() if kind == "buttons" else Commands(admissible)
    split = split_reasoning(reply.text)
    answer, unfinished = split.answer, split.unfinished
    mark = first_mark(answer)
    if mark is None and reply.tool_calls:
        mark = Mark(0, "tool_call", tool_call_content(reply.tool_calls[0]) or "")
    if mark:
        if reply.cut_off and not mark.closed:  # "go to cabinet 1" may be the start of "go to cabinet 12".
            return Parsed(None, "unfinished")
        action = vocabulary.marked(mark.content)
        return Parsed(action, mark.kind if action else "unreadable")
    if unfinished or (reply.cut_off and not answer.strip()):
        return Parsed(None, "unfinished")
    if action := vocabulary.whole(answer):
        return Parsed(action, "whole")
    named = named_actions(answer, vocabulary)
    if not named:
        return Parsed(None, "absent")
    action = named[-1].pop()
    return Parsed(action, "prose") if action and not named[-1] else Parsed(None, "ambiguous")


def parse_strict(reply: Reply, kind: ActionKind, admissible: Sequence[str]) -> Parsed:
    content, closed, _ = reply.text.partition("<action>")[2].partition("</action>")
    if closed:
        action = content.strip()
        playable = action in admissible or (kind == "commands" and action)
        return Parsed(action, "tag") if playable else Parsed(None, "unreadable")
    whole = reply.text.strip()
    return Parsed(whole, "whole") if whole in admissible else Parsed(None, "absent")
