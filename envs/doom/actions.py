"""The 54 button combinations."""

from ..actions import Buttons

BUTTONS = ("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_LEFT", "MOVE_RIGHT", "TURN_LEFT", "TURN_RIGHT", "ATTACK")
"""In the game's order."""
NOOP = "NOOP"

ACTIONS = Buttons(
    ("TURN_LEFT", "TURN_RIGHT"),
    ("MOVE_FORWARD", "MOVE_BACKWARD"),
    ("MOVE_LEFT", "MOVE_RIGHT"),
    "ATTACK",
    noop=NOOP,
    others=("demon", "monster", "soldier", "guard", "zombie", "imp"),
)
LABELS = ACTIONS.labels
"""Indexed by action id, which is 18*turn + 6*move + 2*strafe + attack."""

read_label = ACTIONS.label
