"""Telling a reply's reasoning from its answer."""

import re
from typing import NamedTuple

_THINK_TAG = re.compile(r"<(/?)think>", re.IGNORECASE)


class Split(NamedTuple):
    answer: str
    reasoning: str
    unfinished: bool
    """The reply ends inside its reasoning."""


def split_reasoning(text: str) -> Split:
    answer: list[str] = []
    reasoning: list[str] = []
    inside = False
    first, *rest = _THINK_TAG.split(text)
    answer.append(first)
    for slash, piece in zip(rest[::2], rest[1::2], strict=True):
        if slash and not inside:  # A chat template opened the block in the prompt.
            reasoning += answer
            answer = []
        inside = not slash
        (reasoning if inside else answer).append(piece)
    return Split("\n".join(answer), "\n".join(piece.strip() for piece in reasoning).strip(), inside)
