"""Playing a grid of settings on the same tasks."""

import logging
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....agents.backends.choice import model_key, require_server
from ....envs.launching import keeping_launcher
from ...analysis.comparison import compare_arms
from ...analysis.comparison.result import Comparison
from ...analysis.runs import Arm, Run, load_run
from ...play.blocking import wait_for
from ...play.plan import Planner
from ...play.running import Resources, open_executor, play_run
from ...play.schedule import Budget
from ...play.writer import require_free
from ...record.folder import locked
from ...record.studies import ArmRecord, write_sweep
from .grid import Grid, make_grid
from .planning import PlannedArm, plan_arms
from .side_by_side import play_side_by_side, require_side_by_side

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A sweep's `folder`, its `runs` by the names of their arms, and their `comparison` if there are several."""

    folder: Path
    runs: dict[str, Run]
    comparison: Comparison | None

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self.runs.values())

    def _repr_html_(self) -> str:
        return (self.comparison or next(iter(self.runs.values())))._repr_html_()


def sweep(
    file: str | os.PathLike[str] | None = None,
    *,
    base: Mapping[str, Any] | None = None,
    axes: Mapping[str, Sequence[Any] | Mapping[str, Sequence[Any]]] | None = None,
    arms: Mapping[str, Mapping[str, Any]] | None = None,
    each_block: bool = False,
    stop_early: bool = False,
    progress: bool = False,
) -> Sweep:
    """Check every arm, play the episodes that the folder lacks, and compare each arm with the first.

    The keywords are those of a sweep file, and override `file`. `base["out"]` is the folder. Bad input raises
    `InputError` before any episode is played.
    """
    grid = make_grid(Path(file) if file else None, base or {}, axes or {}, arms or {}, each_block, stop_early)
    folder, runs = wait_for(play_sweep(grid, progress=progress))
    played = [Arm(name, run) for name, run in runs.items()]
    comparison = compare_arms(played, decide_by=grid.arms[0].config.decide_by) if len(runs) > 1 else None
    return Sweep(folder, runs, comparison)


@keeping_launcher()
async def play_sweep(grid: Grid, *, progress: bool) -> tuple[Path, dict[str, Run]]:
    planner = Planner()
    folder, arms = await plan_arms(grid, planner)
    by_model: defaultdict[str, list[PlannedArm]] = defaultdict(list)
    for planned in arms:
        if not planned.has_played(len(planned.plan.tasks)):
            by_model[model_key(planned.plan.config)].append(planned)
    sent = {"thinking", "reasoning_effort", "extra_body", "temperature", "top_p"}
    configs = (planned.plan.config for group in by_model.values() for planned in group)
    for config in {(model_key(config), config.model_dump_json(include=sent)): config for config in configs}.values():
        if not config.ray:
            await require_server(config)
    if grid.stop_early:
        require_side_by_side(arms)
    episodes = sum(planned.unplayed for planned in arms)
    logger.info(
        "Sweep in %s: %d arms, %s%d episodes to play.", folder, len(arms), "at most " * grid.stop_early, episodes
    )

    runs: dict[str, Run] = {}
    require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    budget = Budget(
        arms[0].plan.config.token_limit, sum(each.earlier.summary.paid_tokens for each in arms if each.earlier)
    )
    with locked(folder):
        records = [ArmRecord(name=p.arm.name, folder=p.folder.name, settings=p.arm.varied) for p in arms]
        write_sweep(folder, records)
        waiting = [planned for group in by_model.values() for planned in group]
        async with open_executor(arms[0].plan.config.ray) as executor:
            again = f"run the same sweep again with --out {shlex.quote(str(folder))}"
            resources = Resources(executor, planner, budget, progress, again)
            if grid.stop_early:
                return folder, await play_side_by_side(arms, resources)
            for number, planned in enumerate(waiting, start=1):
                logger.info("Arm %d of %d: %s", number, len(waiting), planned.arm.name)
                runs[planned.arm.name] = await play_run(planned.plan, resources, resume=True)
    return folder, {planned.arm.name: runs.get(planned.arm.name) or load_run(planned.folder) for planned in arms}
