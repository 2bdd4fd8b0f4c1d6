"""Deadly Corridor's tasks and defaults."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..core import Env, Task, World
from ..errors import InputError


class DeadlyCorridor(World):
    family = "doom"
    action_kind = "buttons"
    defaults: ClassVar[Mapping[str, Any]] = {
        "episodes": 10,
        "max_steps": 2000,
        "latency": 0,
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
        "latency": "Tics until the action takes effect",
        "latency_ms": "The same in milliseconds",
        "frame_skip": "Tics between the frames shown",
    }
    round_variables = ("image",)
    packages = ("vizdoom", "pillow")

    def tasks(self) -> list[Task]:
        from .game import RESOLUTIONS

        settings = self.settings
        if settings.resolution not in RESOLUTIONS:
            raise InputError(f"ViZDoom cannot draw {settings.resolution}. Use one of: {', '.join(RESOLUTIONS)}.")
        assert settings.episodes
        return [Task(id=str(settings.seed + index), split=settings.env) for index in range(settings.episodes)]

    def make_env(self, *, watch: bool) -> Env:
        from .game import DoomEnv

        return DoomEnv(self.settings, watch=watch)
