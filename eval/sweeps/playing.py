"""Playing what a sweep's folder lacks."""

import logging
import shlex
from collections import defaultdict
from pathlib import Path

from ...agents.backends.choice import model_key, open_backend
from ..playing.budget import Budget
from ..playing.plan import Planner
from ..playing.running import Shared, open_host, play_run
from ..record.folder import Run, load_run
from ..record.storage import locked
from ..record.sweep import ArmRecord, write_sweep
from ..record.writer import require_free
from .grid import Grid
from .planning import PlannedArm, plan_arms

logger = logging.getLogger(__name__)


async def play_sweep(grid: Grid, *, progress: bool) -> tuple[Path, dict[str, Run]]:
    planner = Planner()
    folder, arms = await plan_arms(grid, planner)
    by_model: defaultdict[str, list[PlannedArm]] = defaultdict(list)
    for planned in arms:
        if not planned.done:
            by_model[model_key(planned.plan.config)].append(planned)
    sent = {"thinking", "reasoning_effort", "extra_body", "temperature", "top_p"}
    configs = (planned.plan.config for group in by_model.values() for planned in group)
    for config in {(model_key(config), config.model_dump_json(include=sent)): config for config in configs}.values():
        if config.backend == "openai" and not config.ray:
            async with open_backend(config):  # Opening a server checks it, and costs nothing.
                pass
    episodes = sum(planned.unplayed for planned in arms)
    logger.info("Sweep in %s: %d arms, %d episodes to play.", folder, len(arms), episodes)

    runs: dict[str, Run] = {}
    require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    budget = Budget(arms[0].plan.config.token_limit, sum(planned.paid_tokens for planned in arms))
    with locked(folder):
        records = [ArmRecord(name=p.arm.name, folder=p.folder.name, settings=p.arm.varied) for p in arms]
        write_sweep(folder, records)
        waiting = [planned for group in by_model.values() for planned in group]
        async with open_host(arms[0].plan.config.ray) as host:
            shared = Shared(
                host, planner, budget, progress, again=f"run the same sweep again with --out {shlex.quote(str(folder))}"
            )
            for number, planned in enumerate(waiting, start=1):
                logger.info("Arm %d of %d: %s", number, len(waiting), planned.arm.name)
                runs[planned.arm.name] = await play_run(planned.plan, shared, resume=True)
    return folder, {planned.arm.name: runs.get(planned.arm.name) or load_run(planned.folder) for planned in arms}
