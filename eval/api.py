"""Running an evaluation from Python. The command line goes through the same functions."""

import asyncio
import contextlib
import logging
from concurrent.futures import ThreadPoolExecutor

from .config import RunConfig
from .record.folder import Run, RunWriter, require_free

logger = logging.getLogger(__name__)


async def run_async(config: RunConfig, *, progress: bool = False) -> Run:
    """`run` for callers that have an event loop."""
    # Imported here so that `agent-eval --help` does not wait for them.
    from .plan import open_plan
    from .progress import Progress
    from .record.manifest import describe_run
    from .scheduler import play_all

    if config.out:
        require_free(config.out)
    async with open_plan(config) as plan:
        manifest = describe_run(plan.config, plan.world, plan.tasks, plan.prompt, plan.agent.info)
        with RunWriter(manifest) as writer:
            logger.info("Recording in %s", writer.folder)
            with Progress(plan.episode_count, show=progress, watch=config.watch) as listener:
                await play_all(plan, writer, listener)
    result = writer.result()
    if not progress and not result.summary.complete:
        logger.warning("The run in %s is incomplete: %s", result.folder, next(iter(result.summary.errors), ""))
    return result


def run(config: RunConfig, *, progress: bool = False) -> Run:
    """Play every episode of `config` and return the run folder. It also works inside a notebook's event loop.

    A fault before the first episode raises an `AgentEvalError` and writes nothing. A later one is recorded, and
    `summary.complete` is then false. With `progress`, the run reports on standard error.
    """
    # The loop gets a thread of its own, since the caller's thread may be running one.
    loop = asyncio.new_event_loop()
    task = loop.create_task(run_async(config, progress=progress))

    async def outcome() -> Run:
        return await task

    def drive() -> Run:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(outcome())

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(drive).result()
        except KeyboardInterrupt:
            with contextlib.suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(task.cancel)
            raise
