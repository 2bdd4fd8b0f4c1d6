"""`run.json`: everything that is known about a run before its first episode."""

import hashlib
import json
import platform
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ...agents.core import PlayerInfo, installed_versions
from ...envs.registry import providing_packages
from ..config import INCIDENTAL, RunConfig

if TYPE_CHECKING:
    from ..playing.plan import Plan

FORMAT_VERSION = 2
"""Format 2 adds fields to format 1. Their defaults say what a run of format 1 did."""

_COUNTED_OTHERWISE = ("prompt", "games", "episodes", "repeats", "checkpoint", "revision", "baselines")


class TemplateRecord(BaseModel):
    name: str
    source: str
    parents: dict[str, str]
    """The sources of the built-in templates that it extends or includes."""
    sha256: str

    @property
    def sources(self) -> dict[str, str]:
        return {self.name: self.source, **self.parents}


class PlannedTask(BaseModel):
    id: str
    split: str
    game_sha256: str | None


class Manifest(BaseModel):
    format_version: int
    created_at: datetime
    config: RunConfig
    model: PlayerInfo
    fingerprint: str | None = None
    """Of the player's weights, script or code, where they can be seen."""
    template: TemplateRecord | None
    """`None` for a baseline or a policy, which reads no prompt."""
    latency_pool: dict[str, int] | None
    """In recorded mode, how often each latency occurred in the earlier run."""
    baselines: list[str]
    """The players whose runs belong in `baselines/`."""
    versions: dict[str, str]
    later_versions: list[dict[str, str]] = []
    """Those that differed when the run was continued."""
    discarded_tokens: int = 0
    """Of failed episodes that were replaced. They count towards `--token-limit`."""
    platform: str
    working_folder: Path | None = None
    """Where its relative paths start."""
    tasks: list[PlannedTask]

    def rules(self) -> dict[str, Any]:
        """What shapes an episode and is known before the player is opened. Files count by content, not by name."""
        settings = self.config.model_dump(mode="json", exclude={*INCIDENTAL, *_COUNTED_OTHERWISE})
        if self.latency_pool:
            settings["latency"] = self.latency_pool
        return {**settings, "template": self.template and self.template.sha256, "fingerprint": self.fingerprint}

    def covers(self, other: "Manifest") -> bool:
        """Whether it plans every play that `other` does."""
        planned = {(task.id, task.split, task.game_sha256) for task in self.tasks}
        same_tasks = all((task.id, task.split, task.game_sha256) in planned for task in other.tasks)
        return same_tasks and self.config.repeats >= other.config.repeats

    def digest(self) -> str:
        whole = [self.rules(), self.model.model_dump(), self.versions, [task.model_dump() for task in self.tasks]]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()


def differences(earlier: Manifest, later: Manifest) -> list[str]:
    """Why the episodes of the two cannot go into one folder."""
    before = {**earlier.rules(), "model id": earlier.model.id, **earlier.model.details}
    now = {**later.rules(), "model id": later.model.id, **later.model.details}
    if earlier.fingerprint is None:
        del before["fingerprint"]
    unequal = [name for name in before if before[name] != now.get(name)]
    return unequal if later.covers(earlier) else [*unequal, "tasks"]


def other_versions(earlier: Manifest, later: Manifest) -> dict[str, str]:
    return {name: now for name, now in later.versions.items() if earlier.versions.get(name, now) != now}


def describe_run(plan: "Plan", player: PlayerInfo, concurrency: int | None) -> Manifest:
    config, world, prompt, latency = plan.config, plan.world, plan.prompt, plan.latency
    parents = {name: source for name, source in prompt.sources.items() if name != prompt.name}
    template = TemplateRecord(
        name=prompt.name, source=prompt.sources[prompt.name], parents=parents, sha256=prompt.sha256
    )
    packages = installed_versions(("agent-eval", "jinja2", *providing_packages(config.env), *world.packages))
    return Manifest(
        format_version=FORMAT_VERSION,
        created_at=datetime.now(UTC),
        config=config.model_copy(update={"concurrency": concurrency}),
        model=player,
        fingerprint=plan.fingerprint,
        template=None if player.backend in ("baseline", "python") else template,
        latency_pool=Counter(str(tics) for tics in latency.values) if latency.run else None,
        baselines=[*world.floors, "expert"] if config.baselines else [],
        versions={"python": platform.python_version(), **packages, **player.versions},
        platform=platform.platform(),
        working_folder=Path.cwd(),
        tasks=[PlannedTask(id=task.id, split=task.split, game_sha256=task.sha256) for task in plan.tasks],
    )
