"""The tasks and defaults of a Gymnasium game."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

from pydantic import Field, JsonValue, field_validator

from ..actions import Buttons
from ..core import RealtimeEnv, Task
from ..errors import InputError, require_extra
from ..latency.world import ClockedWorld
from ..own_settings import read_own_settings
from ..plugins import look_in_working_folder
from ..process import Worker
from ..settings import Settings, WorldSettings
from .games import ANY, GAMES, Game

_FLAPPY = GAMES["flappy_bird"].id


class GameSettings(Settings):
    labels: tuple[str, ...] | None = None
    """A name for each action, as in labels=LEFT,RIGHT. By default the game's own, or ACTION_0 and so on."""
    goal: str | None = None
    """What the prompts say that the player should do."""
    tics_per_s: float | None = Field(default=None, gt=0, le=1000)
    """Steps of the game in a second, which turns milliseconds into tics. By default its render_fps."""
    max_tics: int | None = Field(default=None, ge=1)
    """End an episode at this tic, however few decisions it has had."""
    return_range: tuple[float, float] | None = None
    """The least and the most that an episode can return, as in return_range=[0,500]. Verdicts then come sooner."""
    kwargs: dict[str, JsonValue] | None = None
    """For gymnasium.make, as a JSON object."""

    @field_validator("labels", mode="before")
    @classmethod
    def _with_commas(cls, value: object) -> object:
        return [label.strip() for label in value.split(",")] if isinstance(value, str) else value


class Arcade(ClockedWorld):
    family = "arcade"
    has_success = False
    OwnSettings = GameSettings
    optional_variables: ClassVar[Mapping[str, str]] = {
        **ClockedWorld.optional_variables,
        "rules": "Those of a built-in game, or empty",
    }
    constant_variables = ("buttons", "frame_skip", "scenario", "goal", "rules", "held_action", "pending_actions")
    typical_rounds = 200

    def __init__(self, settings: WorldSettings) -> None:
        own: Any = read_own_settings(GameSettings, settings)
        self._built_in = settings.env in GAMES
        self._game = game = _with_own_settings(_game_of(settings.env, own), own)
        self.actions, self.brief_actions = _buttons(game), tuple(game.brief_actions)
        self.tics_per_s, self.file_hashes = game.tics_per_s, game.file_hashes
        self.has_expert = self._built_in and game.id == _FLAPPY
        self.floors = ("random", *(f"constant:{label}" for label in (game.labels[0], *game.constants)))
        view = {"observation": "image"} if game.has_text else {}
        self.defaults = {**self.defaults, "max_steps": game.max_steps, "frame_skip": game.frame_skip, **view}
        super().__init__(settings)
        self.return_range = own.return_range
        if own.return_range and not own.return_range[0] < own.return_range[1]:
            raise InputError("--set return_range should give the lower end first.")
        if self.has_expert:
            self.tape = self.tape_of(self._split, game.labels[0])
            # Above the screen a tic costs 0.5, until the first pipe. Later ones are at least 30 tics apart.
            tics = min(self.most_tics, own.max_tics or math.inf)
            self.return_range = own.return_range or ((-31.0, 0.13 * tics + 1) if tics < math.inf else None)

    @property
    def packages(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return ("gymnasium", "numpy", "pillow", *self._game.packages)

    @property
    def shares_process(self) -> bool:
        """Another game may keep state in its module, or shut down pygame for all as it closes."""
        return self._built_in

    @property
    def _split(self) -> str:
        return self.settings.env

    def tasks(self) -> list[Task]:
        return [Task(str(seed), self._split) for seed in self.seeds]

    def find(self, recorded: Task) -> Task:
        return recorded

    def make_env(self, *, watch: bool, frames: bool) -> RealtimeEnv:
        from .env import GymEnv
        from .flappy import FlappyEnv

        kind = FlappyEnv if self.has_expert else GymEnv
        return kind(self._game, self.settings, self.own_settings.max_tics, frames=frames)


def _game_of(env: str, own: GameSettings) -> Game:
    if env in GAMES:
        require_extra("arcade", env, "flappy_bird_gymnasium" if GAMES[env].id == _FLAPPY else "ale_py")
        if own.kwargs or own.labels:
            raise InputError(f"{env} has its own labels and kwargs. To change them, use --env {ANY}:{GAMES[env].id}.")
        return GAMES[env]
    if not (game_id := env.partition(":")[2].strip()):
        raise InputError(f"--env {ANY} needs a Gymnasium id after a colon, as in {ANY}:CartPole-v1.")
    if ":" not in game_id:
        return _probed_once(game_id, json.dumps(own.kwargs or {}))
    look_in_working_folder()
    return _probed(game_id, json.dumps(own.kwargs or {}))


def _probed(game_id: str, kwargs: str) -> Game:
    worker = Worker(_new_probe, env=ANY)
    try:
        return worker.call("describe", game_id, json.loads(kwargs))
    finally:
        worker.stop()


_probed_once = cache(_probed)
"""Not for a module of the user's, which may have been edited."""


def _new_probe() -> object:
    from .probing import Probe

    return Probe()


def _with_own_settings(game: Game, own: GameSettings) -> Game:
    if own.labels and len(own.labels) != len(game.labels):
        raise InputError(f"--set labels has {len(own.labels)} names, and {game.id} has {len(game.labels)} actions.")
    return replace(game, **own.model_dump(include={"labels", "goal", "tics_per_s"}, exclude_none=True))


def _buttons(game: Game) -> Buttons:
    first, *others = game.labels
    try:
        return Buttons(others, noop=first) if first == "NOOP" else Buttons(game.labels, noop=None)
    except ValueError as error:
        raise InputError(f"The actions of {game.id} cannot be named so: {error}. Pass --set labels=A,B.") from None
