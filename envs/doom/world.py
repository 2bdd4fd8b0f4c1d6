"""Deadly Corridor's tasks and defaults."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..core import RealtimeEnv, Task, World
from ..errors import InputError
from ..latency.modes import parse_latency
from ..metrics import Metric
from ..settings import WorldSettings
from .actions import ACTIONS


class DeadlyCorridor(World):
    family = "doom"
    action_kind = "buttons"
    actions = ACTIONS
    metrics: ClassVar[Mapping[str, Metric]] = {
        "kills": Metric("Kills", range=(0, 6)),
        "cost": Metric("Cost (damage)", higher_is_better=False),
    }
    deciding_metric = "return"
    defaults: ClassVar[Mapping[str, Any]] = {
        "episodes": 10,
        "max_steps": 2000,
        "latency": 0,
        "told_latency": None,
        "capacity": "unlimited",
        "skill": 5,
        "frame_skip": 4,
        "resolution": "320x240",
        "hud": True,
        "image_format": "png",
        "temperature": 0.0,
        "max_tokens": 64,
        "history": 0,
    }
    variables: ClassVar[Mapping[str, str]] = {
        "image": "The current frame; {{ image }} places it",
        "buttons": "The seven button names",
        "latency": "Tics until the action takes effect, as the player is told",
        "latency_ms": "The same in milliseconds",
        "frame_skip": "Tics between the frames shown",
    }
    round_variables = ("image",)
    floors = ("random", "constant:NOOP", "constant:MOVE_FORWARD")
    # The reward is the distance gained: 16 units lie behind the start and the vest about 1,285 ahead. Taking it
    # adds 1,000, and dying costs 100.
    return_range = (-116.0, 2290.0)
    packages = ("vizdoom", "pillow", "numpy")

    def __init__(self, settings: WorldSettings) -> None:
        from .game import RESOLUTIONS

        if settings.capacity is None and parse_latency(settings.latency or 0).timed:
            settings = settings.model_copy(update={"capacity": 1})
        super().__init__(settings)
        if self.settings.resolution not in RESOLUTIONS:
            raise InputError(f"ViZDoom cannot draw {settings.resolution}. Use one of: {', '.join(RESOLUTIONS)}.")

    @property
    def shares_process(self) -> bool:
        return True

    def tasks(self) -> list[Task]:
        settings = self.settings
        assert settings.episodes
        return [Task(id=str(settings.seed + index), split=settings.env) for index in range(settings.episodes)]

    def find(self, recorded: Task) -> Task:
        return recorded

    def make_env(self, *, watch: bool, frames: bool) -> RealtimeEnv:
        from .env import DoomEnv

        return DoomEnv(self.settings, watch=watch, frames=frames)
