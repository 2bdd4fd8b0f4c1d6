"""Playing recorded actions again in the real environment, and checking the record against it."""

from .replayer import replayed_frames

__all__ = ["replayed_frames"]
