"""Giving a run its memory: built once from another run, or learnt in streams of its own tasks."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NoReturn

from ...agents.episode import Call, Episode
from ...agents.memory.core import Experience, Memory, experience_of
from ...agents.model import Model, ModelSetup, seed_of, update_memory
from ...envs.contract import blaming
from ...envs.core import Task
from ...envs.errors import AgentEvalError, FatalModelError, InputError, ModelError, first_of
from ...envs.hashing import shuffled
from ..record.folder import read_episodes
from ..record.journal import read_journals
from ..record.learning import Update, add_update, read_updates
from .memory_plan import last_trials
from .plan import Plan
from .schedule import Budget, Play, Schedule
from .writer import RunWriter

MemoryOf = Callable[[Play], tuple[Memory | None, int | None]]
"""A play's memory, and its place in its stream."""


@dataclass
class _Log:
    """The `CallLog` of one update."""

    teacher: "Teacher"
    stream: int
    batch: int

    def add_call(self, call: Call) -> None:
        add_update(self.teacher.writer.folder, Update(stream=self.stream, batch=self.batch, call=call))
        self.teacher.budget.spend(None if call.is_uncounted else call.paid_tokens)

    def discard_tokens(self, tokens: int) -> None:
        self.teacher.writer.discard_tokens(tokens)
        self.teacher.budget.spend(tokens)


class Teacher:
    """Makes a run's memories and updates them. A call that is on record is not made again."""

    def __init__(self, plan: Plan, setup: ModelSetup, writer: RunWriter, budget: Budget) -> None:
        self.plan, self.writer, self.budget, self._setup = plan, writer, budget, setup
        self.calls = defaultdict[tuple[int, int], list[Call]](list)
        self.left_out: dict[tuple[int, int], list[str]] = {}
        for update in read_updates(writer.folder):
            self.calls[update.stream, update.batch] += [update.call] if update.call else []
            if update.left_out is not None:
                self.left_out[update.stream, update.batch] = update.left_out

    def new_memory(self) -> Memory:
        assert self.plan.memory
        with blaming("The memory"):
            return self.plan.memory.found.make(self.plan.agent_templates.text)

    async def teach(self, memory: Memory, stream: int, batch: int, episodes: Sequence[Experience]) -> None:
        async def learn() -> None:
            model = Model(self._setup, self.writer.checks, _Log(self, stream, batch), slot=stream)
            if episodes and inspect.isawaitable(learning := memory.learn(episodes, model)):
                await learning

        seed = seed_of(self.plan.config.seed, "memory", stream, batch)
        await update_memory(learn, seed, stream, self.calls.get((stream, batch), ()))

    async def frozen_memory(self) -> Memory:
        assert self.plan.memory and self.plan.config.memory_batch
        memory, source, size = self.new_memory(), self.plan.memory.source, self.plan.config.memory_batch
        for batch, first in enumerate(range(0, len(source), size)):
            if not self.budget.why_stop:  # Nothing will be played then.
                await self.teach(memory, 0, batch, source[first : first + size])
        return memory


@dataclass
class _FailedMemory:
    """The next episode fails with its error, which puts that on record."""

    error: AgentEvalError

    def recall(self, start: object) -> NoReturn:
        raise self.error

    async def learn(self, episodes: object, model: object) -> None: ...


class Streams(Schedule):
    """Each repeat is a stream with a memory of its own. A batch begins once the one before it has been learnt."""

    def __init__(self, teacher: Teacher, group: asyncio.TaskGroup) -> None:
        super().__init__(teacher.plan.tasks)
        self._teacher, self._group, self._config = teacher, group, teacher.plan.config
        self._render, folder = teacher.plan.agent_templates.text, teacher.writer.folder
        self._played = last_trials(teacher.writer.manifest, read_episodes(folder), self._render)
        self._begun = {*self._played, *((each.task, each.repeat) for each in read_journals(folder) if each.has_begun)}
        self._ready = asyncio.Queue[Play | None]()
        self._open: dict[Play, tuple[Memory, int, asyncio.Future[AgentEvalError | None]]] = {}

    def begin(self, lacking: Iterator[Play], concurrency: int) -> int:
        self.running = self._group.create_task(self._play_streams({play.repeat for play in lacking}))
        return concurrency

    async def next(self) -> Play | None:
        if (play := await self._ready.get()) is None:
            self._ready.put_nowait(None)
        return play

    def memory_of(self, play: Play) -> tuple[Memory, int]:
        return self._open[play][:2]

    def ended(self, play: Play, trials: Sequence[Episode], error: AgentEvalError | None) -> None:
        manifest, ending = self._teacher.writer.manifest, self._open.pop(play)[2]
        if trials and manifest.is_last_trial(trials[-1]):
            self._played[play.task.id, play.repeat] = experience_of(
                trials[-1], manifest.world.goal_prefix, self._render
            )
        ending.set_result(error)

    async def _play_streams(self, streams: set[int]) -> None:
        async with asyncio.TaskGroup() as group:
            for stream in sorted(streams):
                group.create_task(self._play_stream(stream))
        self._ready.put_nowait(None)

    async def _play_stream(self, stream: int) -> None:
        order = shuffled(self.tasks, lambda task: f"stream/{self._config.seed}/{stream}/{task.id}")
        size = self._config.memory_batch or 1
        furthest = max((place for place, task in enumerate(order) if (task.id, stream) in self._begun), default=-1)
        memory = self._teacher.new_memory()
        for batch, first in enumerate(range(0, len(order), size)):
            tasks, key = order[first : first + size], (stream, batch)
            errors = await self._play_batch(stream, tasks, first, memory)
            goes_on = all(error and not isinstance(error, FatalModelError | InputError) for error in errors)
            stopped = self._teacher.budget.why_stop or isinstance(memory, _FailedMemory)
            if first + size >= len(order) or stopped or not goes_on:
                return
            left_out = [task.id for task in tasks if (task.id, stream) not in self._played]
            if furthest >= first + size or self._teacher.calls.get(key):  # Something on record rests on that update.
                left_out = self._teacher.left_out.get(key, left_out)
            if left_out != self._teacher.left_out.get(key, []):
                add_update(self._teacher.writer.folder, Update(stream=stream, batch=batch, left_out=left_out))
            learnt = (self._played.get((task.id, stream)) for task in tasks if task.id not in left_out)
            try:
                await self._teacher.teach(memory, *key, list(filter(None, learnt)))
            except (ModelError, InputError) as error:
                memory = _FailedMemory(error)

    async def _play_batch(
        self, stream: int, tasks: Sequence[Task], first: int, memory: Memory
    ) -> list[AgentEvalError | None]:
        """The error of each play that got no score, or `None` where the run stopped it."""
        endings = {}
        for place, task in enumerate(tasks, start=first):
            if (task.id, stream) not in self._played:
                play, endings[task.id] = Play(task, stream), asyncio.get_running_loop().create_future()
                self._open[play] = memory, place, endings[task.id]
                self._ready.put_nowait(play)
        errors = {task: await asyncio.shield(ending) for task, ending in endings.items()}
        return [error for task, error in errors.items() if (task, stream) not in self._played]


@asynccontextmanager
async def with_memory(teacher: Teacher, schedule: Schedule) -> AsyncIterator[tuple[Schedule, MemoryOf]]:
    """Online, the streams take the place of `schedule`."""
    if not teacher.plan.config.learns_online:
        memory = await teacher.frozen_memory() if teacher.writer.unplayed_count else None
        yield schedule, lambda _: (memory, None)
        return
    try:
        async with asyncio.TaskGroup() as group:
            streams = Streams(teacher, group)
            yield streams, streams.memory_of
            streams.running.cancel()
    except ExceptionGroup as failures:
        raise first_of(failures) from None
