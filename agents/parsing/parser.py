"""The parsers. Each gives an action or `None`, and the rule that decided."""

from collections.abc import Sequence
from typing import NamedTuple

from ...envs.actions import ActionSpace
from ...envs.actions.phrases import normalise
from ...envs.actions.prose import named_actions
from ..core import MALFORMED, Reply
from .bare import bare_action
from .marks import called_mark, find_mark, without_markup
from .published import PUBLISHED
from .reasoning import split_reasoning

PARSER_VERSIONS = {"lenient": 3, "strict": 1, **dict.fromkeys(PUBLISHED, 1)}
"""Raised whenever a parser reads any reply differently. A run records the one that it was played with."""


class Parsed(NamedTuple):
    action: str | None
    by: str


class Reading(NamedTuple):
    action: str | None
    by: str
    words: str = ""
    """The part of the reply that the world was given to read."""


def read_reply(reply: Reply, actions: ActionSpace, admissible: Sequence[str]) -> Reading:
    """The lenient rules, in their order."""
    reader = actions.reader(admissible)
    split = split_reasoning(normalise(reply.text))

    if reply.finish_reason == MALFORMED:
        return Reading(None, "unreadable")
    if reply.tool_calls:
        mark = called_mark(reply.tool_calls[0], admissible)
    else:
        mark = find_mark(split.answer, admissible, reply.cut_off)
    if mark and reply.cut_off and not mark.closed:  # "go to cabinet 1" may be the start of "go to cabinet 12".
        return Reading(None, "unfinished", mark.content)
    if mark and mark.content:
        action = reader.called(mark.content, mark.arguments) if mark.arguments else reader.marked(mark.content)
        return Reading(action, mark.kind if action else "unreadable", " ".join((mark.content, *mark.arguments)))
    if reply.tool_calls:
        return Reading(None, "unfinished" if reply.cut_off else "unreadable")

    answer = without_markup(split.answer)
    only_reasoning = (split.reasoning or reply.reasoning) and not answer.strip()
    if split.unfinished or only_reasoning:
        return Reading(None, "unfinished")
    if bare := bare_action(answer, reader, admissible, reply.cut_off):
        return Reading(bare[0], "whole", bare[1])
    if reply.cut_off:
        return Reading(None, "unfinished")
    if mark:
        return Reading(None, "unreadable")

    named = named_actions(answer, reader)
    if not named:
        return Reading(None, "absent", answer)
    action = named[-1].pop()
    return Reading(action, "prose", answer) if action and not named[-1] else Reading(None, "ambiguous", answer)


def parse_lenient(reply: Reply, actions: ActionSpace, admissible: Sequence[str]) -> Parsed:
    action, by, _ = read_reply(reply, actions, admissible)
    return Parsed(action, by)


def parse_strict(reply: Reply, actions: ActionSpace, admissible: Sequence[str]) -> Parsed:
    content, closed, _ = reply.text.partition("<action>")[2].partition("</action>")
    if closed:
        action = content.strip()
        playable = action in admissible or (action and not actions.labels)
        return Parsed(action, "tag") if playable else Parsed(None, "unreadable")
    whole = reply.text.strip()
    return Parsed(whole, "whole") if whole in admissible else Parsed(None, "absent")


def parse(parser: str, reply: Reply, actions: ActionSpace, admissible: Sequence[str]) -> Parsed:
    """`parser` is a value of the setting."""
    if reply.finish_reason == MALFORMED:
        return Parsed(None, "unreadable")
    if parser not in PUBLISHED:
        return (parse_strict if parser == "strict" else parse_lenient)(reply, actions, admissible)
    action, by = PUBLISHED[parser](reply.text, admissible)
    if actions.labels and action not in admissible:
        return Parsed(None, "unreadable")
    return Parsed(action, by) if action else Parsed(None, "absent")
