"""A scenario under an action delay, with encoded frames and text."""

import os
import sys
import time
from collections import deque
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from ..core import Observation, Task
from ..images import Pixels
from ..latency.env import ClockedEnv, Tic
from ..latency.modes import TICS_PER_S
from ..settings import RealTimeSettings
from .actions import NOOP, actions_with, game_labels
from .configuration import Configuration
from .game import Game
from .scenarios import Scenario
from .sight import as_text

_EXPERT_MEMORY_TICS = 16


def _has_display() -> bool:
    return sys.platform == "darwin" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


class DoomEnv(ClockedEnv):
    """It plays the scenario that a task's split names, and starts ViZDoom anew when that changes."""

    def __init__(
        self,
        scenarios: Mapping[str, tuple[Scenario, Configuration]],
        settings: RealTimeSettings,
        *,
        watch: bool,
        frames: bool,
    ) -> None:
        super().__init__(settings, frames=frames)
        self._scenarios = scenarios
        self._windowed = watch and _has_display()
        self._split: str | None = None

    def reset(self, task: Task) -> Observation:
        scenario, configuration = self._scenarios[task.split]
        if task.split != self._split:
            self.close()
            self._game = Game(scenario, configuration, self.settings, window=self._windowed, pixels=self.frames)
            self._split, self._scenario, self._by_id = task.split, scenario, game_labels(configuration.buttons)
        self._game.reset(int(task.id.rpartition("/")[2]))
        self._applied: deque[int] = deque(maxlen=_EXPERT_MEMORY_TICS)
        constants = {"buttons": configuration.buttons, "scenario": scenario.title, "goal": scenario.goal}
        return self.begin(actions_with(configuration.buttons).labels, NOOP, constants)

    def tick(self, action: str) -> Tic:
        self._applied.append(action_id := self._by_id.index(action))
        if self._windowed and str(self.settings.latency).lower() != "realtime":
            time.sleep(1 / TICS_PER_S)
        return self._game.tick(action_id)

    def pixels(self) -> Pixels | None:
        return self._game.pixels()

    def describe(self) -> tuple[str | None, Mapping[str, Any]]:
        if not (sight := self._game.sight()):
            return None, {}
        sentences = as_text(sight)
        return "\n".join(filter(None, sentences.values())), sight | {"sentences": sentences}

    def metrics(self) -> Mapping[str, float]:
        return self._game.metrics()

    def won(self, ending: str | None) -> bool:
        return self._scenario.won(ending)

    def expert_action(self, latency_tics: int) -> str | None:
        if not self._scenario.expert:
            return None
        pending = list(map(self._by_id.index, self.clock.forecast(latency_tics)))
        name = "reactive" if self.settings.expert == "reactive" else self._scenario.expert
        expert = import_module(f".expert.{name}", __package__)  # One needs SciPy, which loads slowly.
        hold_tics = self.clock.tics_between_frames(latency_tics)
        return self._by_id[expert.choose(self._game.scene(), list(self._applied), pending, hold_tics)]

    def close(self) -> None:
        if self._split:
            self._split = None
            self._game.close()
