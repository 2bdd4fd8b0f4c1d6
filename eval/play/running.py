"""One run from its plan to its folder: the player, then the baselines, then the dashboards."""

import asyncio
import logging
import shlex
import shutil
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...envs.errors import StorageError, require_extra
from ...envs.settings import WorldSettings
from ..analysis.runs import Run, load_run
from ..config import RunConfig
from ..output.dashboards import send_metrics
from ..record.folder import MANIFEST, baseline_folder
from ..record.manifest import BLIND, Manifest
from .executor import Executor, LocalExecutor
from .learning import MemoryOf, Teacher, with_memory
from .plan import Plan, Planner, RecordedInputs
from .progress import ProgressDisplay
from .schedule import Budget, Schedule
from .scheduler import Scheduler
from .writer import RunWriter, new_folder

logger = logging.getLogger(__name__)


def open_executor(ray: str | None) -> AbstractAsyncContextManager[Executor]:
    if ray is None:
        return aclosing(LocalExecutor())
    require_extra("ray", "--ray")
    from .cluster import RayExecutor

    return aclosing(RayExecutor(ray))


@dataclass(frozen=True)
class Resources:
    """What the runs of one command share."""

    executor: Executor
    planner: Planner
    budget: Budget
    progress: bool
    again: str | None = None
    """How to play the rest, where that is not `agent-eval resume`."""
    display: ProgressDisplay | None = None
    """For runs that play side by side."""


def resume_command(folder: Path, config: RunConfig) -> str:
    key = ("--api-key-env", config.api_key_env) if config.api_key_env else ()
    return shlex.join(("agent-eval", "resume", str(folder), *key))


async def play_run(plan: Plan, resources: Resources, *, resume: bool = False, schedule: Schedule | None = None) -> Run:
    """With `resume`, a run in `plan.config.out` is completed rather than refused. A `schedule` chooses its tasks."""
    schedule = schedule or Schedule(plan.tasks)
    manifest = await resources.executor.prepare(replace(plan, tasks=schedule.tasks))
    folder = plan.config.out or new_folder(manifest)
    resources = replace(resources, again=resources.again or f"run: {resume_command(folder, plan.config)}")
    with _explaining_stops(folder, resources), RunWriter(folder, manifest, resume=resume) as writer:
        logger.info("Recording %s%s in %s", plan.config.model, " (privileged)" * manifest.model.privileged, folder)
        own_display = ProgressDisplay(writer.unplayed_count, show=resources.progress, watch=plan.config.watch)
        with nullcontext(resources.display) if resources.display else own_display as shown:
            async with _remembering(plan, resources, writer, schedule) as (played, memory_of):
                await Scheduler(resources.executor, writer, resources.budget, shown).play(played, memory_of)
        plan, resources = replace(plan, tasks=schedule.kept()), replace(resources, display=None)
        writer.keep_tasks({task.id for task in plan.tasks})
        if plan.latency.is_the_players:  # Baselines that are there drew from fewer of the player's times.
            for name in {*manifest.baselines} - {BLIND}:
                shutil.rmtree(baseline_folder(folder, name), ignore_errors=True)
        async with aclosing(LocalExecutor()) as local:
            for name in manifest.baselines if writer.any_scored else ():
                own = resources if name == BLIND else replace(resources, executor=local, budget=Budget(None))
                await _play_baseline(name, plan, manifest, folder, own, resume=resume)
    if resources.budget.why_stop and not writer.result().summary.complete:
        logger.warning("%s", resources.budget.why_stop)
    send_metrics(writer.result())
    return writer.result()


def _remembering(
    plan: Plan, resources: Resources, writer: RunWriter, schedule: Schedule
) -> AbstractAsyncContextManager[tuple[Schedule, MemoryOf]]:
    if not plan.memory:
        return nullcontext((schedule, lambda _: (None, None)))
    assert isinstance(resources.executor, LocalExecutor)
    return with_memory(Teacher(plan, resources.executor.model_setup, writer, resources.budget), schedule)


async def _play_baseline(
    name: str, plan: Plan, manifest: Manifest, folder: Path, resources: Resources, *, resume: bool
) -> None:
    """In the splits that have it. The blind control is the player itself, on the same executor and budget."""
    tasks = [task for task in plan.tasks if name in manifest.of_split(task.split).baselines]
    if name == BLIND:
        config, same = _blind_config(plan, folder), replace(RecordedInputs.of(manifest), tasks=tasks)
        assert config.out
        resources.budget.spent += load_run(config.out).summary.paid_tokens if (config.out / MANIFEST).exists() else 0
    else:
        config = _baseline_config(manifest, name, folder)
        same = RecordedInputs(tasks, None, manifest.delays_tics)
    await play_run(await resources.planner.plan(config, same), resources, resume=resume)


@contextmanager
def _explaining_stops(folder: Path, resources: Resources) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        again = resources.again if (folder / MANIFEST).exists() else "start again"
        raise StorageError(
            f"Cannot write {error.filename or folder}: {error.strerror}. All that was played is kept. "
            f"Make room or mend the disk, then {again}"
        ) from None
    except asyncio.CancelledError:
        logger.info("All that was played is kept. To play the rest, %s", resources.again)
        raise


def _blind_config(plan: Plan, folder: Path) -> RunConfig:
    off = {**dict.fromkeys(("baselines", "blind_control", "frames"), False), **dict.fromkeys(("tensorboard", "wandb"))}
    return plan.config.changed(off | {"blind": True, "out": baseline_folder(folder, BLIND)})


def _baseline_config(manifest: Manifest, baseline: str, folder: Path) -> RunConfig:
    """The same tasks and setup. A baseline takes no time, so in timed modes it draws from the player's times."""
    played = manifest.config
    rules: dict[str, Any] = {name: getattr(played, name) for name in WorldSettings.model_fields}
    rules |= {"told_latency": None, "blind": False, "observation": None, "early_end": played.early_end}
    if manifest.latency.is_the_players:
        rules["latency"] = 0 if manifest.model.backend == "baseline" else f"recorded:{folder}"
    out = baseline_folder(folder, baseline)
    return RunConfig(model=baseline, repeats=played.repeats, frames=False, out=out, **rules)
