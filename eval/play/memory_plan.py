"""Resolving `--memory`, and keeping the tasks that are scored out of a frozen one."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...agents.episode import Episode
from ...agents.memory.catalog import FoundMemory
from ...agents.memory.core import Experience, Render, experience_of
from ...agents.settings import NO_MEMORY, MemorySettings
from ...envs.core import Task
from ...envs.errors import InputError
from ...envs.settings import flag
from ..config import RunConfig
from ..record.folder import read_episodes, read_manifest
from ..record.manifest import Manifest

_FROZEN_BATCH = 8


@dataclass(frozen=True)
class MemoryPlan:
    found: FoundMemory
    source: Sequence[Experience]
    """Empty where it learns online."""
    sha256: str
    notes: Sequence[str] = ()


def memory_defaults(config: RunConfig) -> dict[str, Any]:
    """With `--memory none`, as in a sweep's baseline, its other flags are dropped."""
    if config.memory != NO_MEMORY:
        return {"memory_batch": config.memory_batch or (_FROZEN_BATCH if config.memory_from else 1)}
    unset = {name: field.default for name, field in MemorySettings.model_fields.items()}
    if "memory" not in config.model_fields_set and (
        idle := [name for name in unset if getattr(config, name) != unset[name]]
    ):
        raise InputError(f"{flag(idle[0])} has no meaning without --memory. Add one, such as --memory similar:2.")
    return unset


def plan_memory(config: RunConfig, found: FoundMemory, tasks: Sequence[Task], render: Render) -> MemoryPlan:
    if config.ray:
        raise InputError("A memory lives in one process, so --memory does not go with --ray. Leave that out.")
    if not (folder := config.memory_from):
        return MemoryPlan(found, (), _sha256(sorted(task.id for task in tasks)))
    manifest = read_manifest(folder)
    learnt = last_trials(manifest, read_episodes(folder), render)
    source = [
        learnt[key]
        for repeat in range(manifest.config.repeats)
        for t in manifest.tasks
        if (key := (t.id, repeat)) in learnt
    ]
    if not source:
        raise InputError(f"{folder} has no scored episode to build a memory from. Resume it, or name another run.")
    played = {episode.task for episode in source}
    known = {
        mark for t in manifest.tasks if t.id in played for mark in _marks(Task(t.id, t.split, sha256=t.game_sha256))
    }
    if shared := [task.id for task in tasks if known & _marks(task)]:
        raise InputError(
            f"{folder} holds {len(shared)} of the {len(tasks)} tasks that would be scored, such as {shared[0]}. "
            "Build the memory from other tasks, such as a split for training or --seed 2000000."
        )
    player = manifest.model.id + ", which is privileged" * manifest.model.privileged
    note = f"Its memory was built from {len(source):,} episodes of {player}."
    return MemoryPlan(found, source, _sha256(map(repr, source)), [note])


def last_trials(manifest: Manifest, episodes: Iterable[Episode], render: Render) -> dict[tuple[str, int], Experience]:
    """By task and repeat. A failed episode teaches nothing."""
    last = (episode for episode in episodes if episode.status == "ok" and manifest.is_last_trial(episode))
    return {(each.task, each.repeat): experience_of(each, manifest.world.goal_prefix, render) for each in last}


def _marks(task: Task) -> set[object]:
    """A game with a file is known by that or by its id, in any split. A seed is known in its scenario, in any suite."""
    return (
        {task.sha256, task.id}
        if task.sha256 and not task.id.isdecimal()
        else {(task.split, task.id.removeprefix(f"{task.split}/"))}
    )


def _sha256(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
