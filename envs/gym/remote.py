"""What both Gymnasium environments share: a game in a worker process."""

import os
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium

from ..errors import InputError, WorldError
from ..process import Worker


def _stop(worker: Worker, owner: int) -> None:
    if os.getpid() == owner:  # A vector environment's fork has only a copy.
        worker.stop()


class RemoteEnv(gymnasium.Env[Any, Any]):
    """The worker starts at the first `reset`, so an environment can be made before a vector environment forks."""

    def __init__(self, make: Callable[[], object], render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode should be None or one of {self.metadata['render_modes']}.")
        self.render_mode = render_mode
        self._make = make
        self._worker: Worker | None = None
        self._latest: Any = None
        self._playing = False

    def _start(self, *arguments: object) -> Any:
        if not (self._worker and self._worker.running):
            self._worker = Worker(self._make)
            weakref.finalize(self, _stop, self._worker, os.getpid())  # For one that is dropped without `close`.
        self._playing = True
        return self._call("reset", *arguments)

    def _call(self, method: str, *arguments: object) -> Any:
        if not (self._playing and self._worker and self._worker.running):
            raise gymnasium.error.ResetNeeded("No episode is being played. Call reset first.")
        try:
            return self._worker.call(method, *arguments)
        except (WorldError, KeyboardInterrupt):  # The game is gone, or this answer would be taken for the next one.
            self.close()
            raise

    def render(self) -> Any:
        return self._latest if self.render_mode else None

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
