"""Running an evaluation from Python. The command line goes through the same functions."""

import logging

from .blocking import wait_for
from .config import RunConfig
from .record.folder import Run
from .record.writer import require_free

logger = logging.getLogger(__name__)


async def run_async(config: RunConfig, *, progress: bool = False) -> Run:
    """`run` for callers that have an event loop."""
    # Imported here so that `agent-eval --help` does not wait for them.
    from .plan import Planner
    from .running import open_host, play_run

    if config.out:
        require_free(config.out)
    planner = Planner()
    plan = await planner.plan(config)
    async with open_host(config.ray) as host:
        result = await play_run(plan, host, planner, progress=progress)
    if not progress and not result.summary.complete:
        logger.warning("The run in %s is incomplete: %s", result.folder, next(iter(result.summary.errors), ""))
    return result


def run(config: RunConfig, *, progress: bool = False) -> Run:
    """Play every episode of `config` and return the run folder. It also works inside a notebook's event loop.

    A fault before the first episode raises an `AgentEvalError` and writes nothing. A later one is recorded, and
    `summary.complete` is then false. With `progress`, the run reports on standard error.
    """
    return wait_for(run_async(config, progress=progress))
