"""From runs to a table's columns, cells and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from ...envs.errors import InputError
from ...envs.metrics import known_metric
from ...envs.registry import ENVS
from ..record.episodes import Episode
from ..record.folder import BASELINES
from ..record.standing import by_note
from .cells import Cell, cell_of, value_of
from .rows import Line

_TYPE_ORDER = [name for entry in ENVS.values() for name in entry.world.task_type_names.values()]


class Column(NamedTuple):
    split: str
    heading: str
    metric: str


@dataclass
class Row:
    name: str
    cells: dict[Column, Cell] = field(default_factory=dict)
    marks: str = ""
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


def make_table(lines: Sequence[Line], metric: str | None, published: bool) -> Table:
    declared = {name: each for line in lines for name, each in line.run.manifest.metrics.items()}
    timed = [line.run.manifest.config.latency is not None for line in lines]
    if len(set(timed)) > 1:
        raise InputError("These runs are of different worlds. Make a table for each.")
    wins_only = all(e.return_ == e.success for line in lines for e in line.episodes) and not timed[0]
    metric = known_metric(metric, declared) if metric else "success" if wins_only else "return"
    labels = {"success": "Success", "return": "Return"} | {name: each.label for name, each in declared.items()}
    beside = [] if timed[0] else [name for name in ("success", *declared) if name != metric]

    rows: list[Row] = []
    for line in lines:
        found = ((column, cell_of(some, value_of(column.metric))) for column, some in _groups(line, metric))
        cells = {column: cell for column, cell in found if cell}
        for split in line.run.summary.splits:
            own = [episode for episode in line.episodes if episode.split == split]
            cells |= {Column(split, labels[m], m): cell for m in beside if (cell := cell_of(own, value_of(m)))}
        row = next((row for row in rows if row.name == line.name and row.cells.keys().isdisjoint(cells)), None)
        if row is None:
            twin = any(other.name == line.name for other in rows)
            rows.append(row := Row(f"{line.name} ({line.run.folder.name})" if twin else line.name))
        row.cells |= cells
        row.notes = list(dict.fromkeys([*row.notes, *_notes_of(line)]))
        row.marks = "*" if row.marks or not line.run.summary.complete else ""
    splits = list(dict.fromkeys(split for line in lines for split in line.run.summary.splits))
    columns = {column for row in rows for column in row.cells}
    if not columns:
        raise InputError(f"No scored episode of these runs has a value of {metric}. Resume them, or change --metric.")
    ordered = sorted(columns, key=lambda column: (splits.index(column.split), _place(column, metric)))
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


def _groups(line: Line, metric: str) -> Iterator[tuple[Column, list[Episode]]]:
    latency = line.run.manifest.config.latency
    for split in line.run.summary.splits:
        own = [episode for episode in line.episodes if episode.split == split]
        if latency is not None:
            yield Column(split, f"Latency {latency}", metric), own
            continue
        for name in {episode.task_type for episode in own if episode.task_type}:
            yield Column(split, name, metric), [episode for episode in own if episode.task_type == name]
        yield Column(split, "All", metric), own


def _place(column: Column, metric: str) -> tuple[object, ...]:
    """The types, All and then the other metrics; or latencies in tics by size and then the other modes."""
    name, tics = column.heading, column.heading.removeprefix("Latency ")
    rank = _TYPE_ORDER.index(name) if name in _TYPE_ORDER else int(tics) if tics.isdecimal() else 10**9
    return column.metric != metric, name == "All", rank, name


def _quoted(lines: Sequence[Line], columns: Sequence[Column]) -> Iterator[tuple[Row, str]]:
    whole = [column for column in columns if column.metric == "success" and column.heading in ("All", "Success")]
    protocols = {protocol.name: protocol for line in lines if (protocol := line.run.manifest.protocol)}
    for name, protocol in protocols.items():
        for score in protocol.published:
            if cells := {
                column: Cell(score.success[column.split]) for column in whole if column.split in score.success
            }:
                source = f"Quoted, not measured here, and for the protocol's own games and prompt: {score.source}."
                yield Row(f"{score.model}, {name} (quoted)", cells), source


def _notes(table: Table, lines: Sequence[Line], what: str) -> Iterator[str]:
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


def _notes_of(line: Line) -> list[str]:
    """The baselines of a run would repeat what it says of its protocol and its tasks."""
    return [] if line.run.folder.parent.name == BASELINES else line.run.summary.all_notes


def _at_latency(line: Line, lines: Sequence[Line]) -> str:
    """Where runs share a row and not their notes."""
    alike = all(_notes_of(other) == _notes_of(line) for other in lines if other.name == line.name)
    return (
        "" if alike or line.run.manifest.config.latency is None else f" at latency {line.run.manifest.config.latency}"
    )


def _shared_tasks(lines: Sequence[Line], split: str) -> str:
    shared = max(len(one & other) for one, other in combinations(_task_sets(lines, split), 2))
    return f", but some share up to {shared} of them, so they are not independent runs" if shared else ""


def _task_sets(lines: Sequence[Line], split: str) -> set[frozenset[str]]:
    return {tasks for line in lines if (tasks := frozenset(e.task for e in line.episodes if e.split == split))}
