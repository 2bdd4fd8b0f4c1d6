"""A Gymnasium game under an action delay."""

import importlib
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from ..core import Observation, Task
from ..errors import WorldError
from ..images import Pixels
from ..latency.env import ClockedEnv, Tic
from ..settings import RealTimeSettings
from .games import Game

_REGISTERED_BY = {"ALE/": "ale_py", "FlappyBird": "flappy_bird_gymnasium"}
_SMALLEST_PICTURE = 16
"""A smaller array of bytes is a grid of codes."""


def make_game(game_id: str, kwargs: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    for module in (module for start, module in _REGISTERED_BY.items() if game_id.startswith(start)):
        importlib.import_module(module)
    game = gymnasium.make(game_id, disable_env_checker=True, **kwargs)
    if is_picture(game.observation_space) or "rgb_array" not in game.metadata.get("render_modes", ()):
        return game
    game.close()
    return gymnasium.make(game_id, disable_env_checker=True, **{**kwargs, "render_mode": "rgb_array"})


def is_picture(space: gymnasium.Space[Any]) -> bool:
    shape = space.shape or ()
    return space.dtype == np.uint8 and shape[2:] in ((), (1,), (3,)) and min((*shape, 0, 0)[:2]) >= _SMALLEST_PICTURE


def pixels_of(game: gymnasium.Env[Any, Any], observation: Any) -> Pixels:
    pixels = np.atleast_3d(np.asarray(observation if is_picture(game.observation_space) else game.render(), np.uint8))
    return pixels[..., :3] if pixels.shape[2] > 1 else pixels.repeat(3, axis=2)


class GymEnv(ClockedEnv):
    """Each episode gets a new game, since many keep something through `reset`, as Flappy Bird does its wings' beat."""

    def __init__(self, about: Game, settings: RealTimeSettings, max_tics: int | None, *, frames: bool) -> None:
        super().__init__(settings, frames=frames)
        self._about, self._max_tics = about, max_tics
        self.game: Any = None

    def reset(self, task: Task) -> Observation:
        self.close()
        about = self._about
        self.game = make_game(about.id, about.kwargs)
        self._seen = self._before = self.game.reset(seed=int(task.id))[0]
        for _ in range(self.game.np_random.integers(1, about.idle_start_tics + 1) if about.idle_start_tics else 0):
            self._step(0)
        constants = {"buttons": about.labels, "scenario": about.title, "goal": about.goal, "rules": about.rules}
        return self.begin(tuple(about.labels), about.labels[0], constants, about.brief_actions)

    def tick(self, action: str) -> Tic:
        reward, terminated, truncated = self._step(self._about.labels.index(action))
        if not np.isfinite(reward):
            raise WorldError(f"{self._about.id} gave the reward {reward}. It should be a finite number.")
        return Tic(
            reward, "game_over" if terminated else "timeout" if truncated or self.clock.tic == self._max_tics else None
        )

    def pixels(self) -> Pixels:
        return pixels_of(self.game, np.maximum(self._before, self._seen) if self._about.flickers else self._seen)

    def describe(self) -> tuple[str, Mapping[str, Any]]:
        with np.printoptions(precision=3, suppress=True, floatmode="maxprec", linewidth=10**6, legacy="1.25"):
            return f"The game's observation: {self._seen}", {}

    def expert_action(self, latency_tics: int) -> str | None:
        return None

    def close(self) -> None:
        if self.game is not None:
            self.game.close()

    def _step(self, action_id: int) -> tuple[float, bool, bool]:
        self._before = self._seen
        self._seen, reward, terminated, truncated, _ = self.game.step(int(self.game.action_space.start) + action_id)
        return float(reward), terminated, truncated
