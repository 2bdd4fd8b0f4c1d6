"""Finding the actions that plain sentences name."""

import re
from collections.abc import Iterator

from .phrases import SENTENCE_END
from .space import Reader

_OBSERVATION_LINE = re.compile(
    r"^[ \t>#*_-]{0,9}obs(?:ervation)?(?: \d{1,4})?[*_ ]{0,4}:.*", re.IGNORECASE | re.MULTILINE
)
_ONE_LINE = re.compile(r"\[[^\[\]]{0,500}\]|\+\s++\w")
_BULLET = re.compile(r"[ \t]*+([-*\u2022] |\d{1,3}[.)] )?[ \t*_`'\"]*+")
_ITEM_END = re.compile(r"[*_`'\" ]*+(?:$|[,:(=\u2013\u2014-])")
_FILLER = "to|i|we|you|a|the|it|be|should|will|would|must|want|need|think|going|good|idea|safe|try|use|using|press"
_NEGATION_BEFORE = re.compile(
    r"(?:\b(?:not|no|never|cannot|dont|avoid|avoiding|without|neither|instead of|rather than|tried|already)"
    r"|n['\u2019]t)"
    rf"(?:[ *_]+(?:{_FILLER}|choose|pick|do|ever|just|yet|simply))*+[ *_`'\"]+$",
    re.IGNORECASE,
)
_NEGATION_AFTER = re.compile(r"[*_`'\"]* (?:is|would|will|does|wo)(?: not|n['\u2019]t)\b", re.IGNORECASE)
_NEGATION_CARRIES = re.compile(r"[ *_`'\"]*(?:,? ?n?or|and|\+|/)[ *_`'\"]*", re.IGNORECASE)


def named_actions(text: str, reader: Reader) -> list[set[str | None]]:
    """For each sentence that names an action without negating it, the actions that it names.

    Once an action is named, an `Observation:` line starts a later turn that the model imagined, and reading stops.
    """
    pattern = reader.pattern
    for turn in _OBSERVATION_LINE.split(text):
        if named := list(filter(None, (reader.actions(s, _affirmed(s, pattern)) for s in _sentences(turn, pattern)))):
            return named
    return []


def _sentences(text: str, mention: re.Pattern[str]) -> Iterator[str]:
    """A list of actions is one sentence, so that an echoed list does not choose its last item."""
    items: list[str] = []
    for line in _ONE_LINE.sub(lambda span: " ".join(span[0].split()), text).splitlines():
        bullet = _BULLET.match(line)
        assert bullet
        first = mention.match(line, bullet.end())
        if first and (bullet[1] or _ITEM_END.match(line, first.end())):
            items.append(line[bullet.end() :])
        elif line.strip():
            yield from _as_list(items)
            items = []
            yield from SENTENCE_END.split(line)
    yield from _as_list(items)


def _as_list(items: list[str]) -> list[str]:
    return SENTENCE_END.split(items[0]) if len(items) == 1 else [" | ".join(items)]


def _affirmed(sentence: str, mention: re.Pattern[str]) -> list[re.Match[str]]:
    kept = []
    negated, previous_end = False, 0
    for match in mention.finditer(sentence):
        gap = sentence[max(previous_end, match.start() - 60) : match.start()]
        carried = negated and _NEGATION_CARRIES.fullmatch(gap)
        negated = bool(carried or _NEGATION_BEFORE.search(gap) or _NEGATION_AFTER.match(sentence, match.end()))
        previous_end = match.end()
        if not negated:
            kept.append(match)
    return kept
