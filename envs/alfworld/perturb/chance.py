"""Draws that are the same on every machine and in every version of Python."""

import random
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")


class Chance:
    """Python promises the same values only of `random()`, and not of `choice` or `shuffle`."""

    def __init__(self, seed: str) -> None:
        self._next = random.Random(seed).random

    def one_of(self, options: Sequence[T]) -> T:
        return options[int(self._next() * len(options))]

    def weighted(self, options: Sequence[T], weights: Sequence[float]) -> T:
        totals = list(accumulate(weights))
        return options[bisect(totals, self._next() * totals[-1], hi=len(totals) - 1)]
