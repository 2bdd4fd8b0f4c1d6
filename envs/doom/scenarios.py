"""What a scenario is, and the stock ones."""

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

    def won(self, ending: str | None) -> bool:
        return ending is not None and ending == ("timeout" if self.success == "survival" else self.success)


SCENARIOS = {
    name: Scenario(**values) for name, values in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}
