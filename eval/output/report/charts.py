"""Four kinds of chart, each as wide as a paper's column. Labels stand above their rows, so long names fit."""

import contextlib
import io
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...analysis.statistics import Estimate
from .files import SIGNATURE

ARM_COLOURS = ("#12306b", "#e89420", "#0b7479", "#d3b3f5", "#8c1d47", "#a3a52c", "#3d83c6", "#e6c9a8")
"""Dark and light in turn, so that neighbours differ in grey print too. Marks and lines also have their own forms."""
INK, MUTED, RULE, BAND, WON, LOST = "#1c2230", "#667085", "#dfe3ea", "#e9edf5", "#14573e", "#e39a85"

# The page defines each of these for light and for dark.
_CSS_NAMES = {INK: "ink", MUTED: "muted", RULE: "rule", BAND: "band", WON: "won", LOST: "lost"} | {
    colour: f"arm-{index}" for index, colour in enumerate(ARM_COLOURS)
}
_MARKERS = "osD^vPX"
_LINES = ("-", "--", "-.", ":")
_WIDTH_IN = 3.25
_LINE_IN = 0.15
_STYLE = {
    "font.size": 7.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    "xtick.color": RULE,
    "ytick.major.size": 0,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": SIGNATURE,
}


class Series(NamedTuple):
    name: str
    colour: str
    marker: str = "o"


class Chart(Figure):
    numbers: list[list[object]]
    """What it shows, as a table with its headings."""


def _estimates(xlabel: str, ylabel: str, marks: Iterable[tuple[str, object, Estimate]]) -> list[list[object]]:
    return [["Series", xlabel, ylabel, "Low", "High"], *([name, x, y.mean, y.low, y.high] for name, x, y in marks)]


class Track(NamedTuple):
    """A labelled row with a line for each series, and optionally a shaded range."""

    label: str
    note: str
    marks: Sequence[tuple[Series, Estimate]]
    band: tuple[float, float] | None = None


def numbered(number: int, name: str) -> Series:
    return Series(name, ARM_COLOURS[number % len(ARM_COLOURS)], _MARKERS[number % len(_MARKERS)])


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Charts are drawn and saved inside this, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        yield


def tracks(rows: Sequence[Track], xlabel: str, *, share: bool, bars: bool = False, legend: Sequence[Series]) -> Chart:
    """Means with their intervals, or with `bars` the means alone. A `share` is shown in percent."""
    labels = [_wrap(row.label, 54 - len(row.note)) for row in rows]
    height_in = sum(len(lines) * _LINE_IN + len(row.marks) * 0.1 + 0.1 for lines, row in zip(labels, rows, strict=True))
    figure = _figure(height_in, legend)
    axes = _axes(figure, 0, height_in, left_in=0.06)
    marks = ((series.name, row.label, value) for row in rows for series, value in row.marks)
    figure.numbers = _estimates("Row", xlabel.replace(" (%)", ""), marks)
    beside, y = axes.get_yaxis_transform(), 0.0
    for lines, row in zip(labels, rows, strict=True):
        axes.text(1, y + 0.11, row.note, transform=beside, ha="right", color=MUTED)
        for line in lines:
            axes.text(0, y + 0.11, line, transform=beside)
            y += _LINE_IN
        for series, value in row.marks:
            y += 0.1
            axes.axhline(y - 0.04, color=RULE, linewidth=0.6, zorder=0)
            if row.band:
                axes.barh(y - 0.04, row.band[1] - row.band[0], 0.1, row.band[0], color=BAND)
            if bars:
                axes.barh(y - 0.04, value.mean, 0.07, color=series.colour)
                if legend:
                    axes.plot(value.mean, y - 0.04, series.marker, color=series.colour, clip_on=False)
            else:
                if value.low is not None and value.high is not None:
                    axes.hlines(y - 0.04, value.low, value.high, color=series.colour)
                axes.plot(value.mean, y - 0.04, series.marker, color=series.colour, clip_on=False)
        y += 0.1
    axes.set(ylim=(height_in, 0), yticks=[], xlabel=xlabel)
    axes.use_sticky_edges = bars
    axes.xaxis.set_major_locator(_ticks(5))
    if share:
        axes.set_xlim(0, None if bars else 1)
        axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}")
    return figure


def histograms(panels: Sequence[tuple[str, Mapping[Series, Counter[float]]]], xlabel: str, ylabel: str) -> Chart:
    """A titled panel for each item, on the same scales. A panel's series are stacked."""
    edges = _bin_edges([value for _, stack in panels for counts in stack.values() for value in counts])
    legend = list(dict.fromkeys(series for _, stack in panels for series in stack if series.name))
    titles = [_wrap(title, 48) for title, _ in panels]
    panel_in = 1.5 if len(panels) == 1 else 0.42
    gap_in = max(map(len, titles)) * _LINE_IN + 0.1
    figure = _figure(len(panels) * (panel_in + gap_in), legend)
    figure.numbers = [["Panel", "Series", xlabel, ylabel]]
    for index, (lines, (title, stack)) in enumerate(zip(titles, panels, strict=True)):
        axes = _axes(figure, index * (panel_in + gap_in) + gap_in, panel_in, left_in=0.52)
        for up, line in enumerate(reversed(lines)):
            axes.text(0, 1 + (0.04 + up * _LINE_IN) / panel_in, line, transform=axes.transAxes)
        below = np.zeros(len(edges) - 1)
        for series, counts in stack.items():
            heights, _ = np.histogram(list(counts), edges, weights=list(counts.values()))
            figure.numbers += [[title, series.name, *pair] for pair in sorted(counts.items())]
            filled = heights > 0
            centres = (edges[:-1] + edges[1:]) / 2
            axes.bar(centres[filled], heights[filled], 0.86 * (edges[1] - edges[0]), below[filled], color=series.colour)
            below += heights
        axes.grid(axis="y")
        axes.tick_params(labelbottom=index == len(panels) - 1)
        axes.xaxis.set_major_locator(_ticks(6, whole=bool(edges[1] - edges[0] >= 1)))
        axes.yaxis.set_major_locator(_ticks(5 if len(panels) == 1 else 2, whole=True))
    top = max(axes.get_ylim()[1] for axes in figure.axes)
    for axes in figure.axes:
        axes.set(xlim=(edges[0], edges[-1]), ylim=(0, top))
    figure.axes[-1].set_xlabel(xlabel)
    middle = (figure.axes[0].get_position().y1 + figure.axes[-1].get_position().y0) / 2
    figure.text(0.035, middle, ylabel, rotation=90, rotation_mode="anchor", ha="center", color=MUTED)
    return figure


def curves(lines: Mapping[Series, Sequence[tuple[float, Estimate]]], xlabel: str, ylabel: str) -> Chart:
    """Means with their intervals. Series are set a little apart, so that no interval hides another."""
    figure = _figure(1.75, list(lines))
    axes = _axes(figure, 0.1, 1.65, left_in=0.56)
    xs = [x for points in lines.values() for x, _ in points]
    figure.numbers = _of_lines(lines, xlabel, ylabel)
    for index, (series, points) in enumerate(lines.items()):
        shift = (index - (len(lines) - 1) / 2) * 0.012 * (max(xs) - min(xs))
        ordered = sorted(points, key=lambda point: point[0])
        at, means = [x + shift for x, _ in ordered], [value.mean for _, value in ordered]
        axes.plot(at, means, _LINES[index % len(_LINES)], marker=series.marker, color=series.colour)
        for x, value in points:
            if value.low is not None and value.high is not None:
                axes.vlines(x + shift, value.low, value.high, color=series.colour, linewidth=0.8, alpha=0.6)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(axis="y")
    axes.xaxis.set_major_locator(_ticks(7, whole=True))
    axes.yaxis.set_major_locator(_ticks(6))
    return figure


def points(lines: Mapping[Series, Sequence[tuple[float, Estimate]]], xlabel: str, ylabel: str) -> Chart:
    """Means with their intervals, each at its own x. All but the first of a series are hollow, on a dotted line."""
    figure = _figure(1.75, list(lines))
    axes = _axes(figure, 0.1, 1.65, left_in=0.56)
    figure.numbers = _of_lines(lines, xlabel, ylabel)
    widest, taken = max(x for marks in lines.values() for x, _ in marks), Counter[int]()
    for series, own in lines.items():
        taken[place := round(50 * own[0][0] / (widest or 1))] += 1  # Those at one place are set a little apart.
        marks = [(x + 0.02 * (widest or 1) * (taken[place] - 1), value) for x, value in own]
        at, means = [x for x, _ in marks], [value.mean for _, value in marks]
        axes.plot(at, means, f":{series.marker}", color=series.colour, markerfacecolor="none", linewidth=0.8)
        axes.plot(at[0], means[0], series.marker, color=series.colour)
        for x, value in marks:
            if value.low is not None and value.high is not None:
                axes.vlines(x, value.low, value.high, color=series.colour, linewidth=0.8, alpha=0.6)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, (1.04 + 0.02 * max(taken.values())) * (widest or 1)))
    axes.grid(axis="y")
    axes.xaxis.set_major_locator(_ticks(5, whole=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_locator(_ticks(6))
    return figure


def _of_lines(lines: Mapping[Series, Sequence[tuple[float, Estimate]]], xlabel: str, ylabel: str) -> list[list[object]]:
    marks = ((series.name, x, value) for series, own in lines.items() for x, value in own)
    return _estimates(xlabel, ylabel.replace(" (%)", ""), marks)


def labelled(marks: Sequence[tuple[float, float, str]], filled: str, xlabel: str, ylabel: str) -> Chart:
    """Points with their names. All but one are hollow."""
    figure = _figure(1.75, [])
    axes = _axes(figure, 0.1, 1.65, left_in=0.56)
    figure.numbers = [["Name", xlabel, ylabel], *([name, x, y] for x, y, name in marks)]
    for place in dict.fromkeys(mark[:2] for mark in marks):
        names = [name for x, y, name in marks if (x, y) == place]
        axes.plot(*place, "o", color=ARM_COLOURS[0], markerfacecolor=ARM_COLOURS[0] if filled in names else "none")
        axes.annotate(", ".join(names), place, xytext=(5, 3), textcoords="offset points", color=INK)
    axes.margins(0.12)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, None))
    axes.xaxis.set_major_locator(_ticks(6, whole=True))
    axes.yaxis.set_major_locator(_ticks(5))
    return figure


def in_percent(figure: Chart) -> Chart:
    """For `curves` or `points` of a share."""
    figure.axes[0].set_ylim(-0.03, 1.03)
    figure.axes[0].yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}")
    return figure


def as_file(figure: Figure, file_format: str) -> bytes:
    """On white, with its font or the text's outlines, so that it looks the same wherever it is placed."""
    undated = {"Creator": SIGNATURE, "Date" if file_format == "svg" else "CreationDate": None}
    metadata = {"Software": SIGNATURE} if file_format == "png" else undated
    figure.savefig(file := io.BytesIO(), format=file_format, dpi=300, metadata=metadata)
    return file.getvalue()


def as_element(figure: Figure) -> str:
    """An `<svg>` that takes its colours and its font from the page."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := io.BytesIO(), format="svg", transparent=True)
    root = ElementTree.fromstring(file.getvalue())
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)
        if css := element.get("style"):
            element.set("style", re.sub(r"#\w{6}", _css_colour, css))
    root.attrib = {"viewBox": root.attrib["viewBox"]}
    return ElementTree.tostring(root, encoding="unicode")


def _css_colour(match: re.Match[str]) -> str:
    return f"var(--{_CSS_NAMES[match[0]]})" if match[0] in _CSS_NAMES else match[0]


def _ticks(most: int, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)


def _wrap(text: str, width: int) -> list[str]:
    """Up to three lines, without the characters that XML forbids. Capitals are about a fifth wider."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:200])
    return textwrap.wrap(printable, width * 5 // 6 if text.isupper() else width)[:3]


def _bin_edges(values: Sequence[float]) -> np.ndarray:
    """About 30 bins. For whole numbers each bin covers equally many, or the bars would form a comb."""
    low, high = min(0, *values), max(values)
    if all(float(value).is_integer() for value in values):
        width = max(np.ceil((high - low) / 30), 1)
        return np.arange(low - 0.5, high + width, width)
    return np.linspace(low, high if high > low else 0, 31)


def _figure(content_in: float, legend: Sequence[Series]) -> Chart:
    """With room for the x axis and the legend under the content."""
    names = [" ".join(_wrap(series.name, 50)) for series in legend]
    names = [name if len(name) <= 52 else f"{name[:22]}…{name[-29:]}" for name in names]
    columns = min(max(52 // (max(map(len, names), default=0) + 6), 1), 4)
    figure = Chart(figsize=(_WIDTH_IN, content_in + 0.42 + -(-len(names) // columns) * 0.16 + 0.04 * bool(names)))
    if names:
        keys = [Line2D([], [], color=series.colour, marker=series.marker, linestyle="") for series in legend]
        figure.legend(keys, names, loc="lower left", ncols=columns, frameon=False, borderpad=0, handlelength=0.6)
    return figure


def _axes(figure: Figure, top_in: float, height_in: float, left_in: float) -> Axes:
    whole_in = figure.get_figheight()
    width = (_WIDTH_IN - left_in - 0.14) / _WIDTH_IN
    return figure.add_axes((left_in / _WIDTH_IN, 1 - (top_in + height_in) / whole_in, width, height_in / whole_in))
