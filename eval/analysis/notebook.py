"""How results show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

from .statistics import Estimate


def figure(value: Estimate | None, metric: str) -> str:
    if value is None:
        return ""
    mean, *limits = (format(x, ".1%" if metric == "success" else "z.4g") for x in dict(value).values() if x is not None)
    return f"{mean} [{', '.join(limits)}]" if limits else mean


def html_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str] = ()) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    table = f"<table>{line('th', headings)}{''.join(line('td', row) for row in rows)}</table>"
    return f"<p><b>{escape(title)}</b></p>{table}" + "".join(f"<p>{escape(note)}</p>" for note in notes)
