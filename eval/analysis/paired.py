"""Tests and 95% intervals for the difference between two players on the same tasks.

It loads NumPy, so whatever a plain run loads imports it inside a function.

`level` is the p-value at or under which a difference is sure to count, which Holm's method makes less than `ALPHA`.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from statistics import NormalDist, fmean, pstdev
from typing import Literal, NamedTuple

import numpy as np

from .statistics import ALPHA, Range, score_margin

Plays = Sequence[Sequence[float]]
"""For each task, the value of each repeat. Two players have the same tasks in the same order, and as many repeats."""

_MOST_TASKS_ENUMERATED = 14
_DRAWS = 10_000
_MOST_EXACT_WORK = 10**9
"""Tasks times distinct totals, which is about a second."""
_TASKS_THAT_SHOW_RARE_RETURNS = 100
_UNLIKE_SPREAD = 2


class Finding(NamedTuple):
    test: Literal["mcnemar", "sign_flip", "wild_bootstrap"]
    p: float
    low: float | None
    high: float | None
    smallest: float | None
    """The least mean difference that reaches `level` with this much disagreement. `None` with too few tasks for any."""
    unsafe: bool = False
    """Whether a small `p` may come from rare episodes that the sample lacks. Flipping signs cannot see those."""


def fewest_tasks(level: float) -> int:
    """With fewer tasks that differ, even a clean sweep has a p-value over `level`."""
    return math.ceil(math.log2(2 / level))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


def compare_success(baseline: Plays, arm: Plays, level: float = ALPHA) -> Finding:
    gains = [Fraction(round(sum(after) - sum(before)), len(after)) for before, after in zip(baseline, arm, strict=True)]
    found = success_difference(gains, max(map(len, arm)), level)
    assert found.low is not None and found.high is not None
    return found._replace(unsafe=found.test != "mcnemar" and found.low <= 0 <= found.high)


def compare_means(baseline: Plays, arm: Plays, possible: Range | None = None, level: float = ALPHA) -> Finding:
    before, after = [fmean(plays) for plays in baseline], [fmean(plays) for plays in arm]
    gains = [second - first for first, second in zip(before, after, strict=True)]
    return mean_difference(gains, level)._replace(unsafe=lead_is_unsafe(before, after, possible))


def lead_is_unsafe(before: Sequence[float], after: Sequence[float], possible: Range | None) -> bool:
    """Whether rare tasks could undo it, where the player behind gets the most or the one ahead the least.

    With no known range, the only sign of such tasks is that one player's values spread much more than the other's.
    """
    if possible is None:
        narrow, wide = sorted((pstdev(before), pstdev(after)))
        return len(before) < _TASKS_THAT_SHOW_RARE_RETURNS and narrow * _UNLIKE_SPREAD <= wide
    behind, ahead = sorted((fmean(before), fmean(after)))
    gains = [second - first for first, second in zip(before, after, strict=True)]
    return ahead - behind <= score_margin(gains, max(possible[1] - behind, ahead - possible[0]))


def success_difference(differences: Sequence[Fraction], repeats: int, level: float = ALPHA) -> Finding:
    """The exact sign-flip test, which with one repeat is McNemar's, and Tango's interval."""
    values = [float(difference) for difference in differences]
    low, high = _tango_low(np.array(values)), 0.0 - _tango_low(-np.array(values))
    parts = math.lcm(repeats, *(difference.denominator for difference in differences))
    sizes = [int(abs(difference) * parts) for difference in differences if difference]
    if len(sizes) * sum(sizes) > _MOST_EXACT_WORK:
        return mean_difference(values, level)._replace(low=low, high=high)

    p = float(_flip_p_values(sizes)[(sum(sizes) - int(abs(sum(differences)) * parts)) // 2])
    smallest = None
    if len(differences) >= fewest_tasks(level):
        sizes += [parts // repeats] * (fewest_tasks(level) - len(sizes))
        most_against = np.count_nonzero(_flip_p_values(sizes) <= level) - 1
        smallest = (sum(sizes) - 2 * int(most_against)) / parts / len(differences)
    return Finding("mcnemar" if repeats == 1 else "sign_flip", p, low, high, smallest)


def _flip_p_values(sizes: Sequence[int]) -> np.ndarray:
    """At index k, the two-sided p-value where the `sizes` that go the minority's way add up to k."""
    chances = np.zeros(sum(sizes) // 2 + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size]
        chances /= 2
    return np.minimum(2 * chances.cumsum(), 1)


def _tango_low(differences: np.ndarray) -> float:
    """The lower limit of Tango's score interval, extended from -1, 0 and 1 to any values between -1 and 1.

    The variance is that of the likeliest distribution on [-1, 1] with the mean under test. That distribution weights
    each task by 1 / (1 + tilt * (difference - tested)) and puts what is left on -1, so a sample with few wins or none
    does not pass for a certain one. The score statistic then comes to n * (mean - tested) * tilt.
    """
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    mean = fmean(differences)
    outside, inside = -1.0, mean
    while inside - outside > 1e-12:
        tested = (outside + inside) / 2
        critical_tilt = z**2 / (len(differences) * (mean - tested))
        gaps = differences - tested
        if critical_tilt * (1 + tested) < 1 and (gaps / (1 + critical_tilt * gaps)).sum() > 0:
            outside = tested
        else:
            inside = tested
    return inside


def mean_difference(differences: Sequence[float], level: float = ALPHA) -> Finding:
    """The wild bootstrap: a draw gives each task's difference from the mean under test a random sign.

    The interval holds the means that the test does not reject, so the two always agree. Resampling whole tasks, as the
    percentile bootstrap does, finds about twice too many differences at ten tasks.
    """
    values = np.array(differences, dtype=float)
    n, mean = len(values), fmean(differences)
    # A draw is as extreme as the data just when the mean under test lies between the means of its two groups of tasks.
    groups = np.concatenate([(flips @ values, flips.sum(axis=1)) for flips in _sign_flips(n)], axis=1)
    sums, counts = groups[:, (groups[1] > 0) & (groups[1] < n)]
    means = np.array([sums / counts, (values.sum() - sums) / (n - counts)])
    means[np.abs(means) <= 1e-10 * np.abs(values).max()] = 0  # Sums that cancel must tie with 0 despite rounding.
    lows, highs = np.sort(means.min(axis=0)), np.sort(means.max(axis=0))[::-1]
    draws = groups.shape[1]
    one_group = draws - len(counts)

    def limits(alpha: float) -> tuple[float, float] | None:
        rank = math.floor(alpha * draws) - one_group
        return None if rank < 0 else (min(float(lows[rank]), mean), max(float(highs[rank]), mean))

    p = (one_group + int(np.count_nonzero((lows <= 0) & (highs >= 0)))) / draws
    low, high = limits(ALPHA) or (None, None)
    strict = limits(level) if n >= fewest_tasks(level) else None
    return Finding("wild_bootstrap", p, low, high, strict and max(mean - strict[0], strict[1] - mean))


def _sign_flips(n: int) -> Iterator[np.ndarray]:
    """Rows of 0 and 1, in blocks of bounded size: all of them for few tasks, else no flip and then seeded draws."""
    if n <= _MOST_TASKS_ENUMERATED:
        yield np.arange(2**n)[:, None] >> np.arange(n) & 1
        return
    yield np.zeros((1, n))
    # NumPy keeps the raw stream of a seed the same from release to release, but not the draws of `Generator`.
    stream = np.random.PCG64(0)
    rows = max(2**20 // n, 1)
    for done in range(1, _DRAWS, rows):
        words = stream.random_raw((min(rows, _DRAWS - done), math.ceil(n / 64)))
        yield np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=n)
