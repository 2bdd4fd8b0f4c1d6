"""Finding an action that stands on its own, with no tag or `Action:` label."""

import re
from collections.abc import Iterator, Sequence

from ...envs.actions import Reader
from ...envs.actions.phrases import SENTENCE_END, split_remark, takes_back

# The first labels head a verdict. The others may also head a later turn, so a first line outranks them.
_VERDICT_LINE, _OTHER_LINE = (
    re.compile(
        rf"^[ \t>#*_-]{{0,9}}(?:(?:final|next|my) )?(?:{labels})[*_ ]{{0,4}}:[\s*_]{{0,20}}+(.*+\n?)",
        re.IGNORECASE | re.MULTILINE,
    )
    for labels in (
        "answer|decision|choice",
        r"command|move|button|assistant|response|output|(?:action|button)s(?!\W*\n)",
    )
)
_PROMPTED_LINE = re.compile(r"^>([^:\n]*+)(\n|\Z)", re.MULTILINE)  # As in ReAct's transcripts
_LIST_ITEM = re.compile(r"\s*+(?:[-*\u2022]|\d{1,3}[.)]) ")
_LOOKS_AHEAD = re.compile(r"\W*+(?:then|after(?:wards)?|later|next|once|if|you|obs(?:ervation)?)\b", re.IGNORECASE)
_NEXT_ITEM = re.compile(r"\n\s*+|; | - ")
_ECHO_ITEMS = 4


def bare_action(text: str, reader: Reader, admissible: Sequence[str], cut_off: bool) -> tuple[str, str] | None:
    """The action and the words that gave it."""
    for words, closed in _candidates(text):
        if (closed or not cut_off) and (action := reader.whole(words)):
            echo = words != text and _is_list(text[text.find(words) :], reader, admissible)
            return None if echo else (action, words)
    return None


def _candidates(text: str) -> Iterator[tuple[str, bool]]:
    """Words that count if they are exactly one action, and whether anything shows that they are complete."""
    yield text, False
    yield from _labelled(_VERDICT_LINE, text)
    lines = [line.lstrip("#") for line in text.splitlines() if line.strip()]
    if lines and not _LIST_ITEM.match(lines[0]):
        # Over several lines, "ATTACK - wastes ammunition" may be one of the options that are weighed.
        settled = len(lines) == 1 or _LOOKS_AHEAD.match(lines[1])
        words = split_remark(lines[0])[0] if settled else SENTENCE_END.split(lines[0], 1)[0]
        rest = text.partition(words)[2]
        if not takes_back(rest) and not rest.lstrip().startswith("+"):
            yield words, bool(rest.strip(" ")) or words.endswith((".", "!"))
    yield from _labelled(_OTHER_LINE, text)
    if prompted := _PROMPTED_LINE.search(text):
        yield split_remark(prompted[1])[0], bool(prompted[2])


def _labelled(label: re.Pattern[str], text: str) -> Iterator[tuple[str, bool]]:
    if line := label.search(text):
        words, remark = split_remark(line[1].rstrip())
        yield words, bool(remark) or line[1].endswith("\n")


def _is_list(text: str, reader: Reader, admissible: Sequence[str]) -> bool:
    """Whether the text opens by echoing the prompt's list of actions."""
    enough = min(_ECHO_ITEMS, max(2, len(admissible)))
    return len({reader.whole(item) for item in _NEXT_ITEM.split(text, enough)[:enough]} & set(admissible)) == enough
