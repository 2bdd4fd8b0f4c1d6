"""One run from its plan to its folder: the player, then the baselines, then the dashboards."""

import asyncio
import logging
import shlex
import shutil
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...envs.errors import StorageError, require_extra
from ...envs.latency.modes import parse_latency
from ...envs.settings import WorldSettings
from ..config import RunConfig
from ..dashboards import send_metrics
from ..record.folder import MANIFEST, Run, baseline_folder, load_run
from ..record.manifest import BLIND, Manifest
from ..record.writer import RunWriter, new_folder
from .budget import Budget
from .hosts.core import Host
from .hosts.local import LocalHost
from .plan import Plan, Planner, Recorded
from .progress import Progress
from .scheduler import Scheduler

logger = logging.getLogger(__name__)


def open_host(ray: str | None) -> AbstractAsyncContextManager[Host]:
    if ray is None:
        return aclosing(LocalHost())
    require_extra("ray", "--ray")
    from .hosts.cluster import RayHost

    return aclosing(RayHost(ray))


@dataclass(frozen=True)
class Shared:
    """What the runs of one command share."""

    host: Host
    planner: Planner
    budget: Budget
    progress: bool
    again: str | None = None
    """How to play the rest, where that is not `agent-eval resume`."""


def resume_command(folder: Path, config: RunConfig) -> str:
    key = ("--api-key-env", config.api_key_env) if config.api_key_env else ()
    return shlex.join(("agent-eval", "resume", str(folder), *key))


async def play_run(plan: Plan, shared: Shared, *, resume: bool = False) -> Run:
    """With `resume`, a run in `plan.config.out` is completed rather than refused."""
    with ExitStack() as writing:
        async with shared.host.open(plan) as executor:
            manifest, config = executor.manifest, plan.config
            folder = config.out or new_folder(manifest)
            shared = replace(shared, again=shared.again or f"run: {resume_command(folder, config)}")
            writing.enter_context(_explaining_stops(folder, shared))
            writer = writing.enter_context(RunWriter(folder, manifest, resume=resume))
            privileged = " (privileged)" * manifest.model.privileged
            logger.info("Recording %s%s in %s", config.model, privileged, folder)
            with Progress(writer.unplayed_count, show=shared.progress, watch=config.watch) as shown:
                await Scheduler(executor, writer, shared.budget, shown).play(plan.tasks)
        if plan.latency.timed:  # Baselines that are there drew from fewer of the player's times.
            for name in {*manifest.baselines} - {BLIND}:
                shutil.rmtree(baseline_folder(folder, name), ignore_errors=True)
        async with aclosing(LocalHost()) as local:
            for name in manifest.baselines if writer.any_scored else ():
                own = shared if name == BLIND else replace(shared, host=local, budget=Budget(None))
                await _play_baseline(name, plan, manifest, folder, own, resume=resume)
    if shared.budget.why_stop and not writer.result().summary.complete:
        logger.warning("%s", shared.budget.why_stop)
    send_metrics(writer.result())
    return writer.result()


async def _play_baseline(
    name: str, plan: Plan, manifest: Manifest, folder: Path, shared: Shared, *, resume: bool
) -> None:
    """In the splits that have it. The blind control is the player itself, on the same host and budget."""
    tasks = [task for task in plan.tasks if name in manifest.of_split(task.split).baselines]
    if name == BLIND:
        config, same = _blind_config(plan, folder), replace(Recorded.of(manifest), tasks=tasks)
        assert config.out
        shared.budget.spent += load_run(config.out).summary.paid_tokens if (config.out / MANIFEST).exists() else 0
    else:
        config = _baseline_config(manifest, name, folder)
        same = Recorded(tasks, None, None if plan.latency.timed else manifest.latency_pool)
    await play_run(await shared.planner.plan(config, same), shared, resume=resume)


@contextmanager
def _explaining_stops(folder: Path, shared: Shared) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        again = shared.again if (folder / MANIFEST).exists() else "start again"
        raise StorageError(
            f"Cannot write {error.filename or folder}: {error.strerror}. All that was played is kept. "
            f"Make room or mend the disk, then {again}"
        ) from None
    except asyncio.CancelledError:
        logger.info("All that was played is kept. To play the rest, %s", shared.again)
        raise


def _blind_config(plan: Plan, folder: Path) -> RunConfig:
    off = {**dict.fromkeys(("baselines", "blind_control", "frames"), False), **dict.fromkeys(("tensorboard", "wandb"))}
    return plan.config.model_copy(update=off | {"blind": True, "out": baseline_folder(folder, BLIND)})


def _baseline_config(manifest: Manifest, baseline: str, folder: Path) -> RunConfig:
    """The same tasks and rules. A baseline takes no time, so in timed modes it draws from the player's times."""
    played = manifest.config
    rules: dict[str, Any] = {name: getattr(played, name) for name in WorldSettings.model_fields}
    rules |= {"told_latency": None, "blind": False, "observation": None, "early_end": played.early_end}
    if parse_latency(played.latency or 0).timed:
        rules["latency"] = 0 if manifest.model.backend == "baseline" else f"recorded:{folder}"
    out = baseline_folder(folder, baseline)
    return RunConfig(model=baseline, repeats=played.repeats, frames=False, out=out, **rules)
