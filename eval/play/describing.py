"""The manifest of a plan."""

import platform
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from ...agents.backends.choice import unloaded_player
from ...agents.core import PlayerInfo, installed_versions
from ...agents.parsing.parser import PARSER_VERSIONS
from ...envs.core import World
from ...envs.registry import providing_packages, source_versions
from ...envs.user_code import hashes
from ..config import RunConfig
from ..record.manifest import BLIND, FORMAT_VERSION, Manifest, PlannedTask, SplitRecord, TemplateRecord, WorldRecord
from ..studies.protocols import with_deviations
from .plan import Plan


def describe_run(plan: Plan, player: PlayerInfo, concurrency: int | None) -> Manifest:
    config, world, prompt, latency = plan.config, plan.world, plan.prompt, plan.latency
    packages = installed_versions(("agent-eval", "jinja2", *providing_packages(config.env), *world.packages))
    plugin = plan.agent.plugin
    is_model = player.backend not in ("baseline", "python")
    parser = {"parser": str(PARSER_VERSIONS[config.parser])} if is_model and config.decode == "free" else {}
    splits = {name: _split(world.of_split(name), config) for name in dict.fromkeys(task.split for task in plan.tasks)}
    replaced = {*(config.extra_body or ()), *["top_p"] * (config.top_p is not None)}
    unchanged = {
        name: value
        for name, value in player.sampling_defaults.items()
        if name not in replaced or isinstance(value, dict)
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        created_at=datetime.now(UTC),
        config=config.changed({"concurrency": concurrency}),
        model=player.model_copy(update={"sampling_defaults": unchanged}),
        fingerprint=plan.fingerprint,
        template=TemplateRecord.of(prompt) if is_model else None,
        latency_pool=Counter(str(tics) for tics in latency.values) if latency.mode == "recorded" else None,
        latency_trace=list(map(int, latency.values)) if latency.mode == "trace" else None,
        baselines=list(dict.fromkeys(name for split in splits.values() for name in split.baselines)),
        trials=plan.agent.kind.trials,
        agent_templates=plan.agent_templates.sources,
        agent_sha256=plugin and plugin.sha256,
        memory_sha256=plan.memory and plan.memory.sha256,
        files=hashes(plan.files()),
        world=WorldRecord.of(world, world.has_clock).model_copy(
            update={"split_sizes": _sizes(plan), "variant": world.variant}
        ),
        return_range=world.return_range,
        metrics=dict(world.metrics),
        deciding_metric=config.decide_by or world.deciding_metric,
        has_success=world.has_success,
        splits={name: split for name, split in splits.items() if world.of_split(name) is not world},
        protocol=plan.protocol
        and with_deviations(
            plan.protocol,
            config,
            {**world.defaults, **prompt.defaults, "set": world.OwnSettings().model_dump(mode="json")},
        ),
        task_notes=[*world.notes_on_tasks(plan.tasks), *(plan.memory.notes if plan.memory else ())],
        versions={
            "python": platform.python_version(),
            **packages,
            **installed_versions([plugin.package] if plugin and plugin.package else []),
            **source_versions(world),
            **player.versions,
            **parser,
        },
        platform=platform.platform(),
        working_folder=Path.cwd(),
        tasks=[
            PlannedTask(id=task.id, split=task.split, game_sha256=task.sha256, group=world.group_of(task.id))
            for task in plan.tasks
        ],
    )


async def describe_unloaded(plan: Plan) -> Manifest:
    """All that is known before the model is loaded."""
    player = plan.player.info if plan.player else await unloaded_player(plan.config)
    return describe_run(plan, player, None)


def _sizes(plan: Plan) -> dict[str, int]:
    if plan.recorded:
        return plan.recorded.split_sizes
    planned = Counter(task.split for task in plan.tasks)
    return {split: size for split, count in planned.items() if (size := plan.world.size_of(split, count))}


def _split(world: World, config: RunConfig) -> SplitRecord:
    players = [*world.floors, *["tape"] * bool(world.tape), *world.scripted_players, *["expert"] * world.has_expert]
    return SplitRecord(
        return_range=world.return_range,
        metrics=dict(world.metrics),
        has_success=world.has_success,
        baselines=players * config.baselines + [BLIND] * config.blind_control,
    )
