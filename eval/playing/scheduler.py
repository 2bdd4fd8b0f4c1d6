"""Keeping `--concurrency` episodes in flight. Each advances by itself, so the model always has work."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...envs.core import Frame
from ..record.episodes import Step
from ..record.writer import RunWriter
from .budget import Budget, Tab
from .hosts.core import Executor
from .progress import Progress


class _FatalEpisodeError(Exception):
    """Its cause is on record, and all other episodes would meet it too."""


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Each pass of the garbage collector holds up all episodes, and the steps in flight are no garbage."""
    before = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


async def play_all(executor: Executor, writer: RunWriter, budget: Budget, progress: Progress) -> None:
    """Play and record every episode that the folder lacks, or stop at a fatal one or at the end of the budget."""
    tasks, waiting = executor.manifest.tasks, writer.unplayed()

    def record_step(task_id: str, tab: Tab, index: int, step: Step, frame: Frame | None) -> str | None:
        writer.save_frame(step, frame)
        progress.step_played(task_id, index, step)
        budget.spend(tab, step)
        return budget.why_stop

    async def keep_playing(slot: int) -> None:
        while True:
            async with budget.tab() as tab:
                if budget.why_stop or not (play := next(waiting, None)):
                    return
                task, repeat = play
                episode, fatal = await executor.play(slot, task, repeat, partial(record_step, tasks[task].id, tab))
            writer.append(episode)
            progress.episode_ended(episode)
            if fatal:
                raise _FatalEpisodeError

    try:
        with _rare_collections():
            async with asyncio.TaskGroup() as group:
                for slot in range(executor.manifest.config.concurrency or 1):
                    group.create_task(keep_playing(slot))
    except ExceptionGroup as failures:
        _, unrecorded = failures.split(_FatalEpisodeError)
        if unrecorded:
            raise unrecorded.exceptions[0] from None
