"""What a split is measured by. Success, the return and the rounds are metrics like a world's own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...envs.metrics import Metric
from ..record.manifest import Manifest
from .results import Result, Results
from .statistics import ALPHA, Estimate, mean_value, success_rate

if TYPE_CHECKING:
    from .paired import Finding


class Metrics(dict[str, Metric]):
    """By name. Each declaration is that of the first run that recorded it, since a run may be older than it."""

    def __init__(self, manifests: Sequence[Manifest], results: Sequence[Result] = ()) -> None:
        """`manifests` are those of one split. Its `results` show whether the return is more than the success."""
        possible = next((one.return_range for one in manifests if one.return_range), None)
        if all(one.has_success for one in manifests):
            self["success"] = Metric("Success", range=(0, 1))
        self |= {"return": Metric("Return", range=possible), "rounds": Metric("Rounds", higher_is_better=False)}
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

    @property
    def scores(self) -> list[str]:
        """The deciding metric, and then the others but the rounds and a return that is the success over again."""
        others = (name for name in self if name != "rounds" and not (name == "return" and self.return_is_success))
        return list(dict.fromkeys([self.deciding, *others]))

    def sign(self, name: str) -> int:
        """A value times this is higher where it is better."""
        return 1 if self[name].higher_is_better else -1

    def estimate(self, name: str, results: Results) -> Estimate | None:
        if name not in self or not (means := results.means(name)):
            return None
        return success_rate(means) if self._is_win(name) else mean_value(means, self[name].range)

    def compare(self, name: str, baseline: Results, arm: Results, level: float = ALPHA) -> "Finding":
        """For results of the same tasks and repeats."""
        from .paired import compare_means, compare_success  # It loads NumPy, which most runs need not wait for.

        sides = baseline.by_task(name), arm.by_task(name)
        return compare_success(*sides, level) if self._is_win(name) else compare_means(*sides, self[name].range, level)

    def _is_win(self, name: str) -> bool:
        return name == "success" or (name == "return" and self.return_is_success)


def metric_form(value: float) -> str:
    """The format for a world's metric, whose scale may be any."""
    return ".3g" if abs(value) < 10 else ".1f" if value % 1 else ".0f"
