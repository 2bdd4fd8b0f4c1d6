"""A page that shows a run or a sweep, and why its episodes failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....envs.errors import InputError
from ....envs.metrics import known_metric
from ...analysis.comparison import compare_arms
from ...analysis.comparison.result import Comparison
from ...analysis.metrics import Metrics
from ...analysis.runs import Arm, load_arms
from ...record.studies import Search, read_search
from .overview import ArmOverview


@dataclass(frozen=True)
class Contents:
    title: str
    arms: list[ArmOverview]
    """The first is the baseline. A lone run is one arm, under its player's name."""
    unplayed_arms: list[str]
    """Those that a sweep has not reached."""
    comparison: Comparison | None = None
    not_compared: str | None = None
    """Why several arms have no comparison."""
    search: Search | None = None


def read_contents(folders: Sequence[Path], decide_by: str | None = None, baseline: str | None = None) -> Contents:
    arms, unplayed = _arms(folders)
    comparison = not_compared = None
    if decide_by is not None:
        known_metric(decide_by, Metrics([arm.run.manifest for arm in arms]))
    if len(arms) > 1 or baseline:
        try:
            comparison = compare_arms(arms, baseline, decide_by=decide_by)
            runs = {str(arm.run.folder): arm.run for arm in arms}
            arms = [Arm(named.name, runs[named.folder]) for named in comparison.arms]
        except InputError as error:
            if baseline:
                raise
            not_compared = str(error)
    elif not unplayed:
        arms = [Arm(arms[0].run.summary.model, arms[0].run)]
    title = " and ".join(folder.resolve().name for folder in folders)
    overviews = [ArmOverview(number, arm) for number, arm in enumerate(arms)]
    search = read_search(folders[0]) if len(folders) == 1 else None
    return Contents(title, overviews, unplayed, comparison, not_compared, search)


def _arms(folders: Sequence[Path]) -> tuple[list[Arm], list[str]]:
    """A sweep that was cut short gives what it has."""
    unplayed: list[str] = []
    if not (arms := load_arms(folders, unplayed)):
        raise InputError(f"No arm of {folders[0]} has been played. Run the sweep again.")
    return arms, unplayed
