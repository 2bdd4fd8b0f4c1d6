"""When an action takes effect in a game that does not wait for it."""

from collections import deque
from collections.abc import Container, Iterator
from typing import Generic, Literal, TypeVar

Action = TypeVar("Action")
Capacity = Literal[1, "unlimited"]


class ActionClock(Generic[Action]):
    """Shows a frame every `frame_skip` tics from tic 0, delays each answer, and holds it until the next takes effect.

    With capacity 1, a frame that comes while a decision is pending is dropped. A `brief` action lasts one tic.
    """

    def __init__(self, frame_skip: int, capacity: Capacity, idle: Action, brief: Container[Action] = ()) -> None:
        self.tic = 0
        self.showing = True
        """Whether the current tic has a frame for the player."""
        self._frame_skip = frame_skip
        self._capacity = capacity
        self._held = self._idle = idle
        self._brief = brief
        self._unanswered = deque([0])
        self._pending: deque[tuple[int, Action]] = deque()
        self._last_due = 0

    def submit(self, action: Action, latency_tics: int) -> int:
        """Answer the oldest frame that has no answer. Returns the tic at which the action takes effect.

        That is never before an earlier frame's action, nor before the current tic.
        """
        self._last_due = max(self._unanswered.popleft() + latency_tics, self._last_due, self.tic)
        self._pending.append((self._last_due, action))
        return self._last_due

    def advance(self) -> Iterator[Action]:
        """The action in effect at each tic up to the next frame shown. Time moves only as far as it is consumed."""
        while True:
            while self._pending and self._pending[0][0] <= self.tic:
                self._held = self._pending.popleft()[1]
            self.tic += 1
            busy = self._capacity == 1 and (self._unanswered or self._last_due > self.tic)
            self.showing = self.tic % self._frame_skip == 0 and not busy
            if self.showing:
                self._unanswered.append(self.tic)
            action, self._held = self._held, self._after(self._held)
            yield action
            if self.showing:
                return

    def queue(self) -> list[Action]:
        """The action in effect at the current tic, and then those that are due later."""
        arrived = [self._held, *(action for due, action in self._pending if due <= self.tic)]
        return [arrived[-1], *(action for due, action in self._pending if due > self.tic)]

    def forecast(self, tics: int) -> list[Action]:
        """The actions of the next `tics` tics, as far as they are settled."""
        due = dict(self._pending)
        held = self._held
        return [held := due.get(tic, self._after(held)) for tic in range(self.tic, self.tic + tics)]

    def tics_between_frames(self, latency_tics: int) -> int:
        """How long each action is held if the latency stays the same."""
        frames = -(-latency_tics // self._frame_skip) if self._capacity == 1 else 1
        return max(frames, 1) * self._frame_skip

    def _after(self, action: Action) -> Action:
        return self._idle if action in self._brief else action


def is_late(tic_observed: int, latency_tics: int, tic_applied: int, last_applied: int) -> bool:
    """Whether an action took effect after its time, for another reason than waiting for the one before it."""
    return tic_applied > max(tic_observed + latency_tics, last_applied)


def dropped_frames(tics: int, frame_skip: int) -> int:
    """The frames that came in the `tics` between one frame shown and the next, or the end of the episode."""
    return max(tics - 1, 0) // frame_skip
