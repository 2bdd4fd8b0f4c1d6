"""Tables in CSV, Markdown and LaTeX, in which a user's or a model's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ...envs.terminal import plain

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
    # After the \\ that ends a row, LaTeX would read these as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$"}
)


def _one_line(text: str) -> str:
    return plain(" ".join(text.split())).plain


def _csv_cell(text: str) -> str:
    """Spreadsheets run a cell that starts with one of these signs, quoted or not."""
    text = _one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def markdown(text: str) -> str:
    """Signs are left alone where they can mean nothing, as an underscore within a word, so the source stays legible."""
    inline = re.sub(r"[\\`*|<&~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return re.sub(r"^(\d*)([#>]|[-+.)](?= |$)|-(?=-))", r"\1\\\2", inline)


def latex(text: str) -> str:
    escaped = _one_line(text).translate(_LATEX)
    return re.sub(r"(?<![^ }])-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))


def csv_table(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """The columns after the first `text_columns` stand to the right."""
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    lines = (map(markdown, headings), rule, *(map(markdown, row) for row in rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def latex_row(cells: Iterable[str]) -> str:
    return " & ".join(map(latex, cells)) + r" \\"


def latex_table(columns: str, head: Iterable[str], rows: Iterable[Sequence[str]]) -> str:
    """A tabular for the booktabs package. `head` is in LaTeX already."""
    opening = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return "\n".join([*opening, *head, r"\midrule", *map(latex_row, rows), r"\bottomrule", r"\end{tabular}"])
