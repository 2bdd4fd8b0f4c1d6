"""Playing recorded actions again in the real environment, and checking the record against it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from importlib import metadata
from typing import TypeVar

from ....agents.episode import Episode
from ....envs.errors import InputError, did_you_mean
from ....envs.process import cores
from ....envs.registry import make_world
from ...analysis.runs import Run
from .replayer import Difference, Replayer

Result = TypeVar("Result")


async def replay_each(
    run: Run,
    episodes: Iterable[Episode],
    work: Callable[[Replayer, Episode], Awaitable[Result]],
    take: Callable[[Episode, Result], object],
    *,
    games: int | None = None,
    check_only: bool = False,
) -> None:
    """Do `work` on `games` episodes at a time, and hand each result to `take`. No more than that many are held."""
    games = games or min(cores(), 8)
    pending: deque[tuple[Replayer, Episode, asyncio.Future[Result]]] = deque()

    async def finish_oldest() -> Replayer:
        replayer, episode, result = pending.popleft()
        take(episode, await result)
        return replayer

    async with AsyncExitStack() as replayers:
        try:
            for episode in episodes:
                if len(pending) < games:
                    replayer = await replayers.enter_async_context(Replayer(run, check_only=check_only))
                else:
                    replayer = await finish_oldest()
                pending.append((replayer, episode, asyncio.ensure_future(work(replayer, episode))))
            while pending:
                await finish_oldest()
        finally:
            for _, _, result in pending:
                result.cancel()
            await asyncio.gather(*(result for _, _, result in pending), return_exceptions=True)


@dataclass
class Verdict:
    same: int = 0
    steps: int = 0
    """Of the episodes that are the same."""
    failed: int = 0
    """Episodes that have no score, and so are not checked."""
    differences: list[Difference] = field(default_factory=list)
    """The first of each episode that differs."""


def chosen_episodes(run: Run, task: str | None, repeat: int | None, trial: int | None = None) -> Iterator[Episode]:
    """`None` stands for all. Raises `InputError` at the end if there was none."""
    task, found = task and task.strip(), False
    for episode in run.episodes():
        if task in (None, episode.task) and repeat in (None, episode.repeat) and trial in (None, episode.trial):
            found = True
            yield episode
    if not found:
        given = {"task": task, "repeat": repeat, "trial": trial}
        wanted = " and ".join(f"{name} {value!r}" for name, value in given.items() if value is not None)
        tasks = [planned.id for planned in run.manifest.tasks]
        hint = f"{did_you_mean(task, tasks)} Its first task is {tasks[0]!r}." if task and task not in tasks else ""
        raise InputError(f"{run.folder} has no episode{f' for {wanted}' if wanted else ''}.{hint}")


async def check(run: Run, episodes: Iterable[Episode], on_same: Callable[[Episode], object]) -> Verdict:
    verdict = Verdict()

    async def compare(replayer: Replayer, episode: Episode) -> Difference | None:
        try:
            if episode.status == "ok":
                await replayer.play(episode)
        except Difference as difference:
            return difference.with_traceback(None)  # Its traceback holds the episode's frames.
        return None

    def count(episode: Episode, difference: Difference | None) -> None:
        if difference:
            verdict.differences.append(difference)
        elif episode.status == "ok":
            verdict.same += 1
            verdict.steps += episode.rounds
            on_same(episode)
        else:
            verdict.failed += 1

    await replay_each(run, episodes, compare, count, check_only=True)
    return verdict


def changed_versions(run: Run) -> list[str]:
    """The world's packages that are installed in another version than the run had."""
    changed = []
    for package in make_world(run.manifest.config).packages:
        then, now = run.manifest.versions.get(package), next(iter(metadata.distributions(name=package)), None)
        if then and now and now.version != then:
            changed.append(f"{package} was {then} and is {now.version}")
    return changed
