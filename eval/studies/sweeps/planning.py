"""Checking every arm of a grid, finding what its folder already holds, and estimating what the rest will take."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ....envs.errors import InputError
from ...analysis.runs import Run, load_run
from ...play.describing import describe_unloaded
from ...play.plan import Plan, Planner
from ...record.fingerprint import differences
from ...record.folder import EPISODES, MANIFEST, file_name, numbered, read_manifest
from ...record.manifest import Manifest
from ...record.studies import is_sweep, read_sweep
from .grid import Grid, GridArm, require_few

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedArm:
    arm: GridArm
    plan: Plan
    """Its `out` is the arm's folder."""
    manifest: Manifest
    """As far as it is known before the model is loaded."""
    earlier: Run | None
    """What its folder holds."""

    @property
    def unplayed(self) -> int:
        planned, summary = len(self.plan.tasks) * self.plan.config.repeats, self.earlier and self.earlier.summary
        return planned - summary.scored + summary.lacking_trials if summary else planned

    def has_played(self, tasks: int) -> bool:
        """Whether its folder is a complete run of so many."""
        run, plays = self.earlier, tasks * self.plan.config.repeats
        return bool(
            run
            and run.summary.complete
            and run.summary.scored == plays
            and run.manifest.baselines == self.manifest.baselines
        )

    @property
    def folder(self) -> Path:
        assert self.plan.config.out
        return self.plan.config.out


async def plan_arms(grid: Grid, planner: Planner) -> tuple[Path, list[PlannedArm]]:
    """The sweep's folder, and its arms. Writes nothing."""
    named = grid.arms[0].config.out is not None
    if named and (grid.folder / MANIFEST).exists():
        raise InputError(f"{grid.folder} holds a single run. Choose another --out for the sweep.")
    plans = [(arm, await _plan(arm, planner)) for arm in grid.arms]
    if grid.each_block:
        require_few(sum(1 + len(plan.prompt.blocks) for _, plan in plans))
        plans += [shorter for arm, plan in list(plans) for shorter in await _without_each_block(arm, plan, planner)]
        if len(plans) == len(grid.arms):
            raise InputError("No arm has a template with a block to leave out. Use a model, and {% block %} tags.")
    wanted = {arm.name: await describe_unloaded(plan) for arm, plan in plans}
    # A server's weights can change under one name and path, so only the user can say that they have not.
    knowable = all(plan.config.backend != "openai" for _, plan in plans)
    folders = numbered(grid.folder)
    while True:
        folder = next(folders)
        if named or not folder.exists():
            return folder, list(_placed(folder, plans, wanted))
        if knowable and is_sweep(folder):
            arms = list(_placed(folder, plans, wanted))
            kept = {name for planned in arms for name in (planned.arm.name, planned.folder.name)}
            if all(arm.name in kept or arm.folder in kept for arm in read_sweep(folder).arms):
                return folder, arms


async def _plan(arm: GridArm, planner: Planner) -> Plan:
    try:
        return await planner.plan(arm.config)
    except InputError as error:
        raise InputError(f"Arm {arm.name}: {error}") from None


async def _without_each_block(arm: GridArm, plan: Plan, planner: Planner) -> list[tuple[GridArm, Plan]]:
    found = []
    for block in plan.prompt.blocks if plan.preview else ():
        without = (*arm.config.without, block)
        name = f"without {block}" if arm.name == "base" else f"{arm.name}, without {block}"
        config = arm.config.changed({"without": without})
        shorter = GridArm(name, config, {**arm.varied, "without": list(without)})
        try:
            other = await planner.plan(config)
        except InputError as error:
            logger.warning("There is no arm %s. %s", name, error)
            continue
        if other.preview != plan.preview:  # An empty block would give a copy of the arm.
            found.append((shorter, other))
    return found


def _placed(folder: Path, plans: list[tuple[GridArm, Plan]], wanted: dict[str, Manifest]) -> Iterator[PlannedArm]:
    """An arm goes on in a folder that was played by the same rules, whatever the arm was called then."""
    free = {file.parent.name: read_manifest(file.parent) for file in sorted(folder.glob(f"*/{MANIFEST}"))}
    listed = {arm.name: arm.folder for arm in read_sweep(folder).arms} if is_sweep(folder) else {}
    places: dict[str, str] = {}
    for by_name, (arm, _) in itertools.product((True, False), plans):
        # A server may move while a sweep rests. Under another name, only the address shows that it is the same.
        any_address = by_name and "base_url" not in arm.varied
        candidates = free.keys() & {listed.get(arm.name)} if by_name else free
        fitting = [name for name in candidates if name and _goes_on(free[name], wanted[arm.name], any_address)]
        if fitting and arm.name not in places:
            places[arm.name] = max(fitting, key=lambda name: len(free[name].tasks) * free[name].config.repeats)
            del free[places[arm.name]]
    taken = {entry.name.lower() for entry in folder.glob("*")}
    for arm, plan in plans:
        place = places.get(arm.name) or _new_name(arm.name, taken)
        taken.add(place.lower())
        earlier = load_run(folder / place) if (folder / place / EPISODES).exists() else None
        yield PlannedArm(arm, _in_folder(plan, folder / place), wanted[arm.name], earlier)


def _goes_on(earlier: Manifest, wanted: Manifest, any_address: bool) -> bool:
    before, now = (manifest.config.model_dump(mode="json", include={"base_url"}) for manifest in (earlier, wanted))
    return (any_address or before == now) and not differences(earlier, wanted, loaded=False)


def _new_name(arm: str, taken: set[str]) -> str:
    stem = file_name(arm.replace(", ", "_"))[:100] or "arm"
    names = itertools.chain([stem], (f"{stem}.{number}" for number in itertools.count(2)))
    return next(name for name in names if name.lower() not in taken)


def _in_folder(plan: Plan, out: Path) -> Plan:
    """Each arm is also a curve of its own on a dashboard."""
    config = plan.config
    tensorboard = config.tensorboard and config.tensorboard / out.name
    wandb = config.wandb and f"{config.wandb}/{out.name}"
    return replace(plan, config=config.changed({"out": out, "tensorboard": tensorboard, "wandb": wandb}))
