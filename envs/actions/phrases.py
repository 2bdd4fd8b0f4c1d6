"""What models write around an action: other forms of characters, quotes, and remarks."""

import re

WRAPPING = " \t\r\n'\"`*_.!,;<>[]()$\u2018\u2019\u201c\u201d"
"""Quotes, emphasis and punctuation that models put around an answer."""

_PLAIN = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # The full-width forms of ASCII
    **dict.fromkeys("\u00a0\u2002\u2003\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", ""),
    **dict.fromkeys("\u2010\u2011", "-"),
    "…": "...",
    **dict.fromkeys("「」『』《》〈〉«»", "`"),
    **dict(zip("【】", "[]", strict=True)),
    # These marks have their space built in.
    **{"。": ". ", "\uff61": ". ", "、": ", ", "\uff0c": ", ", "\uff01": "! ", "\uff1f": "? ", "\uff1b": "; "},
}
_OTHER_FORM = re.compile(f"[{''.join(_PLAIN)}]")

SENTENCE_END = re.compile(r"(?<=[.!?])[*_`'\"]{0,3}\s")
_REMARK = re.compile(
    r"[.!](?:[*_`'\"]{0,3}\s|$)|; | ?\((?=[^\W\d])| (?:-|--|->|=>|#|//) |\\n(?=[A-Z])"
    r"|[\u2013\u2014\u2192]| (?:because|since|so that|which) | \**(?:Observation|Thought|Reason\w{0,3}|Explanation)\**:"
)
_SECOND_THOUGHTS = re.compile(r"[\W_]*+(?:or|wait|actually|alternatively|no,? wait|no(?= ?[,.!]))\b", re.IGNORECASE)


def normalise(text: str) -> str:
    """Full-width forms, CJK punctuation and unusual spaces as their ASCII counterparts."""
    return text if text.isascii() else _OTHER_FORM.sub(lambda found: _PLAIN[found[0]], text)


def split_remark(line: str) -> tuple[str, str]:
    """A line's first words, and the remark after them. Words that the rest takes back have no remark."""
    remark = _REMARK.search(line, len(line) - len(line.lstrip(WRAPPING)))
    if remark is None or takes_back(line[remark.end() :]):
        return line, ""
    return line[: remark.start()], line[remark.start() :]


def takes_back(rest: str) -> bool:
    """Whether this text withdraws what came before it, or offers something else."""
    return bool(_SECOND_THOUGHTS.match(rest))
