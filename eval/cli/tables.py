"""Tables on the terminal. They fit its width, and never break a number or an interval."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

from rich import box
from rich.cells import cell_len
from rich.table import Table

from ...envs.terminal import plain, stdout

_GAP = 2
_WORD_OR_INTERVAL = re.compile(r"\[[^\[\]\n]{1,30}\]|\S+")
_LONGEST_UNBROKEN = 24
"""A longer word is a name or a model's text, and may be folded."""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: bool = False) -> None:
    """Empty columns are left out, and those that do not fit follow in another table. `numbers` stand to the right."""
    rows = list(rows)
    filled = [any(column) for column in zip(*rows, strict=True)]
    columns = list(compress(zip(headings, *rows, strict=True), filled))
    if not columns:
        return
    first, *others = columns
    while True:
        count = len(others)
        while count > 1 and sum(_least(column) + _GAP for column in (first, *others[:count])) - _GAP > stdout.width:
            count -= 1
        _print_columns([first, *others[:count]], numbers)
        if not (others := others[count:]):
            return


def _least(column: Sequence[str]) -> int:
    parts = (part for cell in column for part in _WORD_OR_INTERVAL.findall(cell))
    return min(max(map(cell_len, parts), default=1), _LONGEST_UNBROKEN)


def _print_columns(columns: Sequence[Sequence[str]], numbers: bool) -> None:
    widths = [
        min(max(cell_len(line) for cell in column for line in cell.split("\n")), stdout.width) for column in columns
    ]
    least = list(map(_least, columns))
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - stdout.width):
        widths[max(range(len(widths)), key=lambda at: widths[at] - least[at])] -= 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, _GAP - 1), pad_edge=False)
    fitted = [[plain(_fitted(cell, width)) for cell in column] for column, width in zip(columns, widths, strict=True)]
    for at, (column, width) in enumerate(zip(fitted, widths, strict=True)):
        table.add_column(column[0], width=width, justify="right" if at and numbers else "left", overflow="fold")
    for row in list(zip(*fitted, strict=True))[1:]:
        table.add_row(*row)
    stdout.print(table)
    stdout.print()


def _fitted(cell: str, width: int) -> str:
    """An interval that does not fit beside its mean goes under it, whole."""
    return "\n".join(line if cell_len(line) <= width else line.replace(" [", "\n[") for line in cell.split("\n"))
