"""Running an evaluation from Python. The command line goes through the same functions."""

import asyncio
import contextlib
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..envs.latency.modes import parse_latency
from ..envs.settings import WorldSettings
from .config import RunConfig
from .record.folder import Run, RunWriter, baseline_folder, load_run, require_free
from .record.manifest import Manifest, describe_run

logger = logging.getLogger(__name__)


async def run_async(config: RunConfig, *, progress: bool = False) -> Run:
    """`run` for callers that have an event loop."""
    # Imported here so that `agent-eval --help` does not wait for them.
    from .plan import open_plan
    from .progress import Progress
    from .scheduler import play_all

    if config.out:
        require_free(config.out)
    with contextlib.ExitStack() as writing:
        async with open_plan(config) as plan:
            manifest = describe_run(plan)
            writer = writing.enter_context(RunWriter(manifest))
            logger.info(
                "Recording %s%s in %s", config.model, " (privileged)" * manifest.model.privileged, writer.folder
            )
            with Progress(plan.episode_count, show=progress, watch=config.watch) as listener:
                await play_all(plan, writer, listener)
        # The model has been let go by now, and the summary waits for the baselines.
        if manifest.baselines and load_run(writer.folder).summary.scored:
            for name in manifest.baselines:
                await run_async(_baseline_config(manifest, name, writer.folder), progress=progress)
    result = writer.result()
    if not progress and not result.summary.complete:
        logger.warning("The run in %s is incomplete: %s", result.folder, next(iter(result.summary.errors), ""))
    return result


def _baseline_config(manifest: Manifest, baseline: str, folder: Path) -> RunConfig:
    """The same tasks and rules. A baseline takes no time, so in timed modes it draws from the player's times."""
    played = manifest.config
    rules: dict[str, Any] = {name: getattr(played, name) for name in WorldSettings.model_fields} | {
        "told_latency": None
    }
    if parse_latency(played.latency or 0).timed:
        rules["latency"] = 0 if manifest.model.backend == "baseline" else f"recorded:{folder}"
    out = baseline_folder(folder, baseline)
    return RunConfig(model=baseline, repeats=played.repeats, frames=False, out=out, **rules)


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
