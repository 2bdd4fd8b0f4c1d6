"""Keeping `--concurrency` episodes in flight."""

import asyncio

from ..envs.errors import FatalModelError, InputError
from ..envs.process import EnvProcess
from .episode import Listener, play_episode
from .plan import Plan
from .record.folder import RunWriter


async def play_all(plan: Plan, writer: RunWriter, listener: Listener) -> None:
    """Play and record every episode of the plan, or stop at an error that all the others would meet too."""
    plays = ((task, repeat) for repeat in range(plan.config.repeats) for task in plan.tasks)

    async def keep_playing() -> None:
        async with EnvProcess(plan.world, watch=plan.config.watch) as env:
            for task, repeat in plays:
                episode, error = await play_episode(plan, env, task, repeat, writer, listener)
                writer.append(episode)
                listener.episode_ended(episode)
                if isinstance(error, FatalModelError | InputError):
                    raise error

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(plan.config.concurrency or 1, plan.episode_count)):
                group.create_task(keep_playing())
    except ExceptionGroup as failures:
        _, unrecorded = failures.split((FatalModelError, InputError))
        if unrecorded:
            raise unrecorded.exceptions[0] from None
