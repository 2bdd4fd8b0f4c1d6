"""Numbers as the page and the plots write them."""

from ..record.summary import SplitSummary
from ..statistics import Estimate


def headline(split: SplitSummary) -> str:
    """The field that a split is judged by. In a text world the return is the success rate over again."""
    return "return_" if split.latency else "success"


def number(value: float, field: str) -> str:
    return format(value, {"success": ".1%", "normalised": ".3f"}.get(field, ",.1f")).replace("-", "\u2212")


def interval(value: Estimate, field: str) -> str:
    if value.low is None or value.high is None:
        return ""
    return f"{number(value.low, field)} to {number(value.high, field)}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
