"""The latency of each decision, and what the player is told of it."""

import random
from collections import deque
from dataclasses import replace
from statistics import fmean

from ..core import Observation
from .modes import TICS_PER_S, Latency, to_tics

_ESTIMATE_WINDOW = 8


class Delays:
    """The latency rules of one run. In timed modes it keeps the running estimate from episode to episode."""

    def __init__(self, latency: Latency, told_tics: int | None = None) -> None:
        self.latency = latency
        self.told_tics = told_tics
        self.recent_s: deque[float] = deque(maxlen=_ESTIMATE_WINDOW)

    def episode(self, task_id: str, repeat: int) -> "EpisodeDelays":
        """The draws depend on the task and the repeat alone, so every player meets the same ones."""
        return EpisodeDelays(self, random.Random(f"latency/{task_id}/{repeat}"))


class EpisodeDelays:
    def __init__(self, run: Delays, rng: random.Random) -> None:
        self._run = run
        self._rng = rng
        self._constant = run.latency.draw(rng) if run.latency.mode in ("fixed", "mixed") else None
        self._last_due = 0

    def expect(self, tic: int) -> int:
        """The latency that will apply to the frame of `tic`, or in timed modes an estimate. Call it once a frame."""
        if self._run.latency.timed:
            return to_tics(fmean(self._run.recent_s), self._run.latency.tics_per_s) if self._run.recent_s else 0
        drawn = self._run.latency.draw(self._rng) if self._constant is None else self._constant
        self._last_due = max(tic + drawn, self._last_due)  # A late action holds up those behind it.
        return self._last_due - tic

    def fall_due(self, tic: int) -> None:
        """Take note of when the latest action really is due."""
        self._last_due = tic

    def tell(self, expected_tics: int) -> int:
        return expected_tics if self._run.told_tics is None else self._run.told_tics

    def settle(self, expected_tics: int, model_s: float) -> int:
        """The latency of a decision that has been made."""
        if not self._run.latency.timed:
            return expected_tics
        self._run.recent_s.append(model_s)
        return to_tics(model_s, self._run.latency.tics_per_s)


def told_variables(told_tics: int, tics_per_s: float = TICS_PER_S) -> dict[str, float]:
    return {"latency": told_tics, "latency_ms": told_tics * 1000 / tics_per_s}


def with_told_latency(observation: Observation, told_tics: int, tics_per_s: float) -> Observation:
    """An observation of a game that has no tics stays as it is."""
    if observation.tic is None:
        return observation
    return replace(observation, variables={**observation.variables, **told_variables(told_tics, tics_per_s)})
