"""Worlds. The names in `__all__` are for environments in other packages, and are kept from release to release."""

from .actions import ActionSpace, Buttons, Commands
from .core import Env, Frame, Observation, Task, Transition, World
from .errors import InputError, WorldError
from .metrics import Metric

__all__ = [
    "ActionSpace",
    "Buttons",
    "Commands",
    "Env",
    "Frame",
    "InputError",
    "Metric",
    "Observation",
    "Task",
    "Transition",
    "World",
    "WorldError",
]
