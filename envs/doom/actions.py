"""The 54 button combinations."""

import itertools
import re
from collections.abc import Iterable

BUTTONS = ("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_LEFT", "MOVE_RIGHT", "TURN_LEFT", "TURN_RIGHT", "ATTACK")
NOOP = "NOOP"

_AXES = (("TURN_LEFT", "TURN_RIGHT"), ("MOVE_FORWARD", "MOVE_BACKWARD"), ("MOVE_LEFT", "MOVE_RIGHT"), ("ATTACK",))

LABELS = tuple(
    " + ".join(filter(None, pressed)) or NOOP for pressed in itertools.product(*(("", *axis) for axis in _AXES))
)
"""Indexed by action id, which is 18*turn + 6*move + 2*strafe + attack."""


def _letters(name: str) -> str:
    return re.sub(r"[\s_\\-]", "", name).upper()


_BY_BUTTONS = {frozenset(map(_letters, label.split("+"))): label for label in LABELS}
_BY_ID = {str(index): label for index, label in enumerate(LABELS)}


def combine(buttons: Iterable[str]) -> str | None:
    """The label that presses exactly these buttons, however they are spelt. `None` if there is none."""
    return _BY_BUTTONS.get(frozenset(map(_letters, buttons)))


def read_label(text: str) -> str | None:
    """The label for an id, or for buttons joined by `+` in any letter case, spacing and order."""
    return _BY_ID.get(text.strip()) or combine(text.split("+"))
