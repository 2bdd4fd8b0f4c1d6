"""`run.json`: everything that is known about a run before its first episode."""

import contextlib
import platform
from datetime import UTC, datetime
from importlib import metadata
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...agents.core import PlayerInfo
from ...envs.core import Task, World
from ..config import RunConfig

if TYPE_CHECKING:
    from ...prompts.template import Prompt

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
    """`None` for a baseline, which reads no prompt."""
    versions: dict[str, str]
    platform: str
    tasks: list[PlannedTask]


def describe_run(config: RunConfig, world: World, tasks: list[Task], prompt: "Prompt", player: PlayerInfo) -> Manifest:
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
        template=None if player.backend == "baseline" else template,
        versions=versions,
        platform=platform.platform(),
        tasks=[PlannedTask(id=task.id, split=task.split, game_sha256=task.sha256) for task in tasks],
    )
