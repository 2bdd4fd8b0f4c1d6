"""Replaying many episodes at once, with the results in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import TypeVar

from ...envs.process import cores
from ..record.episodes import Episode
from ..record.folder import Run
from .replayer import Replayer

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
