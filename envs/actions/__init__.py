"""A world's actions, and how words are read as one of them."""

from .buttons import Buttons
from .commands import Commands
from .space import ActionSpace, Reader

__all__ = ["ActionSpace", "Buttons", "Commands", "Reader"]
