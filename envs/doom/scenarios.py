"""What a scenario is, and the stock ones."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

SUITE = "doom"


@dataclass(frozen=True)
class Scenario:
    """What ViZDoom's configuration file does not say."""

    title: str
    goal: str
    description: str = ""
    success: Literal["kill", "vest", "survival"] | None = None
    finish: str = "finished"
    """The ending's name where the map stops the game, with no death, timeout or winning kill."""
    metrics: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Any of kills and cost, with its range where that is known."""
    return_range: Sequence[float] = ()
    least_by_tic: Sequence[float] = (-math.inf, 0)
    most_by_tic: Sequence[float] = (math.inf, 0)
    """A start and a slope. No episode of at most so many tics returns less, or more."""
    constants: Sequence[str] = ()
    """The constant actions among its floors. The last is the best one."""
    expert: Literal["planner", "shooting", "gathering"] | None = None
    """A module of `expert`."""
    has_reactive_expert: bool = False
    typical_rounds: int = 100
    stock: bool = True
    max_steps: int = 2000
    """The default. With a frame at every tic, it must not come before an end that has to be survived."""

    def ending(self, *, dead: bool, timeout: bool, kills: int) -> str:
        if self.success == "kill" and kills:
            return "kill"
        return "death" if dead else "timeout" if timeout else self.finish

    def returns_within(self, tics: float) -> Sequence[float]:
        if not self.return_range or tics == math.inf:
            return self.return_range
        least, most = (start + slope * tics for start, slope in (self.least_by_tic, self.most_by_tic))
        low, high = max(self.return_range[0], least), min(self.return_range[1], most)
        return low if low < high else 0, high

    def won(self, ending: str | None) -> bool:
        return ending is not None and ending == ("timeout" if self.success == "survival" else self.success)


SCENARIOS = {
    name: Scenario(**values) for name, values in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}
