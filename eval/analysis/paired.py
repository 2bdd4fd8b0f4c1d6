"""Testing the difference between two players on the same tasks. `docs/reference/comparing.md` gives the reasons.

It loads NumPy, so whatever a plain run loads imports it inside a function.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Literal

import numpy as np

from . import betting
from .statistics import ALPHA, Estimate, Groups, Range, over_streams, overall_mean, weighted

FEWEST_WITHOUT_RANGE = 30
"""So many groups show an episode that comes once in ten times with a chance of 96%."""
FEWEST_STREAMS = 6

_EARLY_SHARE, _LAST_SHARE = 0.4, 0.85
"""Of the errors, for all looks at a split that has an end, and for the look at all of it. Most errors of the one are
also errors of the other. `benchmarks/verdicts.py` measures their sum."""
_MOST_TASKS_NEEDED = 100_000
_MOST_TOTALS = 20_000
_HOPELESS_Z = NormalDist().inv_cdf(0.03)


@dataclass(frozen=True)
class Difference:
    """Of an arm from its baseline."""

    gains: Groups
    """For each task, in the mean of its repeats."""
    width: float
    """Between the least and the most that a player can get, or else that either got."""
    bounded: bool = True
    """Whether it is the former."""
    ends: bool = False
    """Whether the split has a last task."""
    first_gains: Groups | None = None
    """In the first repeat, once all of such a split is paired."""

    @cached_property
    def mean(self) -> float:
        return round(overall_mean(self.gains), 12) + 0.0

    @property
    def testable(self) -> bool:
        return self.width > 0 and (self.bounded or len(self.gains) >= FEWEST_WITHOUT_RANGE)

    @cached_property
    def tested(self) -> tuple[Literal["betting", "mcnemar", "sign_flip"], float, float]:
        """The test with the most evidence, its own p-value, and that p-value allowing for any number of looks."""
        agree = self.testable and self.mean * fmean(self._means) > 0
        bets = betting.p_value(self._means, self._possible) if agree else 1.0
        if self.first_gains is None or not self.testable:
            return "betting", bets, min(bets / self._share, 1)
        # More repeats would be more looks, so they must bear out the first and cannot make up for it.
        same_side = self.mean * overall_mean(self.first_gains) > 0
        flips = [sign_flip_p(list(map(math.fsum, gains))) for gains in (self.gains, self.first_gains)]
        # This is the chance of meeting no group that goes fully the other way, if there are enough to undo the lead.
        unseen = (1 + abs(self.mean) / self.width) ** -len(self.gains)
        last = max(*flips, unseen) if same_side else 1.0
        if bets / _EARLY_SHARE < min(last / _LAST_SHARE, 1):
            return "betting", bets, bets / _EARLY_SHARE
        single = all(len(group) == 1 and group[0] in (-1, 0, 1) for group in self.gains)
        return "mcnemar" if single else "sign_flip", last, min(last / _LAST_SHARE, 1)

    @property
    def p(self) -> float:
        return self.tested[2]

    def limits(self, alpha: float = ALPHA) -> Range | None:
        """Tango's for a whole split. Otherwise they hold however the run came to stop where it did."""
        if not self.testable:
            return None
        if self.first_gains is None:
            low, high = betting.limits(self._means, self._possible, alpha * self._share)
        else:
            scaled = np.clip(np.array(weighted(self.gains)) / self.width, -1, 1)
            low, high = (side * self.width * _tango_low(side * scaled, alpha) for side in (1, -1))
        return min(low, self.mean) + 0.0, max(high, self.mean) + 0.0

    def smallest(self, level: float) -> float | None:
        """About the least difference that would show at `level`, with as much disagreement as this one has."""
        if not (limits := self.limits(level)):
            return None
        gains = [abs(gain) for group in self.gains for gain in group]
        # Where a task is won or lost, even a clean sweep takes so many.
        swept = (
            math.ceil(math.log2(2 / (level * _LAST_SHARE))) / len(gains)
            if {*gains} <= {0, 1} and self.width == 1
            else 0
        )
        smallest = max(self.mean - limits[0] if self.mean >= 0 else limits[1] - self.mean, swept)
        return smallest if smallest <= self.width else None

    def tasks_needed(self, level: float) -> int | None:
        """How many more like these would bring the p-value to `level`. `None` if no likely number would."""
        tasks = sum(map(len, self.gains))
        most = _MOST_TASKS_NEEDED / tasks

        def decides(times: float) -> bool:
            return betting.log_wealth(self._means, 0, self._possible, times) >= -math.log(level * self._share)

        if not (self.width and most > 1 and decides(most)):
            return None
        least = 1 if self.bounded else FEWEST_WITHOUT_RANGE / len(self.gains)
        return max(math.ceil(tasks * (max(betting.boundary(decides, 1, most), least) - 1) - 1e-3), 1)

    def is_hopeless(self, level: float, played: float, to_the_end: bool) -> bool:
        """Whether the rest is unlikely to bring a verdict, once this share of the tasks is `played`.

        The chance is that of a normal score, with the true difference as uncertain as these tasks leave it.
        """
        sums = list(map(math.fsum, self.gains))
        z = abs(math.fsum(sums)) / (math.hypot(*sums) or 1)
        by_bets = math.sqrt(2 * math.log(3 / (level * self._share)))
        needed = NormalDist().inv_cdf(1 - level * _LAST_SHARE / 2) if to_the_end else by_bets
        return z - needed * math.sqrt(played) < _HOPELESS_Z * math.sqrt(1 - played)

    @cached_property
    def _means(self) -> list[float]:
        return list(map(fmean, self.gains))

    @property
    def _possible(self) -> Range:
        return -self.width, self.width

    @property
    def _share(self) -> float:
        return _EARLY_SHARE if self.ends else 1.0


@dataclass(frozen=True)
class StreamDifference(Difference):
    """Where a side learns online. Streams share their tasks, so the lead has to hold over both."""

    streams: Sequence[float] = ()
    """The gain in each."""

    @cached_property
    def tested(self) -> tuple[Literal["betting", "mcnemar", "sign_flip"], float, float]:
        """Only the signs of the streams are taken for chance, since their range is far narrower than an episode's."""
        gains, first = [[gain] for gain in self.streams], [[gain] for gain in self.streams[:FEWEST_STREAMS]]
        by_streams = Difference(
            gains, max(map(abs, self.streams)), True, True, first if len(first) == FEWEST_STREAMS else None
        )
        by_tasks = Difference(self.gains, self.width, self.bounded, self.ends, self.first_gains)
        return max(by_streams.tested, by_tasks.tested, key=lambda tested: tested[2])

    def limits(self, alpha: float = ALPHA) -> Range | None:
        low, high = super().limits(alpha) or (None, None)
        found = over_streams(Estimate(mean=self.mean, low=low, high=high), self.streams, self._possible)
        return None if found.low is None or found.high is None else (found.low, found.high)

    def tasks_needed(self, level: float) -> int | None:
        return None


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


def sign_flip_p(values: Sequence[float]) -> float:
    """The exact two-sided test, which on -1, 0 and 1 is McNemar's. Values with no common unit are rounded to one."""
    whole = np.rint(np.array(values) * 720_720 / (max(map(abs, values)) or 1)).astype(int)
    unit = max(np.gcd.reduce(whole), np.abs(whole).sum() / _MOST_TOTALS, 1)
    counts = np.rint(whole / unit).astype(int)
    sizes = np.abs(counts[counts != 0])
    chances = np.zeros((sizes.sum() - abs(counts.sum())) // 2 + 1)
    """At index k, that the sizes which go the minority's way add up to k."""
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size]
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def _tango_low(differences: np.ndarray, alpha: float) -> float:
    """The lower limit of Tango's score interval, extended from -1, 0 and 1 to any values between -1 and 1.

    The variance is that of the likeliest distribution on [-1, 1] with the mean under test. That distribution weights
    each task by 1 / (1 + tilt * (difference - tested)) and puts what is left on -1, so a sample with few wins or none
    does not pass for a certain one. The score statistic then comes to n * (mean - tested) * tilt.
    """
    z, mean = NormalDist().inv_cdf(1 - alpha / 2), fmean(differences)

    def rejects(tested: float) -> bool:
        critical_tilt, gaps = z**2 / (len(differences) * (mean - tested)), differences - tested
        return critical_tilt * (1 + tested) < 1 and (gaps / (1 + critical_tilt * gaps)).sum() > 0

    return betting.boundary(rejects, mean, -1.0)
