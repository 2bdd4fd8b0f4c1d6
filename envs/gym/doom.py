"""Deadly Corridor for Gymnasium."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from ..doom.actions import LABELS
from ..doom.game import Corridor, Pixels
from ..doom.world import DeadlyCorridor
from ..errors import InputError
from ..latency.clock import Capacity
from ..latency.modes import TICS_PER_S
from ..settings import WorldSettings
from .latency import ActionLatency
from .remote import RemoteEnv

_DRAWN_SEEDS = (1_000_000, 2**31)
"""Well clear of the seeds that evaluation uses by default."""


class DeadlyCorridorTics(RemoteEnv):
    """One step is one tic. `reset(seed=S)` starts task S, and `reset()` a task that is drawn."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": TICS_PER_S}  # noqa: RUF012 (Gymnasium declares it)

    def __init__(
        self,
        *,
        skill: int | None = None,
        resolution: str | None = None,
        hud: bool | None = None,
        render_mode: str | None = None,
    ) -> None:
        world = DeadlyCorridor(WorldSettings(env="deadly_corridor", skill=skill, resolution=resolution, hud=hud))
        super().__init__(partial(Corridor, world.settings), render_mode)
        width, height = map(int, str(world.settings.resolution).split("x"))
        self.observation_space = spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space = spaces.Discrete(len(LABELS))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        game_seed = int(self.np_random.integers(*_DRAWN_SEEDS)) if seed is None else seed % 2**32
        self._start(game_seed)
        self._task = str(game_seed)
        self._latest = self._call("pixels")
        return self._latest, {"task": self._task}

    def step(self, action: Any) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(LABELS):
            raise InputError(f"{action!r} is not an action id. Use 0 to {len(LABELS) - 1}.")
        tic, pixels = self._call("tick_and_look", int(action))
        self._latest = self._latest.copy() if pixels is None else pixels
        self._playing = tic.ending is None
        info = {"task": self._task, "kills": tic.kills, "cost": tic.cost, "is_success": tic.ending == "vest"}
        return self._latest, tic.reward, tic.ending in ("vest", "death"), tic.ending == "timeout", info


def deadly_corridor(
    *,
    latency: int | str | Sequence[int] = 0,
    frame_skip: int = DeadlyCorridor.defaults["frame_skip"],
    capacity: Capacity = "unlimited",
    told_latency: int | str | None = None,
    **view: Any,
) -> ActionLatency:
    """One step is one decision, as in a run."""
    tics = DeadlyCorridorTics(**view)
    env = ActionLatency(tics, latency, frame_skip=frame_skip, capacity=capacity, told_latency=told_latency)
    env.metadata = {**tics.metadata, "render_fps": TICS_PER_S / frame_skip}
    return env
