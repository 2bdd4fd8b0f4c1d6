"""A scripted player that searches the room. It sees the text and the admissible commands, and nothing else."""

from .player import Explorer

__all__ = ["Explorer"]
