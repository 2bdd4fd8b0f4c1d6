"""Worlds. The names in `__all__` are for environments in other packages, and are kept from release to release."""

from .core import Env, Frame, Observation, Task, Transition, World
from .errors import InputError, WorldError

__all__ = ["Env", "Frame", "InputError", "Observation", "Task", "Transition", "World", "WorldError"]
