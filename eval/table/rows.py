"""Which rows a table has: the runs, their later trials, and their baselines."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..comparison.changes import shaping_settings
from ..record.episodes import Episode
from ..record.folder import Run, baseline_folder, load_run
from ..record.sweep import Arm, is_sweep, load_arms, without_latency


@dataclass(frozen=True)
class Line:
    """What one run gives to a row. Runs that differ only in their latency share a row."""

    name: str
    run: Run
    episodes: Sequence[Episode]
    """Scored and without their steps, one for each task and repeat."""
    later_trials: bool = False


def read_lines(folders: Sequence[str | os.PathLike[str]]) -> list[Line]:
    arms = [
        arm if is_sweep(Path(folder)) else Arm(_title(arm.run), arm.run)
        for folder in folders
        for arm in load_arms([folder])
    ]
    arms = _told_apart([Arm(without_latency(arm.name) or _title(arm.run), arm.run) for arm in arms])
    lines = [line for arm in arms for line in _with_trials(arm)]
    for baseline in _told_apart(list(_baselines(arms))):
        for line in _with_trials(baseline):
            if not any(_same_play(line, other) for other in lines):
                lines.append(line)
    return lines


def _title(run: Run) -> str:
    protocol = run.manifest.protocol
    return run.summary.model.rpartition("/")[2] + (f", {protocol.name}" if protocol else "")


def _baselines(arms: Sequence[Arm]) -> Iterator[Arm]:
    for arm in arms:
        protocol = arm.run.manifest.protocol
        for name in (name for name in arm.run.manifest.baselines if name not in arm.run.summary.missing_baselines):
            title = name + (f", {protocol.name}" if protocol else "")
            yield Arm(title, load_run(baseline_folder(arm.run.folder, name)))


def _told_apart(arms: Sequence[Arm]) -> list[Arm]:
    """Runs of one name get the settings in which they differ, apart from those that choose a column."""
    settings = [
        {k: v for k, v in shaping_settings(arm.run.manifest).items() if k not in ("latency", "capacity", "env")}
        for arm in arms
    ]
    named = []
    for arm, own in zip(arms, settings, strict=True):
        namesakes = [theirs for other, theirs in zip(arms, settings, strict=True) if other.name == arm.name]
        apart = [f"{key}={value}" for key, value in own.items() if any(t.get(key) != value for t in namesakes)]
        privileged = " (privileged)" * arm.run.summary.privileged
        named.append(Arm(", ".join([arm.name + privileged, *apart]), arm.run))
    return named


def _with_trials(arm: Arm) -> Iterator[Line]:
    """Success within several trials has a row of its own. Its other numbers are those of each task's last trial."""
    scored = [episode.model_copy(update={"steps": []}) for episode in arm.run.episodes() if episode.status == "ok"]
    first, trials = (
        Line(arm.name, arm.run, [episode for episode in scored if not episode.trial]),
        arm.run.manifest.trials,
    )
    if trials == 1:
        yield first
        return
    yield replace(first, name=f"{arm.name}, first trial")
    if not arm.run.summary.lacking_trials:  # Leaving some out would favour wins, which need no more trials.
        last = list(filter(arm.run.manifest.is_last_trial, scored))
        yield Line(f"{arm.name}, within {trials} trials", arm.run, last, later_trials=True)


def _same_play(one: Line, other: Line) -> bool:
    """Each arm of a sweep brings its own copy of a baseline."""
    first, second = one.run.manifest, other.run.manifest
    return one.name == other.name and first.config.latency == second.config.latency and first.tasks == second.tasks
