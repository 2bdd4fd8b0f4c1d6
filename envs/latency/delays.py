"""The latency of each decision, and what the player is told of it."""

import itertools
import math
import random
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from ..core import Observation
from .modes import TICS_PER_S, Latency, to_tics

_ESTIMATE_WINDOW = 8
_GOLDEN = (math.sqrt(5) - 1) / 2
"""Its multiples spread the episodes' starts evenly over a trace."""


class Delays:
    """The latency rules of one run. In timed modes it keeps the running estimate from episode to episode."""

    def __init__(self, latency: Latency, told_tics: int | None = None) -> None:
        self.latency = latency
        self.told_tics = told_tics
        self.recent_s: deque[float] = deque(maxlen=_ESTIMATE_WINDOW)

    def episode(self, task_id: str, repeat: int) -> "EpisodeDelays":
        """The draws depend on the task and the repeat alone, so every player meets the same ones."""
        latency, rng = self.latency, random.Random(f"latency/{task_id}/{repeat}")
        if latency.mode == "trace":
            number = int(seed) if (seed := task_id.rpartition("/")[2]).isdecimal() else zlib.crc32(task_id.encode())
            start = int((number * _GOLDEN + repeat * math.sqrt(2)) % 1 * len(latency.values))
            return EpisodeDelays(self, (int(latency.values[at % len(latency.values)]) for at in itertools.count(start)))
        if latency.mode in ("fixed", "mixed"):
            return EpisodeDelays(self, itertools.repeat(latency.draw(rng)))
        return EpisodeDelays(self, (latency.draw(rng) for _ in itertools.count()))


class EpisodeDelays:
    def __init__(self, run: Delays, draws: Iterator[int]) -> None:
        self._run, self._latency, self._draws = run, run.latency, draws
        # The token clock must not depend on which episodes came before.
        self._recent_s = run.recent_s if run.latency.timed else deque[float](maxlen=_ESTIMATE_WINDOW)
        self._last_due = 0

    def expect(self, tic: int) -> int:
        """The latency that will apply to the frame of `tic`, or else an estimate. Call it once a frame."""
        if self._latency.is_the_players:
            first_s = 0 if self._latency.timed else self._latency.charge_s([0])
            return to_tics(fmean(self._recent_s or [first_s]), self._latency.tics_per_s)
        self._last_due = max(tic + next(self._draws), self._last_due)  # A late action holds up those behind it.
        return self._last_due - tic

    def fall_due(self, tic: int) -> None:
        """Take note of when the latest action really is due."""
        self._last_due = tic

    def tell(self, expected_tics: int) -> int:
        return expected_tics if self._run.told_tics is None else self._run.told_tics

    def settle(self, expected_tics: int, seconds: float) -> int:
        """The latency of a decision that has been made, and that the run's clock gives so many `seconds`."""
        if not self._latency.is_the_players:
            return expected_tics
        self._recent_s.append(seconds)
        return to_tics(seconds, self._latency.tics_per_s)


def told_variables(told_tics: int, tics_per_s: float = TICS_PER_S) -> dict[str, float]:
    return {"latency": told_tics, "latency_ms": told_tics * 1000 / tics_per_s}


def with_told_latency(observation: Observation, told_tics: int, tics_per_s: float) -> Observation:
    """An observation of a game that has no tics stays as it is."""
    if observation.tic is None:
        return observation
    return replace(observation, variables={**observation.variables, **told_variables(told_tics, tics_per_s)})
