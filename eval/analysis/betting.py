"""A test of a bounded mean that may be read after every value, whatever their shape (Waudby-Smith and Ramdas, 2024).

Several players bet on each value's side of the mean under test, each with a fixed share of its wealth. If that mean is
true the bets are fair, and the players' wealth ever grows k times over with a chance of at most 1 in k.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .statistics import Range

_STAKES = np.array([0.1, 0.3, 0.5, 0.7, 0.85, 0.98])
_LOG_WEIGHTS = np.log(np.array([0.08, 0.14, 0.2, 0.22, 0.16, 0.2]) / 2)
"""Half is bet on each side. Low stakes suit a small lead over many values, and high ones a steady lead."""


def log_wealth(values: Sequence[float], tested: float, possible: Range, times: float = 1) -> float:
    """With `times`, what it would be after that many times as many values like these."""
    gaps = np.asarray(values) - tested
    sides = [gaps / (tested - end) for end in possible if end != tested]
    grown = [_LOG_WEIGHTS + times * np.log1p(np.outer(_STAKES, side)).sum(axis=1) for side in sides]
    return float(np.logaddexp.reduce(np.concatenate(grown)))


def p_value(values: Sequence[float], possible: Range) -> float:
    """For a mean of 0."""
    return math.exp(-max(log_wealth(values, 0, possible), 0))


def limits(values: Sequence[float], possible: Range, alpha: float) -> Range:
    """Of the means that are not rejected. With a chance of 1 - `alpha` they hold the true one at every reading."""
    mean = float(np.mean(values))
    low, high = (
        boundary(lambda tested: log_wealth(values, tested, possible) >= -math.log(alpha), mean, end) for end in possible
    )
    return low, high


def boundary(rejects: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where a test turns. It is `outside` if the test rejects nothing."""
    for _ in range(32 if inside != outside else 0):
        middle = (inside + outside) / 2
        inside, outside = (inside, middle) if rejects(middle) else (middle, outside)
    return outside
