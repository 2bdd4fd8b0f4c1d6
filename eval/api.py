"""Running an evaluation from Python. The command line goes through the same functions."""

import logging
import os
from pathlib import Path
from typing import Any

from ..envs.errors import AgentEvalError as AgentEvalError, InputError as InputError
from ..envs.launching import keeping_launcher
from .analysis.runs import Run
from .config import RunConfig
from .play.blocking import wait_for
from .play.plan import Planner, RecordedInputs
from .play.resuming import open_run, resumed_config
from .play.running import Resources, open_executor, play_run
from .play.schedule import Budget
from .play.writer import require_free

logger = logging.getLogger(__name__)


async def run_async(config: RunConfig, *, progress: bool = False) -> Run:
    """`run` for callers that have an event loop."""
    if config.out:
        require_free(config.out)
    return await play(config, progress)


def run(config: RunConfig, *, progress: bool = False) -> Run:
    """Play every episode of `config` and return the run folder. It also works inside a notebook's event loop.

    A fault before the first episode raises an `AgentEvalError` and writes nothing. A later one is recorded, and
    `summary.complete` is then false; only a full disk raises. With `progress`, the run reports on standard error.
    """
    return wait_for(run_async(config, progress=progress))


def resume(folder: str | os.PathLike[str], *, progress: bool = False, **changes: Any) -> Run:
    """Play the episodes of a run that are missing or failed, by its recorded template, settings and model commit.

    `changes` are settings that say where and how fast it is played, such as `base_url` or `token_limit`.
    """
    run = open_run(Path(folder))
    config = resumed_config(run, changes)
    return run if config is None else wait_for(play(config, progress, run))


@keeping_launcher()
async def play(config: RunConfig, progress: bool, earlier: Run | None = None, *, go_on: bool = False) -> Run:
    """With `go_on`, a run in `config.out` is completed if it was played by the same rules."""
    planner = Planner()
    plan = await planner.plan(config, earlier and RecordedInputs.of(earlier.manifest))
    budget = Budget(config.token_limit, earlier.summary.paid_tokens if earlier else 0)
    async with open_executor(config.ray) as executor:
        result = await play_run(
            plan, Resources(executor, planner, budget, progress), resume=go_on or earlier is not None
        )
    if not progress and not result.summary.complete:
        logger.warning("The run in %s is incomplete: %s", result.folder, next(iter(result.summary.errors), ""))
    return result
