"""A scenario under an action delay, with encoded frames and text."""

import hashlib
import itertools
import os
import sys
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module

from ..core import Frame, Observation, Task, Transition
from ..latency.clock import ActionClock, dropped_frames
from ..latency.modes import MAX_TICS, TICS_PER_S
from ..settings import ImageFormat, RealTimeSettings
from .actions import NOOP, actions_with, game_labels
from .configuration import Configuration
from .game import Game
from .images import encode
from .scenarios import Scenario
from .sight import as_text

_EXPERT_MEMORY_TICS = 16


def _has_display() -> bool:
    return sys.platform == "darwin" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


class DoomEnv:
    """It plays the scenario that a task's split names, and starts ViZDoom anew when that changes."""

    def __init__(
        self,
        scenarios: Mapping[str, tuple[Scenario, Configuration]],
        settings: RealTimeSettings,
        *,
        watch: bool,
        frames: bool,
    ) -> None:
        assert settings.frame_skip and settings.image_format
        self._scenarios = scenarios
        self._settings = settings
        self._frame_skip = settings.frame_skip
        self._image_format: ImageFormat = settings.image_format
        self._frames = frames
        self._windowed = watch and _has_display()
        self._split: str | None = None

    def reset(self, task: Task) -> Observation:
        assert self._settings.capacity
        if task.split != self._split:
            self._start(task.split)
        self._game.reset(int(task.id.rpartition("/")[2]))
        self._clock = ActionClock(self._frame_skip, self._settings.capacity, self._by_id.index(NOOP))
        self._applied: deque[int] = deque(maxlen=_EXPERT_MEMORY_TICS)
        self._shown_at = 0
        return self._observe()

    def step(self, action: str | None, latency_tics: int) -> Transition:
        tic_applied = self.submit(action, latency_tics)
        return replace(self.run(MAX_TICS, at_game_speed=self._windowed), tic_applied=tic_applied)

    def submit(self, action: str | None, latency_tics: int) -> int:
        return self._clock.submit(self._by_id.index(action or NOOP), latency_tics)

    def run(self, max_tics: int, *, at_game_speed: bool = False) -> Transition:
        tics = []
        for action_id in itertools.islice(self._clock.advance(), max_tics):
            tics.append(self._game.tick(action_id))
            self._applied.append(action_id)
            if at_game_speed:
                time.sleep(1 / TICS_PER_S)
            if tics[-1].ending:
                break
        ending, dropped = tics[-1].ending, dropped_frames(self._clock.tic - self._shown_at, self._frame_skip)
        if self._clock.showing:
            self._shown_at = self._clock.tic
        return Transition(
            self._observe(),
            reward=sum(tic.reward for tic in tics),
            ending=ending,
            success=self._scenario.won(ending),
            round_over=self._clock.showing or ending is not None,
            dropped_frames=dropped,
            metrics=self._game.metrics(),
        )

    def expert_action(self, latency_tics: int) -> str | None:
        if not self._scenario.expert:
            return None
        pending, hold_tics = self._clock.forecast(latency_tics), self._clock.tics_between_frames(latency_tics)
        name = "reactive" if self._settings.expert == "reactive" else self._scenario.expert
        expert = import_module(f".expert.{name}", __package__)  # One needs SciPy, which loads slowly.
        return self._by_id[expert.choose(self._game.scene(), list(self._applied), pending, hold_tics)]

    def close(self) -> None:
        if self._split:
            self._split = None
            self._game.close()

    def _start(self, split: str) -> None:
        self.close()
        self._scenario, configuration = self._scenarios[split]
        self._game = Game(self._scenario, configuration, self._settings, window=self._windowed, pixels=self._frames)
        self._split, self._by_id = split, game_labels(configuration.buttons)
        self._labels = actions_with(configuration.buttons).labels
        self._constants = {
            "buttons": configuration.buttons,
            "frame_skip": self._frame_skip,
            "scenario": self._scenario.title,
            "goal": self._scenario.goal,
        }

    def _observe(self) -> Observation:
        showing, text, (held, *pending) = self._clock.showing, None, [self._by_id[each] for each in self._clock.queue()]
        variables = self._constants | {"held_action": held, "pending_actions": pending}
        if showing and self._settings.has_text and (sight := self._game.sight()):
            sentences = as_text(sight)
            text, variables = "\n".join(filter(None, sentences.values())), variables | sight | {"sentences": sentences}
        frame = self._frame() if self._frames and showing else None
        return Observation(self._labels, self._labels, text, frame, self._clock.tic, variables)

    def _frame(self) -> Frame | None:
        pixels = self._game.pixels()
        if pixels is None:
            return None
        return Frame(encode(pixels, self._image_format), self._image_format, hashlib.sha256(pixels.data).hexdigest())
