"""Means with 95% intervals. Each takes one value for each task, since a task's repeats are not independent."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel

_Z = NormalDist().inv_cdf(0.975)


class Estimate(BaseModel):
    mean: float
    low: float | None
    high: float | None


def success_rate(rates: Sequence[float]) -> Estimate:
    """Wilson's interval. SciPy's takes whole counts only, and averaged repeats give fractions."""
    n, rate = len(rates), fmean(rates)
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(mean=rate, low=centre - half if rate > 0 else 0, high=centre + half if rate < 1 else 1)


def mean_value(values: Sequence[float]) -> Estimate:
    """Student's interval, or none for a single task."""
    from scipy.special import stdtrit

    mean = fmean(values)
    if len(values) < 2:
        return Estimate(mean=mean, low=None, high=None)
    half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return Estimate(mean=mean, low=mean - half, high=mean + half)
