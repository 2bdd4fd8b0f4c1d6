"""What all games with a clock share: delayed actions, and the frames between them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..core import Observation, Transition
from ..errors import WorldError
from ..images import Pixels, frame_of
from ..settings import RealTimeSettings
from .clock import ActionClock, dropped_frames


class Tic(NamedTuple):
    reward: float
    ending: str | None


class ClockedEnv(ABC):
    """A subclass plays one tic at a time, and ends its `reset` with `begin`."""

    def __init__(self, settings: RealTimeSettings, *, frames: bool) -> None:
        self.settings, self.frames = settings, frames

    def begin(
        self, labels: tuple[str, ...], idle: str, constants: Mapping[str, Any], brief: Collection[str] = ()
    ) -> Observation:
        """`constants` are the template variables that stay the same through the episode."""
        assert self.settings.frame_skip and self.settings.capacity
        self._labels, self._idle, self._frame_skip, self._shown_at = labels, idle, self.settings.frame_skip, 0
        self._constants = {**constants, "frame_skip": self._frame_skip}
        self.clock = ActionClock(self._frame_skip, self.settings.capacity, idle, brief)
        return self._observe()

    @abstractmethod
    def tick(self, action: str) -> Tic: ...

    @abstractmethod
    def pixels(self) -> Pixels | None: ...

    @abstractmethod
    def describe(self) -> tuple[str | None, Mapping[str, Any]]:
        """For `--observation text`: what is in view, and the template variables for its parts."""

    def metrics(self) -> Mapping[str, float]:
        return {}

    def won(self, ending: str | None) -> bool:
        return False

    def step(self, action: str | None, latency_tics: int) -> Transition:
        tic_applied = self.submit(action, latency_tics)
        return replace(self.run(None), tic_applied=tic_applied)

    def submit(self, action: str | None, latency_tics: int) -> int:
        if action and action not in self._labels:  # Left to the game, it would fail some steps later.
            raise WorldError(f"{action!r:.80} is not one of this game's actions.")
        return self.clock.submit(action or self._idle, latency_tics)

    def run(self, max_tics: int | None) -> Transition:
        reward, ending = 0.0, None
        for action in itertools.islice(self.clock.advance(), max_tics):
            gain, ending = self.tick(action)
            reward += gain
            if ending:
                break
        dropped = dropped_frames(self.clock.tic - self._shown_at, self._frame_skip)
        if self.clock.showing:
            self._shown_at = self.clock.tic
        over, metrics = self.clock.showing or ending is not None, self.metrics()
        return Transition(
            self._observe(), reward, ending, self.won(ending), over, dropped_frames=dropped, metrics=metrics
        )

    def _observe(self) -> Observation:
        showing, (held, *pending) = self.clock.showing, self.clock.queue()
        text, parts = self.describe() if showing and self.settings.has_text else (None, {})
        pixels = self.pixels() if showing and self.frames else None
        frame = None if pixels is None else frame_of(pixels, self.settings.image_format or "png")
        variables = {**self._constants, "held_action": held, "pending_actions": pending, **parts}
        return Observation(self._labels, self._labels, text, frame, self.clock.tic, variables)
