"""Means with 95% intervals. The unit is a group of tasks that belong together, such as the games of one goal."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)

Range = tuple[float, float]
"""The least and the most that a value can be."""

Groups = Sequence[Sequence[float]]
"""For each group, the value of each of its tasks. A task that belongs with no other is a group."""

_FEW_EVENTS = ((1.5, 0.0513), (2.5, 0.1777), (3.5, 0.2726))
"""Where one, two or three events were seen, their true rate may be this share of it (Brown, Cai and DasGupta)."""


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


def overall_mean(groups: Groups) -> float:
    return fmean([value for group in groups for value in group])


def weighted(groups: Groups) -> list[float]:
    """A value for each group. They have the tasks' mean, and a large group lies further from it, as it weighs more."""
    mean, usual_size = overall_mean(groups), fmean(map(len, groups))
    return [fmean(g) if len(g) == usual_size else mean + len(g) / usual_size * (fmean(g) - mean) for g in groups]


def likely_range(values: Sequence[float], possible: Range | None) -> Range:
    """With none known, it ends as far beyond the values as they lie apart, but not on the other side of 0."""
    least, most = min(values), max(values)
    if possible:
        return min(possible[0], least), max(possible[1], most)
    low, high = 2 * least - most, 2 * most - least
    return max(low, 0) if least >= 0 else low, min(high, 0) if most <= 0 else high


def success_rate(groups: Groups) -> Estimate:
    """For single wins and losses it is Wilson's interval, but wider where there are under four of either."""
    mean, values = overall_mean(groups), weighted(groups)
    spread = fmean([(value - mean) ** 2 for value in values]) / len(values)
    binary = {*values} <= {0, 1}

    def margin(distance: float) -> float:
        events = distance**2 * (1 - distance) / spread if spread else math.inf
        few = next((distance * (1 - share) for most, share in _FEW_EVENTS if events < most), 0.0)
        return min(max(score_margin(values, distance), few if binary else _student_margin(values)), distance)

    return Estimate(mean=mean, low=mean - margin(mean), high=mean + margin(1 - mean))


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


def _student_margin(values: Sequence[float]) -> float:
    return student_limit(len(values) - 1) * stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def mean_value(groups: Groups, possible: Range | None = None) -> Estimate:
    """Student's interval, with each limit moved out to allow for rare values that the sample lacks."""
    mean, values = overall_mean(groups), weighted(groups)
    least, most = likely_range([mean, *(value for group in groups for value in group)], possible)
    if len(values) < 2 or (least == most and not possible):
        return Estimate(mean=mean, low=None, high=None)
    below, above = (max(_student_margin(values), score_margin(values, far)) for far in (mean - least, most - mean))
    return Estimate(mean=mean, low=max(mean - below, least), high=min(mean + above, most))


def over_streams(found: Estimate, means: Sequence[float], possible: Range | None) -> Estimate:
    """It is widened to Student's interval of the streams' `means`. One stream gives none."""
    if len(means) < 2 or found.low is None or found.high is None:
        return Estimate(mean=found.mean, low=None, high=None)
    (least, most), margin = possible or (-math.inf, math.inf), _student_margin(means)
    low, high = max(found.mean - margin, least), min(found.mean + margin, most)
    return Estimate(mean=found.mean, low=min(low, found.low), high=max(high, found.high))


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
