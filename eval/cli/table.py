"""`agent-eval table`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.cells import cell_len

from ...envs.errors import InputError
from ...envs.terminal import complain, plain, print_data, say, stdout
from ..output import table_formats
from ..output.table import Table, make_table, read_lines
from ..record.folder import MANIFEST
from ..record.studies import is_sweep
from .flags import Switch, located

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
    made = make_table(read_lines(_only_runs(list(map(located, runs)))), metric, published)
    if format == "text":
        _print(made)
    else:
        print_data(_WRITERS[format](made))
    if not made.complete:
        complain("Error: a run is incomplete. Resume it before you publish this table.", "red")
    return 0 if made.complete else 1


def _only_runs(folders: list[Path]) -> list[Path]:
    """A pattern such as runs/* also finds exports and reports."""
    others = [each for each in folders if each.exists() and not ((each / MANIFEST).exists() or is_sweep(each))]
    if others and len(others) < len(folders):
        complain(f"Left out, since they are no runs: {', '.join(map(str, others))}")
        return [each for each in folders if each not in others]
    return folders


def _print(made: Table) -> None:
    """A row's numbers are never folded. Where they do not fit beside its name, they go under it."""
    for split, columns in table_formats.by_split(made):
        rows = [[split, *table_formats.headings(columns)], *table_formats.text_rows(made, columns)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        fits = sum(widths) + 2 * len(columns) <= stdout.width
        for index, (name, *cells) in enumerate(rows):
            style = "" if index else "bold"
            if not fits:
                stdout.print(plain(name, style))
            say(
                "  ".join([(name + " " * (widths[0] - cell_len(name))) * fits, *map(str.rjust, cells, widths[1:])]),
                style,
            )
        stdout.print()
    for note in made.notes:
        stdout.print(plain(note))
