"""Sticky actions: a decision is now and then ignored, so that no recording can win a game blind."""

import random
from typing import NamedTuple


class Outcome(NamedTuple):
    ignored: bool
    action: str | None
    """What goes to the game."""


class StickyActions:
    """For one episode. The draws depend on the task and the repeat alone, so every player meets the same ones."""

    def __init__(self, chance: float, task_id: str, repeat: int) -> None:
        self._chance = chance
        self._rng = random.Random(f"sticky/{task_id}/{repeat}")
        self._action: str | None = None

    def apply(self, action: str | None) -> Outcome:
        """Call it once for each decision, in their order."""
        ignored = self._rng.random() < self._chance
        if not ignored:
            self._action = action
        return Outcome(ignored, self._action)
