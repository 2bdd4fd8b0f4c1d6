"""Worlds. The names in `__all__` are for environments in other packages, and are kept from release to release."""

from .actions import ActionSpace, Buttons, Commands
from .check import check_world
from .core import Env, Frame, ImageWorld, Observation, Task, Transition, World
from .errors import InputError, WorldError
from .metrics import Metric
from .settings import Settings

__all__ = [
    "ActionSpace",
    "Buttons",
    "Commands",
    "Env",
    "Frame",
    "ImageWorld",
    "InputError",
    "Metric",
    "Observation",
    "Settings",
    "Task",
    "Transition",
    "World",
    "WorldError",
    "check_world",
]
