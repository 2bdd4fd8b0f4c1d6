"""Doom's scenarios for Gymnasium."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from gymnasium import spaces

from ..doom.actions import game_labels
from ..doom.game import Game
from ..doom.scenarios import SCENARIOS
from ..doom.world import Doom
from ..errors import InputError
from ..images import Pixels
from ..latency.clock import Capacity
from ..latency.modes import TICS_PER_S
from ..settings import WorldSettings
from .latency import ActionLatency
from .remote import RemoteEnv

_DRAWN_SEEDS = (1_000_000, 2**31)
"""Well clear of the seeds that evaluation uses by default."""


class DoomTics(RemoteEnv):
    """One step is one tic. `reset(seed=S)` starts task S, and `reset()` a task that is drawn.

    `scenario` is a stock one's name, or a .cfg file.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": TICS_PER_S}  # noqa: RUF012 (Gymnasium declares it)

    def __init__(
        self,
        *,
        scenario: str | PathLike[str] = "deadly_corridor",
        skill: int | None = None,
        resolution: str | None = None,
        hud: bool | None = None,
        render_mode: str | None = None,
    ) -> None:
        env = str(scenario) if scenario in SCENARIOS else f"doom:{scenario}"
        world = Doom(WorldSettings(env=env, skill=skill, resolution=resolution, hud=hud))
        ((self._scenario, configuration),) = world.scenarios.values()
        super().__init__(partial(Game, self._scenario, configuration, world.settings), render_mode)
        self._ids = [game_labels(configuration.buttons).index(label) for label in world.actions.labels]
        width, height = map(int, str(world.settings.resolution).split("x"))
        self.observation_space = spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space = spaces.Discrete(len(self._ids))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        game_seed = int(self.np_random.integers(*_DRAWN_SEEDS)) if seed is None else seed % 2**32
        self._start(game_seed)
        self._task = str(game_seed)
        self._latest = self._call("pixels")
        return self._latest, {"task": self._task}

    def step(self, action: Any) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self._ids):
            raise InputError(f"{action!r} is not an action id. Use 0 to {len(self._ids) - 1}.")
        (reward, ending), metrics, pixels = self._call("tick_and_look", self._ids[action])
        self._latest = self._latest.copy() if pixels is None else pixels
        self._playing = ending is None
        success = {"is_success": self._scenario.won(ending)} if self._scenario.success else {}
        info = {"task": self._task, **metrics, **success}
        return self._latest, reward, ending not in (None, "timeout"), ending == "timeout", info


def doom(
    *,
    latency: int | str | Sequence[int] = 0,
    frame_skip: int = Doom.defaults["frame_skip"],
    capacity: Capacity = "unlimited",
    told_latency: int | str | None = None,
    **view: Any,
) -> ActionLatency:
    """One step is one decision, as in a run."""
    tics = DoomTics(**view)
    env = ActionLatency(tics, latency, frame_skip=frame_skip, capacity=capacity, told_latency=told_latency)
    env.metadata = {**tics.metadata, "render_fps": TICS_PER_S / frame_skip}
    return env
