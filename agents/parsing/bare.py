"""Finding an action that stands on its own, with no tag or `Action:` label."""

import re
from collections.abc import Iterator

from .space import ActionSpace
from .wording import SENTENCE_END, split_remark, takes_back

_ANSWER_LINE = re.compile(
    r"^[ \t>#*_-]{0,9}(?:(?:final|next|my) )?(?:answer|command|move|decision|choice)[*_ ]{0,4}:[\s*_]{0,20}+(.*+\n?)",
    re.IGNORECASE | re.MULTILINE,
)
_PROMPTED_LINE = re.compile(r"^>([^:\n]*+)(\n|\Z)", re.MULTILINE)  # As in ReAct's transcripts
_LIST_ITEM = re.compile(r"\s*+(?:[-*\u2022]|\d{1,3}[.)]) ")
_ECHO_LINES = 4


def bare_action(text: str, space: ActionSpace, choices: int, cut_off: bool) -> tuple[str, str] | None:
    """The action and the words that gave it. `choices` is the number of admissible actions."""
    for words, closed in _candidates(text, space, choices):
        if (closed or not cut_off) and (action := space.whole(words)):
            return action, words
    return None


def _candidates(text: str, space: ActionSpace, choices: int) -> Iterator[tuple[str, bool]]:
    """Words that count if they are exactly one action, and whether anything shows that they are complete."""
    yield text, False
    if labelled := _ANSWER_LINE.search(text):
        words, remark = split_remark(labelled[1].rstrip())
        yield words, bool(remark) or labelled[1].endswith("\n")
    lines = [line for line in text.splitlines() if line.strip()]
    if _is_list(lines, space, choices):
        return
    if lines and not _LIST_ITEM.match(lines[0]):
        # Over several lines, "ATTACK - wastes ammunition" may be one of the options that are weighed.
        words = split_remark(lines[0])[0] if len(lines) == 1 else SENTENCE_END.split(lines[0], 1)[0]
        rest = text.partition(words)[2]
        if not takes_back(rest) and not rest.lstrip().startswith("+"):
            yield words, bool(rest.strip(" ")) or words.endswith((".", "!"))
    if prompted := _PROMPTED_LINE.search(text):
        yield split_remark(prompted[1])[0], bool(prompted[2])


def _is_list(lines: list[str], space: ActionSpace, choices: int) -> bool:
    """Whether the reply opens by echoing the prompt's list of actions."""
    enough = min(_ECHO_LINES, max(2, choices))
    return len({space.whole(line) for line in lines[:enough]} - {None}) == enough
