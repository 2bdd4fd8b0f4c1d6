"""A user's or a model's text in CSV, Markdown and LaTeX, where it stays text."""

import re

from .terminal import plain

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


def csv_cell(text: str) -> str:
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
