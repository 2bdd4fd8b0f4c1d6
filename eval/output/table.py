"""A paper's table of runs: a row for each, and columns for the task types or the latencies."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from ...envs.errors import InputError
from ...envs.metrics import known_metric
from ..analysis.comparison.changes import shaping_settings
from ..analysis.metrics import Metrics
from ..analysis.notes import by_note
from ..analysis.results import Results
from ..analysis.runs import Arm, Run, load_arms, load_run
from ..record.folder import BASELINES, baseline_folder
from ..record.studies import is_sweep, without_latency


@dataclass(frozen=True)
class RowSource:
    """What one run gives to a row. Runs that differ only in their latency share a row."""

    name: str
    run: Run
    results: dict[str, Results]
    """By split, with one for each task and repeat."""
    later_trials: bool = False


def read_lines(folders: Sequence[str | os.PathLike[str]]) -> list[RowSource]:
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
    arms = [arm._replace(name=f"{arm.name} ({own})") if (own := arm.run.summary.variant) else arm for arm in arms]
    settings = [
        {k: v for k, v in shaping_settings(arm.run.manifest).items() if k not in ("latency", "capacity", "env")}
        for arm in arms
    ]
    named = list(arms)
    for name in {arm.name for arm in arms}:
        places = [at for at, arm in enumerate(arms) if arm.name == name]
        namesakes = [settings[at] for at in places]
        varied = [key for own in namesakes for key in own if any(t.get(key) != own[key] for t in namesakes)]
        for at in places:
            own = {key: settings[at].get(key) for key in varied}
            apart = [f"{key}={value}" for key, value in own.items() if value not in (None, [])]
            named[at] = Arm(", ".join([name + " (privileged)" * arms[at].run.summary.privileged, *apart]), arms[at].run)
    return named


def _with_trials(arm: Arm) -> Iterator[RowSource]:
    """Success within several trials has a row of its own. Its other numbers are those of each task's last trial."""
    scored, trials = {name: split.scored for name, split in arm.run.results.splits.items()}, arm.run.manifest.trials
    first = RowSource(arm.name, arm.run, scored)
    if trials == 1:
        yield first
        return
    yield replace(first, name=f"{arm.name}, first trial")
    if not arm.run.summary.lacking_trials:  # Leaving some out would favour wins, which need no more trials.
        last = {name: Results(result.trials[-1] for result in results) for name, results in scored.items()}
        yield RowSource(f"{arm.name}, within {trials} trials", arm.run, last, later_trials=True)


def _same_play(one: RowSource, other: RowSource) -> bool:
    """Each arm of a sweep brings its own copy of a baseline."""
    first, second = one.run.manifest, other.run.manifest
    return one.name == other.name and first.config.latency == second.config.latency and first.tasks == second.tasks


class Cell(NamedTuple):
    mean: float
    tasks: int | None = None
    """`None` for a quoted score."""
    deviation: float | None = None
    """The sample standard deviation of the repeats' means."""


def _cell(results: Results, metric: str) -> Cell | None:
    """Success is in percent. There is a deviation only if every repeat covers the same tasks."""
    if not (means := results.means(metric)):
        return None
    scale = 100 if metric == "success" else 1
    repeats = [repeat.means(metric) for repeat in results.giving(metric).grouped("repeat").values()]
    whole = len(repeats) > 1 and all(len(repeat) == len(means) for repeat in repeats)
    return Cell(scale * fmean(means), len(means), scale * stdev(map(fmean, repeats)) if whole else None)


class Column(NamedTuple):
    split: str
    heading: str
    metric: str


@dataclass
class Row:
    name: str
    cells: dict[Column, Cell] = field(default_factory=dict)
    incomplete: bool = False
    stopped: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]
    notes: list[str]
    complete: bool

    def tasks(self, column: Column) -> list[int]:
        """The counts that the rows have there, in rising order."""
        return sorted({cell.tasks for row in self.rows if (cell := row.cells.get(column)) and cell.tasks})


def make_table(lines: Sequence[RowSource], metric: str | None, published: bool) -> Table:
    manifests = [line.run.manifest for line in lines]
    timed = {manifest.config.latency is not None for manifest in manifests}
    if len(timed) > 1:
        raise InputError("These runs are of different worlds. Make a table for each.")
    metrics = Metrics(manifests, [result for line in lines for results in line.results.values() for result in results])
    usual = "success" if metrics.return_is_success and timed == {False} else "return"
    metric = known_metric(metric, dict.fromkeys(("success", *metrics))) if metric else usual
    labels = {"success": "Success"} | {name: each.label for name, each in metrics.items()}
    beside = [] if timed == {True} else [name for name in ("success", *metrics.own) if name != metric]
    types = [name for manifest in manifests for name in manifest.world.task_types]

    rows: list[Row] = []
    for line in lines:
        groups = [*_groups(line, metric)]
        groups += [(Column(split, labels[name], name), own) for split, own in line.results.items() for name in beside]
        cells = {column: cell for column, results in groups if (cell := _cell(results, column.metric))}
        row = next((row for row in rows if row.name == line.name and row.cells.keys().isdisjoint(cells)), None)
        if row is None:
            twin = any(other.name == line.name for other in rows)
            rows.append(row := Row(f"{line.name} ({line.run.folder.name})" if twin else line.name))
        row.cells |= cells
        row.notes = list(dict.fromkeys([*row.notes, *_notes_of(line)]))
        row.incomplete |= not line.run.summary.complete
        row.stopped |= bool(line.run.manifest.stopped_early)
    splits = list(dict.fromkeys(split for line in lines for split in line.run.summary.splits))
    columns = {column for row in rows for column in row.cells}
    if not columns:
        raise InputError(f"No scored episode of these runs has a value of {metric}. Resume them, or change --metric.")
    ordered = sorted(columns, key=lambda column: (splits.index(column.split), _place(column, metric, types)))
    quoted = list(_quoted(lines, ordered)) if published else []
    if published and not quoted:
        raise InputError(
            "No published score belongs here. It takes a run with --protocol, on a split for which that protocol "
            "has a success rate. Leave out --published."
        )
    table = Table(ordered, rows + [row for row, _ in quoted], [], all(line.run.summary.complete for line in lines))
    table.notes.extend(_notes(table, lines, f"{labels[metric]}{' in percent' * (metric == 'success')}"))
    table.notes.extend(dict.fromkeys(source for _, source in quoted))
    return table


def _groups(line: RowSource, metric: str) -> Iterator[tuple[Column, Results]]:
    latency = line.run.manifest.config.latency
    for split, own in line.results.items():
        groups = {**own.grouped("task_type"), "All": own} if latency is None else {f"Latency {latency}": own}
        yield from ((Column(split, heading, metric), results) for heading, results in groups.items())


def _place(column: Column, metric: str, types: list[str]) -> tuple[object, ...]:
    """The types, All and then the other metrics; or latencies in tics by size and then the other modes."""
    name, tics = column.heading, column.heading.removeprefix("Latency ")
    rank = types.index(name) if name in types else int(tics) if tics.isdecimal() else 10**9
    return column.metric != metric, name == "All", rank, name


def _quoted(lines: Sequence[RowSource], columns: Sequence[Column]) -> Iterator[tuple[Row, str]]:
    whole = [column for column in columns if column.metric == "success" and column.heading in ("All", "Success")]
    usual = [line.run.manifest for line in lines if not line.run.summary.variant]
    protocols = {protocol.name: protocol for manifest in usual if (protocol := manifest.protocol)}
    for name, protocol in protocols.items():
        for score in protocol.published:
            if cells := {
                column: Cell(score.success[column.split]) for column in whole if column.split in score.success
            }:
                source = f"Quoted, not measured here, and for the protocol's own games and prompt: {score.source}."
                yield Row(f"{score.model}, {name} (quoted)", cells), source


def _notes(table: Table, lines: Sequence[RowSource], what: str) -> Iterator[str]:
    yield f"{what}."
    if any(cell.deviation is not None for row in table.rows for cell in row.cells.values()):
        repeats = " or ".join(map(str, sorted({line.run.summary.repeats for line in lines} - {1})))
        yield (
            f"± is the sample standard deviation of the means of {repeats} repeats on the same tasks. It shows how "
            "much another repeat may differ, and is no confidence interval."
        )
    if any(len(table.tasks(column)) > 1 for column in table.columns):
        yield "The rows cover different numbers of tasks. The CSV has the count of each cell."
    elif unlike := next((c.split for c in table.columns if len(_task_sets(lines, c.split)) > 1), None):
        yield f"The rows cover different tasks{_shared_tasks(lines, unlike)}."
    first_trials = [(line.name.removesuffix(", first trial"), line) for line in lines if not line.later_trials]
    for name, line in first_trials:
        summary = line.run.summary
        if not summary.complete:
            counts = f"{summary.planned} episodes planned, {summary.scored} scored, {summary.failed} failed"
            yield f"* {name} is incomplete: {counts}."
    yield from by_note((name + _at_latency(line, lines), _notes_of(line)) for name, line in first_trials)


def _notes_of(line: RowSource) -> list[str]:
    """The baselines of a run would repeat what it says of its protocol and its tasks."""
    return [] if line.run.folder.parent.name == BASELINES else line.run.summary.all_notes


def _at_latency(line: RowSource, lines: Sequence[RowSource]) -> str:
    """Where runs share a row and not their notes."""
    alike = all(_notes_of(other) == _notes_of(line) for other in lines if other.name == line.name)
    return (
        "" if alike or line.run.manifest.config.latency is None else f" at latency {line.run.manifest.config.latency}"
    )


def _shared_tasks(lines: Sequence[RowSource], split: str) -> str:
    shared = max(len(one & other) for one, other in combinations(_task_sets(lines, split), 2))
    return f", but some share up to {shared} of them, so they are not independent runs" if shared else ""


def _task_sets(lines: Sequence[RowSource], split: str) -> set[frozenset[str]]:
    return {tasks for line in lines if (tasks := frozenset(result.task for result in line.results.get(split, ())))}
