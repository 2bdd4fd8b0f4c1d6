"""ALFWorld for Gymnasium."""

import string
from functools import partial
from pathlib import Path
from typing import Any

from gymnasium import spaces

from ..alfworld.world import Alfworld
from ..core import Observation
from ..errors import InputError, did_you_mean
from ..registry import make_world
from ..settings import Engine, WorldSettings
from .remote import RemoteEnv
from .text_space import SharedText


class AlfworldEnv(RemoteEnv):
    """Observations and actions are text. `reset` draws a game, or starts that of `options={"task": ID}`.

    The default split holds no game that evaluation plays.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012 (Gymnasium declares it)

    def __init__(
        self,
        *,
        split: str = "alfworld_dev",
        games: Path | None = None,
        engine: Engine | None = None,
        render_mode: str | None = None,
    ) -> None:
        settings = WorldSettings(env=split, games=games, engine=engine)
        world = make_world(settings)
        if not isinstance(world, Alfworld):
            raise InputError(f"{split} is not an ALFWorld split. Use one such as alfworld_dev.")
        super().__init__(partial(world.make_env, watch=False, frames=False), render_mode)
        self._tasks = {task.id: task for task in world.tasks()}
        self.observation_space = SharedText(10_000, min_length=0, charset=string.printable)
        self.action_space = spaces.Text(200, min_length=0, charset=string.printable)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self._task = (options or {}).get("task") or list(self._tasks)[self.np_random.integers(len(self._tasks))]
        if self._task not in self._tasks:
            raise InputError(f"There is no task {self._task!r} in this split.{did_you_mean(self._task, self._tasks)}")
        return self._show(self._start(self._tasks[self._task]))

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        transition = self._call("step", str(action), 0)
        self._playing = transition.ending is None
        text, info = self._show(transition.observation)
        return text, transition.reward, not self._playing, False, info | {"is_success": transition.success}

    def _show(self, observation: Observation) -> tuple[str, dict[str, Any]]:
        self._latest = str(observation.text)
        return self._latest, {"task": self._task, "admissible": observation.choices}
