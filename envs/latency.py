"""When an action takes effect in a game that does not wait for it."""

from collections import deque
from typing import Generic, TypeVar

Action = TypeVar("Action")


class ActionClock(Generic[Action]):
    """Delays each action and holds it until the next one takes effect. It knows nothing of the game."""

    def __init__(self, frame_skip: int, idle: Action) -> None:
        self.tic = 0
        self._frame_skip = frame_skip
        self._held = idle
        self._pending: deque[tuple[int, Action]] = deque()

    def submit(self, action: Action, latency_tics: int) -> int:
        """Queue the answer to the current frame. Returns the tic at which it takes effect."""
        due = self.tic + latency_tics
        self._pending.append((due, action))
        return due

    def advance(self) -> list[Action]:
        """Move on to the next frame. Returns the action in effect at each tic on the way."""
        actions = []
        for _ in range(self._frame_skip):
            while self._pending and self._pending[0][0] <= self.tic:
                self._held = self._pending.popleft()[1]
            actions.append(self._held)
            self.tic += 1
        return actions
