"""Numbers as the page and the plots write them."""

from ...analysis.metrics import metric_form
from ...analysis.statistics import Bounds, Estimate

_FORMS = {"success": ".1%", "normalised": ".3f", "tokens": ",.0f", "calls": ",.1f", "rounds": ",.1f"}


def number(value: float, kind: str) -> str:
    """`kind` is one of `_FORMS`, or else the number may be of any scale."""
    form = _FORMS.get(kind) or f"z,{metric_form(value)}"
    return format(value, form).replace("-", "\u2212")


def interval(value: Estimate, kind: str) -> str:
    if value.low is None or value.high is None:
        return ""
    return f"{number(value.low, kind)} to {number(value.high, kind)}"


def bounds(value: Bounds, kind: str) -> str:
    return f"At worst {number(value.worst, kind)}, at best {number(value.best, kind)}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
