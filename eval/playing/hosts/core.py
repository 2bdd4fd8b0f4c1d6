"""The interface between the scheduler and the place where episodes are played."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from ....envs.core import Frame
from ...record.episodes import Episode, Step
from ...record.manifest import Manifest
from ..plan import Plan

REPLAYS = 3
"""How often an episode is begun again after its game or its worker has died."""

OnStep = Callable[[int, Step, Frame | None], str | None]
"""Takes a step's index, its record, and the frame that belongs in the file that the record names.

It returns why the episode should make no further request, if there is a reason.
"""


class Played(NamedTuple):
    episode: Episode
    fatal: bool
    """It failed, and every later episode would too."""


class Executor(Protocol):
    """A plan with its player ready."""

    manifest: Manifest

    async def play(self, slot: int, task: int, repeat: int, on_step: OnStep) -> Played:
        """Play the plan's task of that index. A slot, counted from 0, has one episode in flight at a time."""
        ...


class Host(Protocol):
    """Serves one run after another, and keeps the last model loaded for the next."""

    def open(self, plan: Plan) -> AbstractAsyncContextManager[Executor]: ...

    async def aclose(self) -> None: ...
