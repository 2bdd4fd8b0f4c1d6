"""Keeping `--concurrency` episodes in flight."""

import asyncio

from ..envs.errors import AgentEvalError, FatalModelError, InputError
from ..envs.process import EnvProcess
from .episode import play_episode
from .plan import Plan
from .play import Listener, Play
from .realtime import RealtimeEpisode
from .record.folder import RunWriter


async def play_all(plan: Plan, writer: RunWriter, listener: Listener) -> None:
    """Play and record every episode of the plan, or stop at an error that all the others would meet too."""
    config = plan.config
    waiting = ((task, repeat) for repeat in range(config.repeats) for task in plan.tasks)
    realtime = plan.delays.latency.mode == "realtime"
    frames = config.frames or plan.agent.info.backend != "baseline"

    async def keep_playing() -> None:
        async with EnvProcess(plan.world, watch=config.watch, frames=frames) as env:
            for task, repeat in waiting:
                play = Play(plan, task, repeat, writer, listener)
                try:
                    outcome = await (RealtimeEpisode(play, env).play() if realtime else play_episode(play, env))
                except AgentEvalError as error:
                    outcome = error
                episode = play.episode(outcome)
                writer.append(episode)
                listener.episode_ended(episode)
                if isinstance(outcome, FatalModelError | InputError):
                    raise outcome

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(config.concurrency or 1, plan.episode_count)):
                group.create_task(keep_playing())
    except ExceptionGroup as failures:
        _, unrecorded = failures.split((FatalModelError, InputError))
        if unrecorded:
            raise unrecorded.exceptions[0] from None
