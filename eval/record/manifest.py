"""`run.json`: everything that is known about a run before its first episode."""

import contextlib
import platform
from collections import Counter
from datetime import UTC, datetime
from importlib import metadata
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...agents.core import PlayerInfo
from ..config import RunConfig

if TYPE_CHECKING:
    from ..plan import Plan

FORMAT_VERSION = 1


class TemplateRecord(BaseModel):
    name: str
    source: str
    parents: dict[str, str]
    """The sources of the built-in templates that it extends or includes."""
    sha256: str


class PlannedTask(BaseModel):
    id: str
    split: str
    game_sha256: str | None


class Manifest(BaseModel):
    format_version: int
    created_at: datetime
    config: RunConfig
    model: PlayerInfo
    template: TemplateRecord | None
    """`None` for a baseline or a policy, which reads no prompt."""
    latency_pool: dict[str, int] | None
    """In recorded mode, how often each latency occurred in the earlier run."""
    baselines: list[str]
    """The players whose runs belong in `baselines/`."""
    versions: dict[str, str]
    platform: str
    tasks: list[PlannedTask]


def describe_run(plan: "Plan") -> Manifest:
    config, world, prompt, player, latency = plan.config, plan.world, plan.prompt, plan.agent.info, plan.delays.latency
    parents = {name: source for name, source in prompt.sources.items() if name != prompt.name}
    template = TemplateRecord(
        name=prompt.name, source=prompt.sources[prompt.name], parents=parents, sha256=prompt.sha256
    )
    versions = {"python": platform.python_version()}
    for package in ("agent-eval", "jinja2", *world.packages, *player.packages):
        with contextlib.suppress(metadata.PackageNotFoundError):  # vLLM may be in an environment of its own.
            versions[package] = metadata.version(package)
    return Manifest(
        format_version=FORMAT_VERSION,
        created_at=datetime.now(UTC),
        config=config,
        model=player,
        template=None if player.backend in ("baseline", "python") else template,
        latency_pool=Counter(str(tics) for tics in latency.values) if latency.run else None,
        baselines=[*world.floors, "expert"] if config.baselines else [],
        versions=versions,
        platform=platform.platform(),
        tasks=[PlannedTask(id=task.id, split=task.split, game_sha256=task.sha256) for task in plan.tasks],
    )
