"""The 54 button combinations, and those that a scenario with fewer buttons has."""

from functools import cache

from ..actions import Buttons

BUTTONS = ("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_LEFT", "MOVE_RIGHT", "TURN_LEFT", "TURN_RIGHT", "ATTACK")
"""In the order in which prompts list them."""
NOOP = "NOOP"
_GROUPS = (("TURN_LEFT", "TURN_RIGHT"), ("MOVE_FORWARD", "MOVE_BACKWARD"), ("MOVE_LEFT", "MOVE_RIGHT"), ("ATTACK",))
_FURTHER_GROUPS = (
    ("LOOK_UP", "LOOK_DOWN"),
    ("MOVE_UP", "MOVE_DOWN"),
    (*(f"SELECT_WEAPON{slot}" for slot in range(10)), "SELECT_NEXT_WEAPON", "SELECT_PREV_WEAPON"),
    ("SELECT_NEXT_ITEM", "SELECT_PREV_ITEM"),
)
_OTHERS = ("demon", "monster", "soldier", "guard", "zombie", "imp")


@cache
def actions_with(buttons: tuple[str, ...]) -> Buttons:
    """A user's scenario may have further ones, of which each is pressed or not, unless it has an opposite."""
    known = (*_GROUPS, *_FURTHER_GROUPS)
    groups = [[name for name in group if name in buttons] for group in known]
    groups += [[name] for name in buttons if not any(name in group for group in known)]
    return Buttons(*filter(None, groups), noop=NOOP, others=_OTHERS)


ACTIONS = actions_with(BUTTONS)
LABELS = ACTIONS.labels
"""Indexed by Deadly Corridor's action id, which is 18*turn + 6*move + 2*strafe + attack."""


def game_labels(buttons: tuple[str, ...]) -> tuple[str, ...]:
    """Those that a `Game` takes the ids of. The experts count on Deadly Corridor's in every stock scenario."""
    return LABELS if set(buttons) <= set(BUTTONS) else actions_with(buttons).labels


read_label = ACTIONS.label
