"""What is played next, and when a run stops."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...agents.episode import Episode
from ...envs.core import Task
from ...envs.errors import AgentEvalError

_UNCOUNTED = "The server counts no tokens, so --token-limit cannot be kept."
_REACHED = "The run has reached --token-limit"


def is_stop_by_limit(error: str) -> bool:
    """For the message that an episode's record holds."""
    return error.startswith((_UNCOUNTED, _REACHED))


@dataclass(frozen=True, eq=False)
class Play:
    """A task and a repeat of one run, with all their trials."""

    task: Task
    repeat: int


class Schedule:
    """Chooses the plays of one run. This one takes all that its folder lacks, in order."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = list(tasks)

    def kept(self) -> list[Task]:
        """The run is complete once these have their scores. A rule that has stopped it early leaves the others out."""
        return self.tasks

    def begin(self, lacking: Iterator[Play], concurrency: int) -> int:
        """Returns how many slots it wants."""
        self._lacking = lacking
        return concurrency

    async def next(self) -> Play | None:
        """For a free slot, which stays empty after `None`. It may wait for plays to end."""
        return next(self._lacking, None)

    def has_dropped(self, play: Play) -> bool:
        """Whether a play in flight is no longer wanted. Its steps stay on record, as those of a killed run do."""
        return False

    async def admits(self, play: Play) -> bool:
        """Whether an episode that has ended gets its score. It may wait for other plays to end."""
        return True

    def ended(self, play: Play, trials: Sequence[Episode], error: AgentEvalError | None) -> None:
        """`trials` are those that have a score, and `error` is that of a failed one."""

    def break_off(self) -> None:
        """No more plays will begin."""


class Budget:
    """`--token-limit`, over all the runs of a command."""

    def __init__(self, limit: int | None, spent: int = 0) -> None:
        self.limit, self.spent = limit, spent
        self.costliest = 0
        self.in_flight = Counter[Play]()
        """What each has spent."""
        self.released = asyncio.Event()
        self._uncounted = False

    @property
    def why_stop(self) -> str | None:
        if self.limit and self._uncounted:
            return f"{_UNCOUNTED} Resume with --token-limit none."
        return f"{_REACHED} {self.limit}." if self.limit and self.spent >= self.limit else None

    def spend(self, tokens: int | None, play: Play | None = None) -> None:
        """`None` stands for a reply that the server did not count."""
        self.spent += tokens or 0
        self._uncounted |= tokens is None
        if play:
            self.in_flight[play] += tokens or 0

    def release(self, play: Play) -> None:
        self.costliest = max(self.costliest, self.in_flight.pop(play, 0), 1)
        self.released.set()

    def has_room(self) -> bool:
        if not (self.limit and self.in_flight):
            return True
        promised = sum(max(self.costliest - spent, 0) for spent in self.in_flight.values())
        return self.costliest > 0 and self.spent + promised + self.costliest <= self.limit


class WithinBudget(Schedule):
    """Another schedule, as far as the tokens go. The tasks stay, so a run that it breaks off is incomplete.

    An episode that the limit cuts off has no score until the run is resumed. Plays therefore start only while each one
    in flight has room to cost as much as the costliest so far. The first and the last are played alone.
    """

    def __init__(self, inner: Schedule, budget: Budget) -> None:
        self._inner, self._budget = inner, budget
        self._turn = asyncio.Lock()

    def begin(self, lacking: Iterator[Play], concurrency: int) -> int:
        return self._inner.begin(lacking, concurrency)

    async def next(self) -> Play | None:
        async with self._turn:
            while not self._budget.has_room():
                self._budget.released.clear()
                await self._budget.released.wait()
            if self._budget.why_stop:
                return self._inner.break_off()
            if play := await self._inner.next():
                self._budget.in_flight[play] = 0
            return play

    def has_dropped(self, play: Play) -> bool:
        return self._inner.has_dropped(play)

    async def admits(self, play: Play) -> bool:
        """While it waits, it must leave room for the plays that it waits for."""
        spent = self._budget.in_flight[play]
        self._budget.release(play)
        admitted = await self._inner.admits(play)
        self._budget.in_flight[play] = spent
        return admitted

    def ended(self, play: Play, trials: Sequence[Episode], error: AgentEvalError | None) -> None:
        self._budget.release(play)
        self._inner.ended(play, trials, error)
