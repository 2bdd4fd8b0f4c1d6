"""`--stop-early`: the order of the tasks, and where each arm stops.

An arm's stop depends on the scores of the tasks before it, in that order, and on nothing else.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from ....envs.core import Task
from ....envs.hashing import shuffled
from ...analysis.comparison.contrasts import Pairs
from ...analysis.metrics import Metrics
from ...analysis.paired import Difference
from ...analysis.results import Result, Results
from ...analysis.statistics import ALPHA
from ...record.manifest import Manifest


def random_order(tasks: Sequence[Task], seed: int, group_of: Callable[[str], str | None]) -> list[Task]:
    """One task of each group, then another of each, and so on. A second task of a group tells less than a first."""
    taken, turns = Counter[str](), {}
    for task in shuffled(tasks, lambda task: f"stop-early/{seed}/{task.id}"):
        taken[group := group_of(task.id) or task.id] += 1
        turns[task] = taken[group]
    return sorted(turns, key=turns.__getitem__)


def is_decided(found: Difference, verdicts: int, played: int, planned: int, size: int | None) -> bool:
    """Whether its verdict is settled whatever the other `verdicts` turn out to be, or is unlikely to come."""
    level = ALPHA / verdicts
    return found.p <= level or found.is_hopeless(level, played / planned, to_the_end=planned == size)


class Race:
    """The arms in one split. Arm 0 is the baseline, which goes on while any other does."""

    def __init__(
        self, tasks: Sequence[Task], manifests: Sequence[Manifest], recorded: Sequence[Results], verdicts: int
    ) -> None:
        self.place = {task.id: place for place, task in enumerate(tasks)}
        self._split, self._manifests, self._verdicts = tasks[0].split, manifests, verdicts
        self._scored = [defaultdict[int, list[Result]](list) for _ in manifests]
        for arm, results in enumerate(recorded):
            for result in results:
                self._scored[arm][self.place[result.task]].append(result)
        self._wanted = [max(scored, default=0) + 1 for scored in self._scored]
        """How many tasks each plays, as far as is known. No score that is on record is given up."""
        self._stopped, self._broken = set[int](), set[int]()
        self._advance()

    def add(self, arm: int, result: Result) -> None:
        plays = self._scored[arm][self.place[result.task]]
        if all(play.repeat != result.repeat for play in plays):
            plays.append(result)
            self._advance()

    def break_off(self, arm: int) -> None:
        """It lacks a score that will not come. To skip that task would make the stop depend on the failure."""
        self._broken.add(arm)

    def wants(self, arm: int, task: Task) -> bool | None:
        """`None` until the tasks before it have their scores."""
        if self.place[task.id] < self._wanted[arm]:
            return True
        return None if self._open(arm) else False

    def length(self, arm: int) -> int:
        """All the tasks, unless the rule has stopped it."""
        others = {arm} if arm else set(range(1, len(self._manifests)))
        return self._wanted[arm] if others <= self._stopped else len(self.place)

    def _open(self, arm: int) -> bool:
        if not arm:
            return any(map(self._open, range(1, len(self._manifests))))
        return arm not in self._stopped and self._broken.isdisjoint((0, arm))

    def _advance(self) -> None:
        for arm in range(1, len(self._manifests)):
            while arm not in self._stopped and self._has_scores(arm, played := self._wanted[arm]):
                if played == len(self.place) or self._decides(arm, played):
                    self._stopped.add(arm)
                else:
                    self._wanted[arm] += 1
            self._wanted[0] = max(self._wanted[0], self._wanted[arm])

    def _has_scores(self, arm: int, tasks: int) -> bool:
        repeats = self._manifests[0].config.repeats
        return all(len(self._scored[side][at]) == repeats for at in reversed(range(tasks)) for side in (0, arm))

    def _decides(self, arm: int, played: int) -> bool:
        if played % max(played // 100, 1):  # A look takes time in proportion to the tasks.
            return False
        pairs = Pairs(*(Results(r for at in range(played) for r in self._scored[side][at]) for side in (0, arm)))
        metrics = Metrics([each.of_split(self._split) for each in self._manifests], [*pairs.baseline, *pairs.arm])
        if not (given := pairs.giving(metrics.deciding)).arm:
            return False
        found = metrics.difference(metrics.deciding, *given)
        return is_decided(found, self._verdicts, played, len(self.place), metrics.size_of(self._split))


def races(
    order: Sequence[Task], manifests: Sequence[Manifest], recorded: Sequence[Mapping[str, Results]]
) -> dict[str, Race]:
    """By split. `recorded` has each arm's scores so far."""
    splits = list(dict.fromkeys(task.split for task in order))
    return {
        split: Race(
            [task for task in order if task.split == split],
            manifests,
            [scores.get(split, Results()) for scores in recorded],
            verdicts=len(splits) * (len(manifests) - 1),
        )
        for split in splits
    }
