"""What the overview and the list keep of an arm. Steps are counted and let go."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

from ....agents.core import total_tokens
from ....agents.episode import Episode
from ....envs.built_in import PLAYERS
from ...analysis.comparison.result import Comparison
from ...analysis.failures import CAUSES, WASTES, goal_of, outcome, step_faults
from ...analysis.runs import Arm, metrics_in
from ...analysis.summary import Score, SplitSummary
from ...record.manifest import BLIND
from .numbers import number

MOST_UNPLAYED_LISTED = 10_000

_ROLES = {BLIND: "control", **dict.fromkeys(PLAYERS, "scripted")}


class EpisodeRow(NamedTuple):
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
    trial: int = 0
    restarts: int = 0
    calls: int = 0
    tokens: int | None = None


class ArmOverview:
    """`outcomes`, `lost` and `spread` are of first trials, as the summary's scores are."""

    def __init__(self, place: int, arm: Arm) -> None:
        self.number = place
        self.name, self.run = arm.name, arm.run
        self.summary = arm.run.summary
        self.settings: dict[str, Any] = arm.run.manifest.config.model_dump(mode="json", exclude={"out"})
        self.reply_tokens: Counter[float] = Counter()
        self.model_s: Counter[float] = Counter()
        self.frame_count = 0
        self._faults: dict[str, Counter[str | None]] = defaultdict(Counter)
        self.rows = [self._count(self._block(line), episode) for line, episode in enumerate(self._summarized())]
        self._lines = len(self.rows)
        self.outcomes = Counter(row.outcome for row in self.rows if not row.trial)
        self.outcomes["unplayed"] = max(self.summary.planned - self.outcomes.total(), 0)
        self.lost = sum(self.outcomes[cause] for cause in CAUSES)
        self.rows += self._unplayed()
        order = {task.id: index for index, task in enumerate(arm.run.manifest.tasks)}
        self.rows.sort(key=lambda row: (order.get(row.task, len(order)), row.repeat, row.trial))

    def episodes(self) -> Iterator[tuple[str, Episode]]:
        """Those of `rows`, with their blocks' names."""
        for line, episode in enumerate(islice(self.run.episodes(), self._lines)):
            yield self._block(line), episode

    def tokens_within(self, split: str, trials: int) -> float | None:
        """The mean that a scored play took in its first `trials` trials."""
        plays: Counter[tuple[str, int]] = Counter()
        for row in self.rows:
            if row.split == split and row.trial < trials and row.score is not None and row.tokens is not None:
                plays[row.task, row.repeat] += row.tokens
        return fmean(plays.values()) if plays else None

    def wasted_shares(self, split: str) -> dict[str, float]:
        """Of the scored rounds, by the same rules that mark a step in the viewer."""
        faults = self._faults[split]
        return {waste: faults[waste] / faults.total() for waste in WASTES if faults[waste]}

    def spread(self, field: str, split: str | None) -> dict[bool | None, Counter[float]]:
        """How often each value of a row's field occurs, by the episodes' success. With no `split`, in all of them."""
        winnable = (self.run.manifest.of_split(split) if split else self.run.manifest).has_success
        counts = {won: Counter[float]() for won in ((True, False) if winnable else (None,))}
        for row in self.rows:
            if row.score is not None and not row.trial and split in (None, row.split):
                counts[row.outcome == "won" if winnable else None][getattr(row, field)] += 1
        return counts

    def _block(self, line: int) -> str:
        return f"{self.number}-{line}"

    def _summarized(self) -> Iterator[Episode]:
        """A run that is still going may have more episodes by now than its summary covers."""
        left = self.summary.scored + self.summary.failed
        for episode in self.run.episodes():
            left -= not episode.trial
            if left < 0:
                return
            yield episode

    def _count(self, block: str, episode: Episode) -> EpisodeRow:
        calls = list(episode.all_calls())
        self.reply_tokens.update(call.completion_tokens for call in calls if call.completion_tokens is not None)
        if episode.status == "ok" and not episode.trial:
            self._faults[episode.split].update(step_faults(episode.steps))
        for step in episode.steps:
            self.frame_count += bool(step.frame_sha256) or self.run.manifest.world.has_frames
            if step.model_s:
                self.model_s[float(f"{step.model_s:.3g}")] += 1
        return EpisodeRow(
            self.number,
            episode.task,
            episode.repeat,
            episode.split,
            outcome(episode),
            block,
            task_type=episode.task_type,
            goal=goal_of(episode, self.run.manifest.world.goal_prefix),
            score=episode.return_,
            rounds=episode.rounds,
            latency_tics=episode.latency_tics,
            trial=episode.trial,
            restarts=episode.restarts,
            calls=len(calls),
            tokens=total_tokens(count for call in calls for count in (call.prompt_tokens, call.completion_tokens)),
        )

    def _unplayed(self) -> list[EpisodeRow]:
        played = {(row.task, row.repeat) for row in self.rows}
        rows = (
            EpisodeRow(self.number, task.id, repeat, task.split, "unplayed")
            for task in self.run.manifest.tasks
            for repeat in range(self.summary.repeats)
            if (task.id, repeat) not in played
        )
        return list(islice(rows, MOST_UNPLAYED_LISTED))


Played = list[tuple[ArmOverview, SplitSummary]]


class Measure(NamedTuple):
    """A metric as the page shows it."""

    name: str
    label: str
    kind: str
    """As `number` takes it."""
    higher_is_better: bool = True

    @property
    def axis(self) -> str:
        return self.label + " (%)" * (self.kind == "success") + ", less is better" * (not self.higher_is_better)


SUCCESS = Measure("success", "Success", "success")


def measures(played: Played) -> list[Measure]:
    """The deciding one, and then the others that have a value."""
    arm, split = played[0]
    split_name = next(name for name, own in arm.summary.splits.items() if own is split)
    metrics = metrics_in(split_name, *(arm.run for arm, _ in played))
    return [
        Measure(name, metrics[name].label, "metric" if name in metrics.own else name, metrics[name].higher_is_better)
        for name in metrics.scores
        if name in metrics
        and (name not in metrics.own or name == metrics.deciding or any(name in split.metrics for _, split in played))
    ]


def leader(name: str, played: Played, comparison: Comparison | None) -> str:
    """The best mean of a split, and whether a verdict stands behind it."""
    measure = measures(played)[0]
    means = {arm.name: found.mean for arm, split in played if (found := split.estimate(measure.name))}
    if len(means) < 2:
        return ""
    best = (max if measure.higher_is_better else min)(means.values())
    first, *equals = (arm for arm, mean in means.items() if mean == best)
    what = f"{measure.label.lower()} in {name}, {number(best, measure.kind)}"
    if equals:
        return f"{len(equals) + 1} arms share the best {what}: {'; '.join([first, *equals])}."
    if not comparison:
        return f"{first} has the best {what}."
    outcomes = {each.arm: each.outcome for each in comparison.contrasts if each.split == name}
    if first == comparison.baseline:
        verdict = (
            f"{sum(each == 'worse' for each in outcomes.values())} of the {len(outcomes)} others are shown to be worse"
        )
    else:
        verdict = f"Its lead over {comparison.baseline} " + (
            "is shown" if outcomes.get(first) == "better" else "could be chance"
        )
    return f"{first} has the best {what}. {verdict}."


def baselines_of(played: Played) -> list[tuple[str, Score]]:
    """Each with its label. A baseline names its arms unless it scored alike in all, as under the same rules."""
    found: dict[tuple[str, str], tuple[Score, list[str]]] = {}
    for arm, split in played:
        for name, score in split.baselines.items():
            role = "privileged" if score.privileged else _ROLES.get(name, "floor")
            found.setdefault((f"{name} ({role})", score.model_dump_json()), (score, []))[1].append(arm.name)
    return [
        (label if len(arms) == len(played) else f"{label} for {'; '.join(arms)}", score)
        for (label, _), (score, arms) in found.items()
    ]


def by_split(arms: Sequence[ArmOverview]) -> dict[str, Played]:
    """For each split, the arms that planned it."""
    splits: dict[str, Played] = defaultdict(list)
    for arm in arms:
        for name, split in arm.summary.splits.items():
            splits[name].append((arm, split))
    return splits
