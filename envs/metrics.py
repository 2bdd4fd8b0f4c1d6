"""A world's own measures, beside success and return."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import fmean
from typing import Any, Literal

from .errors import InputError, WorldError, did_you_mean

_REDUCTIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "last": lambda values: values[-1],
    "sum": math.fsum,
    "mean": fmean,
    "max": max,
    "min": min,
}


@dataclass(frozen=True)
class Metric:
    """A number that a world gives with its steps, in `Transition.metrics`."""

    label: str
    reduce: Literal["last", "sum", "mean", "max", "min"] = "last"
    """How an episode's value comes from those of the steps that give one."""
    range: tuple[float, float] | None = None
    """The least and the most that an episode's value can be."""
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if self.reduce not in _REDUCTIONS:
            raise ValueError(f"reduce should be one of {', '.join(_REDUCTIONS)}, not {self.reduce!r}")
        if self.range is not None and not (
            len(self.range) == 2 and -math.inf < self.range[0] < self.range[1] < math.inf
        ):
            raise ValueError(f"range should be two finite numbers, the lower first, not {self.range!r}")


def known_metric(given: str, names: Iterable[str]) -> str:
    """The measure that a flag such as `--decide-by` names, in any letter case."""
    known = {name.lower(): name for name in names if name != "rounds"}
    if (name := given.strip().lower()) not in known:
        raise InputError(f"There is no metric {given!r:.80} here.{did_you_mean(name, known)} Use {', '.join(known)}.")
    return known[name]


def checked_metrics(declared: Mapping[str, Metric], transition: Any) -> dict[str, float]:
    for name, value in transition.metrics.items():
        if name not in declared:
            raise WorldError(
                f"The game gave the metric {name!r}, which its world does not declare."
                f"{did_you_mean(str(name), declared)} Add it to World.metrics."
            )
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise WorldError(
                f"The game gave {value!r:.80} for the metric {name}. Give a finite int or float, or leave it out."
            )
    return {name: float(value) for name, value in transition.metrics.items()}


def reduced(declared: Mapping[str, Metric], steps: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """An episode's metrics. It lacks those that none of its steps gave."""
    given = list(steps)
    values = {name: [step[name] for step in given if name in step] for name in declared}
    return {name: _REDUCTIONS[declared[name].reduce](each) for name, each in values.items() if each}
