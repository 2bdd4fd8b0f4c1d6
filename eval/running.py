"""One run from its plan to its folder: the player, then the baselines, then the dashboards."""

import logging
import shutil
from contextlib import AbstractAsyncContextManager, ExitStack, aclosing
from pathlib import Path
from typing import Any

from ..envs.errors import require_extra
from ..envs.latency.modes import parse_latency
from ..envs.settings import WorldSettings
from .config import RunConfig
from .dashboards import send_metrics
from .hosts.core import Host
from .hosts.local import LocalHost
from .plan import Plan, Planner
from .progress import Progress
from .record.folder import BASELINES, Run, baseline_folder
from .record.manifest import Manifest
from .record.writer import RunWriter
from .scheduler import play_all

logger = logging.getLogger(__name__)


def open_host(ray: str | None) -> AbstractAsyncContextManager[Host]:
    if ray is None:
        return aclosing(LocalHost())
    require_extra("ray", "--ray", "ray")
    from .hosts.cluster import RayHost

    return aclosing(RayHost(ray))


async def play_run(plan: Plan, host: Host, planner: Planner, *, progress: bool, go_on: bool = False) -> Run:
    """With `go_on`, a run in `plan.config.out` is completed rather than refused."""
    with ExitStack() as writing:
        async with host.open(plan) as executor:
            manifest, config = executor.manifest, plan.config
            writer = writing.enter_context(RunWriter(manifest, go_on=go_on))
            privileged = " (privileged)" * manifest.model.privileged
            logger.info("Recording %s%s in %s", config.model, privileged, writer.folder)
            with Progress(writer.unplayed_count, show=progress, watch=config.watch) as shown:
                await play_all(executor, writer, shown)
        if plan.latency.timed:  # Baselines that are there drew from fewer of the player's times.
            shutil.rmtree(writer.folder / BASELINES, ignore_errors=True)
        for name in manifest.baselines if writer.any_scored else ():
            baseline = await planner.plan(_baseline_config(manifest, name, writer.folder))
            await play_run(baseline, LocalHost(), planner, progress=progress, go_on=go_on)
    send_metrics(writer.result())
    return writer.result()


def _baseline_config(manifest: Manifest, baseline: str, folder: Path) -> RunConfig:
    """The same tasks and rules. A baseline takes no time, so in timed modes it draws from the player's times."""
    played = manifest.config
    rules: dict[str, Any] = {name: getattr(played, name) for name in WorldSettings.model_fields}
    rules["told_latency"] = None
    if parse_latency(played.latency or 0).timed:
        rules["latency"] = 0 if manifest.model.backend == "baseline" else f"recorded:{folder}"
    out = baseline_folder(folder, baseline)
    return RunConfig(model=baseline, repeats=played.repeats, frames=False, out=out, **rules)
