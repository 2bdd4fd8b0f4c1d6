"""What a split is measured by. Success, the return and the rounds are metrics like a world's own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from ...envs.metrics import Metric
from ..record.manifest import Manifest
from .results import Result, Results
from .statistics import ALPHA, Estimate, Groups, Range, likely_range, mean_value, over_streams, success_rate

if TYPE_CHECKING:
    from .paired import Difference


class Metrics(dict[str, Metric]):
    """By name. Each declaration is that of the first run that recorded it, since a run may be older than it."""

    def __init__(self, manifests: Sequence[Manifest], results: Sequence[Result] = ()) -> None:
        """`manifests` are those of one split. Its `results` show whether the return is more than the success."""
        ranges = [end for one in manifests for end in one.return_range or ()]
        possible = (min(ranges), max(ranges)) if ranges else None
        most_rounds = max(one.config.max_steps or 0 for one in manifests)
        if all(one.has_success for one in manifests):
            self["success"] = Metric("Success", range=(0, 1))
        self["return"] = Metric("Return", range=possible)
        self["rounds"] = Metric("Rounds", range=(1, most_rounds) if most_rounds > 1 else None, higher_is_better=False)
        self.own = {name: metric for one in manifests for name, metric in one.metrics.items()}
        """The world's. An early run may have some that it did not declare."""
        self.own |= {name: metric for one in reversed(manifests) for name, metric in one.metrics.items()}
        undeclared = {name for result in results for name in result.values} - {"success", *self, *self.own}
        self.own |= {name: Metric(name.capitalize()) for name in sorted(undeclared)}
        self |= self.own
        # A world with other returns may give 0 for a loss by chance.
        self.return_is_success = (
            "success" in self
            and possible in (None, (0, 1))
            and all(result.values["return"] == result.values.get("success") for result in results)
        )
        declared = next((one.deciding_metric for one in manifests if one.deciding_metric), None)
        self.deciding = declared or ("success" if self.return_is_success else "return")
        """One decides, since a verdict that any could trigger would be wrong more often."""
        self._manifests = manifests
        self._tasks = {task.id: task for one in reversed(manifests) for task in one.tasks}

    @property
    def scores(self) -> list[str]:
        """The deciding metric, and then the others but the rounds and a return that is the success over again."""
        others = (name for name in self if name != "rounds" and not (name == "return" and self.return_is_success))
        return list(dict.fromkeys([self.deciding, *others]))

    def sign(self, name: str) -> int:
        """A value times this is higher where it is better."""
        return 1 if self[name].higher_is_better else -1

    def estimate(self, name: str, results: Results) -> Estimate | None:
        if name not in self or not (means := results.by_id(name)):
            return None
        groups, possible = self._grouped(means), self.range_of(name)
        found = success_rate(groups) if self._is_win(name) else mean_value(groups, possible)
        if results.are_streams:
            return over_streams(found, results.by_repeat(name), possible)
        if found.low is None or not any(self._split_of(means) in one.stopped_early for one in self._manifests):
            return found
        from .betting import limits  # It loads NumPy, which most runs need not wait for.

        low, high = limits(list(map(fmean, groups)), likely_range([*means.values()], possible), ALPHA)
        return Estimate(mean=found.mean, low=min(low, found.mean), high=max(high, found.mean))

    def difference(self, name: str, baseline: Results, arm: Results) -> "Difference":
        """For results of the same tasks and repeats."""
        from .paired import Difference, StreamDifference

        def gains(*sides: Results) -> dict[str, float]:
            before, after = (side.by_id(name) for side in sides)
            return {task: after[task] - before[task] for task in before}

        possible, all_gains = self.range_of(name), gains(baseline, arm)
        values = [*(result.values[name] for result in (*baseline, *arm)), *(possible or ())]
        first = gains(*(Results(result for result in side if not result.repeat) for side in (baseline, arm)))
        size, width = self.size_of(self._split_of(all_gains)), max(values) - min(values)
        grouped = self._grouped(all_gains)
        if baseline.are_streams or arm.are_streams:
            streams = [
                after - before for before, after in zip(baseline.by_repeat(name), arm.by_repeat(name), strict=True)
            ]
            return StreamDifference(
                grouped, width, bool(possible), bool(size), grouped if len(first) == size else None, streams
            )
        return Difference(
            grouped, width, bool(possible), bool(size), self._grouped(first) if len(first) == size else None
        )

    def range_of(self, name: str) -> Range | None:
        return (0, 1) if self._is_win(name) else self[name].range

    def size_of(self, split: str) -> int | None:
        """`None` where there are always more tasks."""
        return max(one.world.split_sizes.get(split, 0) for one in self._manifests) or None

    def _split_of(self, tasks: Mapping[str, float]) -> str:
        return planned.split if (planned := self._tasks.get(next(iter(tasks)))) else ""

    def _grouped(self, by_task: Mapping[str, float]) -> Groups:
        groups = defaultdict(list)
        for task, value in by_task.items():
            groups[(task in self._tasks and self._tasks[task].group) or (task,)].append(value)
        return list(groups.values())

    def _is_win(self, name: str) -> bool:
        return name == "success" or (name == "return" and self.return_is_success)


def metric_form(value: float) -> str:
    """The format for a world's metric, whose scale may be any."""
    return ".3g" if abs(value) < 10 else ".1f" if value % 1 else ".0f"


def figure(value: float, metric: str) -> str:
    return f"{value:.1%}" if metric == "success" else f"{value:z{'.1f' if abs(value) >= 10 else metric_form(value)}}"


def with_limits(value: Estimate | None, metric: str) -> str:
    if value is None:
        return "-"
    limits = [figure(limit, metric) for limit in (value.low, value.high) if limit is not None]
    return figure(value.mean, metric) + f" [{', '.join(limits)}]" * bool(limits)
