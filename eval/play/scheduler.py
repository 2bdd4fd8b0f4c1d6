"""Keeping `--concurrency` episodes in flight. Each advances by itself, so the model always has work."""

import asyncio
import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...agents.episode import Call, Episode, Step
from ...agents.model import NotAsRecordedError
from ...agents.player import Seat
from ...envs.core import Frame, Task
from ...envs.errors import AgentEvalError, CrashError, FatalModelError, InputError, RefusedError, StorageError
from ..record.journal import Journal, Unfinished
from .executor import Executor
from .learning import MemoryOf
from .progress import ProgressDisplay
from .schedule import Budget, Play, Schedule, WithinBudget
from .steps import failed_episode
from .writer import RunWriter

logger = logging.getLogger(__name__)

_MOST_CRASHES = 3
"""How often an episode goes on in a new process after its game or its worker has died."""
_MOST_REFUSALS = 5
"""Episodes in a row that may end in a request that would be refused again."""


class _FatalEpisodeError(Exception):
    """Its cause is on record, and all other episodes would meet it too."""


class _DroppedError(AgentEvalError):
    """The schedule no longer wants this play."""


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Each pass of the garbage collector holds up all episodes, and the steps in flight are no garbage."""
    before = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@dataclass(frozen=True)
class _Log:
    """The `EpisodeLog` of one episode."""

    scheduler: "Scheduler"
    journal: Journal
    play: Play

    @property
    def why_stop(self) -> str | None:
        return self.scheduler.budget.why_stop

    def add_call(self, call: Call) -> None:
        self.journal.add(call)
        self.scheduler.budget.spend(None if call.is_uncounted else call.paid_tokens, self.play)

    def add_step(self, step: Step, frame: Frame | None) -> None:
        self.scheduler.writer.save_frame(step, frame)
        self.journal.add(step)
        self.scheduler.progress.step_played(self.journal.so_far.task, len(self.journal.so_far.steps) - 1, step)
        self.scheduler.cut_offs.learn(step)
        if self.scheduler.limit_is_ours and (error := self.scheduler.cut_offs.error()):
            raise self.scheduler.writer.checks.lack_of_answers() or error
        if self.scheduler.schedule.has_dropped(self.play):
            raise _DroppedError

    def discard_tokens(self, tokens: int) -> None:
        self.scheduler.writer.discard_tokens(tokens)
        self.scheduler.budget.spend(tokens, self.play)


class Scheduler:
    def __init__(self, executor: Executor, writer: RunWriter, budget: Budget, progress: ProgressDisplay) -> None:
        self.writer, self.budget, self.progress = writer, budget, progress
        self._executor = executor
        self.cut_offs, protocol = writer.checks.cut_offs, writer.manifest.protocol
        self.limit_is_ours = not (protocol and "max_tokens" in protocol.settings.keys() - protocol.deviations.keys())
        """A reply that a paper's own limit cuts off is play under its protocol."""
        self._refusals = 0
        self._held: list[tuple[Task, Episode]] = []
        """Those that ended while no reply of the run had held an answer, or nearly all were cut off."""

    async def play(self, schedule: Schedule, memory_of: MemoryOf) -> None:
        """Play and record what the schedule chooses, or stop at a fatal episode."""
        tasks, self.schedule = list(schedule.tasks), WithinBudget(schedule, self.budget)
        self._memory_of = memory_of
        lacking = (Play(tasks[index], repeat) for index, repeat in self.writer.unplayed())
        slots = self.schedule.begin(lacking, self.writer.manifest.config.concurrency or 1)
        try:
            with _rare_collections():
                async with asyncio.TaskGroup() as group:
                    for slot in range(slots):
                        group.create_task(self._keep_playing(slot))
        except ExceptionGroup as failures:
            _, unrecorded = failures.split(_FatalEpisodeError)
            if unrecorded:
                raise unrecorded.exceptions[0] from None
        doubt = self.writer.checks.lack_of_answers() or (self.cut_offs.error() if self.limit_is_ours else None)
        for task, held in self._held:
            self._write(failed_episode(task, held.privileged, Unfinished.of(held), doubt) if doubt else held)

    async def _keep_playing(self, slot: int) -> None:
        while play := await self.schedule.next():
            self.writer.plan_repeat(play.repeat)
            trials, error = self.writer.earlier_trials(play.task.id, play.repeat), None
            try:
                error = await self._play_trials(slot, play, trials)
            finally:
                self.schedule.ended(play, trials, error)

    async def _play_trials(self, slot: int, play: Play, earlier: list[Episode]) -> AgentEvalError | None:
        """Adds each scored one to `earlier`, and returns the error of one that failed."""
        manifest, task, repeat = self.writer.manifest, play.task, play.repeat
        while not (self.budget.why_stop or (earlier and manifest.is_last_trial(earlier[-1]))):
            log = _Log(self, self.writer.journal((task.id, repeat, len(earlier))), play)
            self.budget.in_flight[play] += log.journal.so_far.paid_tokens
            try:
                episode = await self._play_episode(
                    Seat(slot, task, tuple(earlier), self.writer.checks, *self._memory_of(play)), log
                )
            except StorageError:
                raise
            except _DroppedError:
                return None
            except AgentEvalError as error:
                if not await self.schedule.admits(play):
                    return None
                self._write(failed_episode(task, manifest.model.privileged, log.journal.so_far, error))
                self._refusals += isinstance(error, RefusedError)
                if isinstance(error, FatalModelError | InputError) or self._refusals >= _MOST_REFUSALS:
                    raise _FatalEpisodeError from None
                return error
            if not await self.schedule.admits(play):
                return None
            self._refusals = 0
            self.writer.note_files(episode.files)
            earlier.append(episode)
            self._held.append((task, episode))
            while self._held and not (
                self.writer.checks.lack_of_answers() or (self.limit_is_ours and self.cut_offs.nearly_all)
            ):
                self._write(self._held.pop(0)[1])
        return None

    async def _play_episode(self, seat: Seat, log: _Log) -> Episode:
        crashes = 0
        while True:
            try:
                return await self._executor.play(seat, log.journal.so_far, log)
            except NotAsRecordedError as error:
                logger.warning("%s Such an episode is begun again, and counted as that.", error)
                self.writer.restart(log.journal)
            except CrashError as error:
                if (crashes := crashes + 1) > _MOST_CRASHES:
                    raise
                logger.warning("%s. Its episodes go on in a new process.", str(error).rstrip("."))

    def _write(self, episode: Episode) -> None:
        self.writer.append(episode)
        self.progress.episode_ended(episode, not episode.error and not self.writer.manifest.is_last_trial(episode))
