"""Deadly Corridor under an action delay, with encoded frames."""

import hashlib
import itertools
import os
import sys
import time
from collections import deque
from dataclasses import replace

from ..core import Frame, Observation, Task, Transition
from ..latency.clock import ActionClock, dropped_frames
from ..latency.modes import MAX_TICS, TICS_PER_S
from ..settings import DoomSettings, ImageFormat
from .actions import BUTTONS, LABELS, NOOP
from .expert.planner import choose
from .game import Corridor
from .images import encode

_EXPERT_MEMORY_TICS = 16


def _has_display() -> bool:
    return sys.platform == "darwin" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


class DoomEnv:
    def __init__(self, settings: DoomSettings, *, watch: bool, frames: bool) -> None:
        assert settings.frame_skip and settings.image_format
        self._settings = settings
        self._frame_skip = settings.frame_skip
        self._image_format: ImageFormat = settings.image_format
        self._frames = frames
        self._windowed = watch and _has_display()
        self._game = Corridor(settings, window=self._windowed)

    def reset(self, task: Task) -> Observation:
        assert self._settings.capacity
        self._game.reset(int(task.id))
        self._clock = ActionClock(self._frame_skip, self._settings.capacity, LABELS.index(NOOP))
        self._applied: deque[int] = deque(maxlen=_EXPERT_MEMORY_TICS)
        self._shown_at = 0
        return self._observe()

    def step(self, action: str | None, latency_tics: int) -> Transition:
        tic_applied = self.submit(action, latency_tics)
        return replace(self.run(MAX_TICS, at_game_speed=self._windowed), tic_applied=tic_applied)

    def submit(self, action: str | None, latency_tics: int) -> int:
        return self._clock.submit(LABELS.index(action or NOOP), latency_tics)

    def run(self, max_tics: int, *, at_game_speed: bool = False) -> Transition:
        tics = []
        for action_id in itertools.islice(self._clock.advance(), max_tics):
            tics.append(self._game.tick(action_id))
            self._applied.append(action_id)
            if at_game_speed:
                time.sleep(1 / TICS_PER_S)
            if tics[-1].ending:
                break
        last, dropped = tics[-1], dropped_frames(self._clock.tic - self._shown_at, self._frame_skip)
        if self._clock.showing:
            self._shown_at = self._clock.tic
        return Transition(
            self._observe(),
            reward=sum(tic.reward for tic in tics),
            ending=last.ending,
            success=last.ending == "vest",
            round_over=self._clock.showing or last.ending is not None,
            dropped_frames=dropped,
            kills=last.kills,
            cost=last.cost,
        )

    def expert_action(self, latency_tics: int) -> str:
        pending, hold_tics = self._clock.forecast(latency_tics), self._clock.tics_between_frames(latency_tics)
        return LABELS[choose(self._game.scene(), list(self._applied), pending, hold_tics)]

    def close(self) -> None:
        self._game.close()

    def _observe(self) -> Observation:
        frame = self._frame() if self._frames and self._clock.showing else None
        variables = {"buttons": BUTTONS, "frame_skip": self._frame_skip}
        return Observation(LABELS, LABELS, frame=frame, tic=self._clock.tic, variables=variables)

    def _frame(self) -> Frame | None:
        pixels = self._game.pixels()
        if pixels is None:
            return None
        return Frame(encode(pixels, self._image_format), self._image_format, hashlib.sha256(pixels.data).hexdigest())
