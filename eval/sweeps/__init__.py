"""Playing a grid of settings on the same tasks."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..blocking import wait_for
from ..comparison import Comparison, compare_arms
from ..record.folder import Run
from ..record.sweep import Arm
from .grid import make_grid
from .playing import play_sweep


@dataclass(frozen=True)
class Sweep:
    """A sweep's `folder`, its `runs` by the names of their arms, and their `comparison` if there are several."""

    folder: Path
    runs: dict[str, Run]
    comparison: Comparison | None

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self.runs.values())


def sweep(
    file: str | os.PathLike[str] | None = None,
    *,
    base: Mapping[str, Any] | None = None,
    axes: Mapping[str, Sequence[Any] | Mapping[str, Sequence[Any]]] | None = None,
    arms: Mapping[str, Mapping[str, Any]] | None = None,
    each_block: bool = False,
    progress: bool = False,
) -> Sweep:
    """Check every arm, play the episodes that the folder lacks, and compare each arm with the first.

    The keywords are those of a sweep file, and override `file`. `base["out"]` is the folder. Bad input raises
    `InputError` before any episode is played.
    """
    grid = make_grid(Path(file) if file else None, base or {}, axes or {}, arms or {}, each_block)
    folder, runs = wait_for(play_sweep(grid, progress=progress))
    played = [Arm(name, run) for name, run in runs.items()]
    comparison = compare_arms(played, decide_by=grid.arms[0].config.decide_by) if len(runs) > 1 else None
    return Sweep(folder, runs, comparison)
