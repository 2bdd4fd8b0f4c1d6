"""A table as text cells, Markdown, CSV and LaTeX."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from .table import Cell, Column, Table
from .text_tables import csv_table, latex, latex_row, latex_table, markdown, markdown_table

_CSV_HEADINGS = ("name", "split", "column", "metric", "mean", "deviation_over_repeats", "tasks", "status", "notes")


def by_split(table: Table) -> Iterator[tuple[str, list[Column]]]:
    return ((split, list(columns)) for split, columns in groupby(table.columns, lambda column: column.split))


def headings(columns: Sequence[Column]) -> list[str]:
    return [column.heading[:1].upper() + column.heading[1:] for column in columns]


def text_rows(table: Table, columns: Sequence[Column]) -> Iterator[list[str]]:
    """The counts of tasks, and then each row that has a cell in these columns."""
    counts = [table.tasks(column) for column in columns]
    yield ["Tasks", *("-".join(map(str, dict.fromkeys((each[0], each[-1])))) for each in counts)]
    for row in table.rows:
        if any(column in row.cells for column in columns):
            yield [
                row.name + " (stopped early)" * row.stopped + "*" * row.incomplete,
                *(_text(table, column, row.cells.get(column)) for column in columns),
            ]


def _text(table: Table, column: Column, cell: Cell | None) -> str:
    if cell is None:
        return "-"
    if cell.tasks is None:
        return f"{cell.mean:g}"
    means = (other.mean for row in table.rows for key, other in row.cells.items() if key.metric == column.metric)
    form = "z.2f" if column.metric != "success" and max(map(abs, means)) < 10 else "z.1f"
    return f"{cell.mean:{form}}" + ("" if cell.deviation is None else f" ± {cell.deviation:{form}}")


def to_markdown(table: Table) -> str:
    """A table for each split, since Markdown has no heading over several columns."""
    blocks = [markdown_table([split, *headings(own)], text_rows(table, own), 1) for split, own in by_split(table)]
    return "\n\n".join([*blocks, "\n".join(f"- {markdown(note)}" for note in table.notes)]) + "\n"


def to_csv(table: Table) -> str:
    """A line for each cell, with unrounded numbers."""
    lines: list[tuple[object, ...]] = [_CSV_HEADINGS]
    for row in table.rows:
        for column, cell in ((column, row.cells[column]) for column in table.columns if column in row.cells):
            measured = "incomplete" if row.incomplete else "stopped_early" if row.stopped else "measured"
            status = "quoted" if cell.tasks is None else measured
            lines.append((row.name, *column, cell.mean, cell.deviation, cell.tasks, status, " ".join(row.notes)))
    return csv_table(lines)


def to_latex(table: Table) -> str:
    """A tabular for the booktabs package with the splits side by side, and the notes as a paragraph."""
    spans, rules, first = [], [], 2
    for split, columns in by_split(table):
        spans.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{latex(split)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + len(columns) - 1}}}")
        first += len(columns)
    counts, *rows = text_rows(table, table.columns)
    head = [
        " & ".join(["", *spans]) + r" \\",
        " ".join(rules),
        latex_row(["", *headings(table.columns)]),
        latex_row(counts),
    ]
    return "\n".join([latex_table("l" + "r" * len(table.columns), head, rows), "", *map(latex, table.notes)]) + "\n"
