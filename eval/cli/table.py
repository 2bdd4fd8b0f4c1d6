"""`agent-eval table`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.cells import cell_len

from ...envs.errors import InputError
from ...envs.terminal import complain, print_data, say, stdout
from ..output import table_formats
from ..output.table import Table, make_table, read_lines
from .flags import Switch

_WRITERS = {"markdown": table_formats.to_markdown, "csv": table_formats.to_csv, "latex": table_formats.to_latex}


def table(
    *runs: Annotated[Path, Parameter(json_list=False)],
    format: Literal["text", "markdown", "csv", "latex"] = "text",
    metric: str | None = None,
    published: Switch = False,
) -> int:
    """Make a paper's table of runs, as text, Markdown, CSV or LaTeX.

    Args:
        runs: Run folders or sweeps. Each run or arm is a row, and so is each of their baselines.
        format: What to print on standard output.
        metric: What the columns hold: success, return, or a metric such as progress. By default success where that
            is the return, and else the return.
        published: Add the published scores of the runs' protocols, marked as quoted.
    """
    if not runs:
        raise InputError("Name run folders or a sweep, as in: agent-eval table runs/first runs/second")
    made = make_table(read_lines(runs), metric, published)
    if format == "text":
        _print(made)
    else:
        print_data(_WRITERS[format](made))
    if not made.complete:
        complain("Error: a run is incomplete. Resume it before you publish this table.", "red")
    return 0 if made.complete else 1


def _print(made: Table) -> None:
    """A row is never folded to fit the terminal, which would break its numbers apart."""
    for split, columns in table_formats.by_split(made):
        rows = [[split, *table_formats.headings(columns)], *table_formats.text_rows(made, columns)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for index, (name, *cells) in enumerate(rows):
            line = "  ".join([name + " " * (widths[0] - cell_len(name)), *map(str.rjust, cells, widths[1:])])
            say(line, "" if index else "bold")
        stdout.print()
    for note in made.notes:
        say(note)
