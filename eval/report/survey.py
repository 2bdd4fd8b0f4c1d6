"""What the overview and the list keep of an arm. Steps are counted and let go."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..record.episodes import Episode
from ..record.summary import SplitSummary
from ..record.sweep import Arm
from .failures import CAUSES, outcome

MOST_UNPLAYED_LISTED = 10_000

_GOAL = re.compile(r"Your task is to: *(.+)")


class Row(NamedTuple):
    """A line of the episode list."""

    arm: int
    task: str
    repeat: int
    split: str
    outcome: str
    block: str | None = None
    """Names the elements of the page that hold its steps and frames."""
    task_type: str | None = None
    goal: str | None = None
    score: float | None = None
    rounds: int | None = None
    latency_tics: float | None = None


class Survey:
    def __init__(self, number: int, arm: Arm) -> None:
        self.number = number
        self.name, self.run = arm
        self.summary = arm.run.summary
        self.settings: dict[str, Any] = arm.run.manifest.config.model_dump(mode="json", exclude={"out"})
        self.reply_tokens: Counter[float] = Counter()
        self.model_s: Counter[float] = Counter()
        self.frame_count = 0
        self.rows = [self._count(block, episode) for block, episode in self.episodes()]
        self.outcomes = Counter(row.outcome for row in self.rows)
        self.outcomes["unplayed"] = max(self.summary.planned - len(self.rows), 0)
        self.lost = sum(self.outcomes[cause] for cause in CAUSES)
        self.rows += self._unplayed()
        order = {task.id: index for index, task in enumerate(arm.run.manifest.tasks)}
        self.rows.sort(key=lambda row: (order.get(row.task, len(order)), row.repeat))

    def episodes(self) -> Iterator[tuple[str, Episode]]:
        """Those that the summary covers, with their blocks' names. A run that is still going may have more by now."""
        for index, episode in enumerate(islice(self.run.episodes(), self.summary.scored + self.summary.failed)):
            yield f"{self.number}-{index}", episode

    def spread(self, field: str) -> dict[bool, Counter[float]]:
        """How often each value of a row's field occurs in the won episodes (`True`) and in the lost ones."""
        counts: dict[bool, Counter[float]] = defaultdict(Counter)
        for row in self.rows:
            if row.score is not None:
                counts[row.outcome == "won"][getattr(row, field)] += 1
        return counts

    def _count(self, block: str, episode: Episode) -> Row:
        for step in episode.steps:
            self.frame_count += step.tic_observed is not None
            if step.completion_tokens is not None:
                self.reply_tokens[step.completion_tokens] += 1
            if step.model_s:
                self.model_s[float(f"{step.model_s:.3g}")] += 1
        goal = _GOAL.search(episode.steps[0].observation or "") if episode.steps else None
        return Row(
            self.number,
            episode.task,
            episode.repeat,
            episode.split,
            outcome(episode),
            block,
            task_type=episode.task_type,
            goal=goal[1].rstrip(". ") if goal else None,
            score=episode.return_,
            rounds=episode.rounds,
            latency_tics=episode.latency_tics,
        )

    def _unplayed(self) -> list[Row]:
        played = {(row.task, row.repeat) for row in self.rows}
        rows = (
            Row(self.number, task.id, repeat, task.split, "unplayed")
            for task in self.run.manifest.tasks
            for repeat in range(self.summary.repeats)
            if (task.id, repeat) not in played
        )
        return list(islice(rows, MOST_UNPLAYED_LISTED))


Played = list[tuple[Survey, SplitSummary]]


def by_split(arms: Sequence[Survey]) -> dict[str, Played]:
    """For each split, the arms that planned it."""
    splits: dict[str, Played] = defaultdict(list)
    for arm in arms:
        for name, split in arm.summary.splits.items():
            splits[name].append((arm, split))
    return splits
