"""Numbers as the page and the plots write them."""

from ..record.summary import SplitSummary
from ..statistics import Bounds, Estimate


def headline(split: SplitSummary) -> str:
    """The field that a split is judged by. In a text world the return is the success rate over again."""
    return "return_" if split.latency else "success"


def number(value: float, field: str) -> str:
    form = {"success": ".1%", "normalised": ".3f", "tokens": ",.0f"}.get(field, ",.1f")
    return format(value, form).replace("-", "\u2212")


def interval(value: Estimate, field: str) -> str:
    if value.low is None or value.high is None:
        return ""
    return f"{number(value.low, field)} to {number(value.high, field)}"


def bounds(value: Bounds, field: str) -> str:
    return f"At worst {number(value.worst, field)}, at best {number(value.best, field)}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
