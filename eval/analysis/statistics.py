"""Means with 95% intervals. An interval takes one value for each task, since a task's repeats are not independent."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)

Range = tuple[float, float]
"""The least and the most that a value can be."""


class Estimate(BaseModel):
    mean: float
    low: float | None
    high: float | None


class Bounds(BaseModel):
    """What a mean can still come to, whatever its missing values turn out to be."""

    worst: float
    best: float


def bounds(known: Sequence[float], count: int, possible: Range) -> Bounds | None:
    """Of the mean of `count` values. `None` if all are known."""
    if (missing := count - len(known)) <= 0:
        return None
    least, most = min([possible[0], *known]), max([possible[1], *known])
    return Bounds(worst=(math.fsum(known) + missing * least) / count, best=(math.fsum(known) + missing * most) / count)


def success_rate(rates: Sequence[float]) -> Estimate:
    """Wilson's interval. SciPy's takes whole counts only, and averaged repeats give fractions."""
    n, rate = len(rates), fmean(rates)
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(mean=rate, low=centre - half if rate > 0 else 0, high=centre + half if rate < 1 else 1)


@cache
def student_limit(degrees: int) -> float:
    """The t that holds 95% between -t and t. Importing SciPy for it would take longer than a short run does.

    This is Newton's method on the angle a = atan(t / √degrees), whose density is a power of cos(a).
    """
    scale = 2 * math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi)
    angle = math.atan(_Z / math.sqrt(degrees))
    for _ in range(8):
        sine, cosine = math.sin(angle), math.cos(angle)
        share, term = (2 * angle / math.pi, 2 * sine * cosine / math.pi) if degrees % 2 else (0.0, sine)
        for power in range(degrees % 2, degrees - 1, 2):
            share += term
            term *= cosine**2 * (power + 1) / (power + 2)
        angle += (0.95 - share) / (scale * cosine ** (degrees - 1))
    return math.tan(angle) * math.sqrt(degrees)


def mean_value(values: Sequence[float], possible: Range | None = None) -> Estimate:
    """Student's interval, or none for a single task.

    Where the `possible` values are known, each limit moves out to allow for rare ones that the sample lacks, and stays
    within them.
    """
    mean = fmean(values)
    if len(values) < 2:
        return Estimate(mean=mean, low=None, high=None)
    half = student_limit(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    if possible is None:
        return Estimate(mean=mean, low=mean - half, high=mean + half)
    least, most = min(possible[0], mean, *values), max(possible[1], mean, *values)
    below, above = (max(half, score_margin(values, distance)) for distance in (mean - least, most - mean))
    return Estimate(mean=mean, low=max(mean - below, least), high=min(mean + above, most))


def score_margin(values: Sequence[float], distance: float) -> float:
    """How far the true mean may lie from that of `values`, towards a possible value at `distance` from it.

    Mixing in that value with weight w moves the mean by w d, and makes the variance (1 - w)(s² + w d²). The margin is
    the move that equals z standard errors of the mixture. On zeros and ones it gives Wilson's limit.
    """
    if distance <= 0:
        return 0.0
    mean = fmean(values)
    k, variance = _Z**2 / len(values), fmean([(value - mean) ** 2 for value in values])
    slope = k * (distance**2 - variance)
    return (slope + math.sqrt(slope**2 + 4 * (1 + k) * k * variance * distance**2)) / (2 * (1 + k) * distance)
