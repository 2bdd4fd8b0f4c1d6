"""The table of a run's results by episode. Summaries, comparisons, tables and benchmark scores all read it.

Steps are counted and let go, so memory does not grow with them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, Self

from ...agents.agent import ABANDONED
from ...agents.core import OWN_ENDINGS, total_tokens
from ...agents.episode import Call, Episode
from ...envs.latency.clock import is_late
from ..record.journal import Unfinished
from ..record.learning import Update
from ..record.manifest import Manifest

_FREE_TEXTS = ("notes", "reflect")
_Key = tuple[str, str, int, int]
"""The split, the task, the repeat and the trial."""


class Result(NamedTuple):
    """A scored episode. That of a first trial stands for its task and repeat."""

    task: str
    repeat: int
    task_type: str | None
    privileged: bool
    ending: str | None
    values: dict[str, float]
    """By the name of the metric. One that is missing is not a zero."""
    no_action: int
    """Decisions whose reply held no action."""
    usage: dict[str, int | None]
    started_at: float
    ended_at: float
    latency_tics: float | None
    dropped_frames: int | None
    max_lag_s: float | None
    place: int | None
    """In its stream. The episodes of one repeat then depend on each other."""
    later: dict[int, "Result"]
    """The further trials, by their number."""

    @classmethod
    def of(cls, episode: Episode) -> Self:
        calls = list(episode.all_calls())
        usage = {name: total_tokens(getattr(c, name) for c in calls) for name in ("prompt_tokens", "completion_tokens")}
        own = {"no_action": sum(step.action is None for step in episode.steps), "later": {}}
        own["usage"] = usage | {"calls": len(calls)}
        return cls(*(own[name] if name in own else getattr(episode, name) for name in cls._fields))

    @property
    def trials(self) -> list["Result"]:
        return [self, *(self.later[trial] for trial in sorted(self.later))]

    def won_within(self, trials: int) -> bool | None:
        """`None` where a trial that could decide it has no score."""
        first = [self, *(self.later.get(trial) for trial in range(1, trials))]
        return True if any(each and each.values.get("success") for each in first) else None if None in first else False


class Results(list[Result]):
    def by_task(self, metric: str) -> list[list[float]]:
        """The values of each task's repeats, in the order of the tasks' ids."""
        return [[play.values[metric] for play in plays] for plays in self.giving(metric).grouped("task").values()]

    def means(self, metric: str) -> list[float]:
        return list(map(fmean, self.by_task(metric)))

    def by_id(self, metric: str) -> dict[str, float]:
        """The mean of each task."""
        return dict(zip(self.giving(metric).grouped("task"), self.means(metric), strict=True))

    @property
    def are_streams(self) -> bool:
        return any(result.place is not None for result in self)

    def by_repeat(self, metric: str) -> list[float]:
        return [fmean(repeat.means(metric)) for repeat in self.giving(metric).grouped("repeat").values()]

    def giving(self, metric: str) -> "Results":
        return Results(result for result in self if metric in result.values)

    def grouped(self, key: str | Callable[[Result], str | int | None]) -> dict[str, "Results"]:
        """By a field or a function, in rising order and without `None`."""
        groups: defaultdict[str | int, Results] = defaultdict(Results)
        for result in self:
            if (group := getattr(result, key) if isinstance(key, str) else key(result)) is not None:
                groups[group].append(result)
        return {str(group): groups[group] for group in sorted(groups)}

    def within(self, trials: int) -> "Results | None":
        """With their success in that many trials. Leaving out those that lack one would favour wins."""
        known = [(result, won) for result in self if (won := result.won_within(trials)) is not None]
        after = Results(result._replace(values={"success": float(won)}) for result, won in known)
        return after if len(known) == len(self) else None

    def on_plays_of(self, others: "Results") -> "Results":
        """Those of the same tasks and repeats."""
        wanted = {(other.task, other.repeat) for other in others}
        return Results(result for result in self if (result.task, result.repeat) in wanted)

    def mean_usage(self, name: str) -> float | None:
        """For one task and repeat with all its trials. `None` where no call was made, or none gave this count."""
        counts = [total_tokens(trial.usage[name] for trial in result.trials) for result in self]
        known = [count for count in counts if count is not None]
        return fmean(known) if known and (any(known) or name != "calls") else None


@dataclass
class SplitResults:
    """All but the counts of free texts is of first trials."""

    games: dict[str, str | None] = field(default_factory=dict)
    """The hash of each planned task, by its id and in the planned order."""
    scored: Results = field(default_factory=Results)
    failed: set[tuple[str, int]] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    latencies: Counter[int] = field(default_factory=Counter)
    failures_scored: Counter[str] = field(default_factory=Counter)
    """Steps by their `finish_reason`, where it is not the model's own."""
    most_in_flight: int | None = None

    def count_steps(self, episode: Episode) -> None:
        last_applied = 0
        self.counts[ABANDONED] += episode.ending == ABANDONED
        for call in (call for call in episode.all_calls() if call.purpose in _FREE_TEXTS):
            self.counts.update(texts=1, unused_texts=not call.as_reply().free_text)
        for step in () if episode.trial else episode.steps:
            self.counts["no_action"] += step.action is None
            self.counts["not_admissible"] += step.action_admissible is False
            self.counts["cut_off"] += step.finish_reason == "length"
            self.counts["calls"] += len(step.calls)
            self.counts["calls_cut_off"] += sum(call.finish_reason == "length" for call in step.calls)
            if step.finish_reason and step.finish_reason.lower() not in OWN_ENDINGS:
                self.failures_scored[step.finish_reason] += 1
            if step.action is not None:
                self.actions[step.action] += 1
            if step.expert_action is not None:
                self.counts.update(labelled=1, agreed=step.action == step.expert_action)
            if step.in_flight:
                self.most_in_flight = max(self.most_in_flight or 0, step.in_flight)
            if step.tic_observed is not None and step.tic_applied is not None:
                self.latencies[step.delay_tics] += 1
                late = is_late(step.tic_observed, step.latency_tics or 0, step.tic_applied, last_applied)
                self.counts["late"], last_applied = self.counts["late"] + late, step.tic_applied


class Usage:
    def __init__(self) -> None:
        self.tokens, self.paid = Counter[str](), Counter[str]()
        """By kind, with only those that some reply counted. `paid` is without the cache's replies."""
        self.served_models, self.providers = set[str](), set[str]()
        self.calls = self.cache_hits = 0

    def add(self, calls: Iterable[Call]) -> None:
        for call in calls:
            for kind in ("prompt", "completion", "cached", "reasoning"):
                if (count := getattr(call, f"{kind}_tokens")) is not None:
                    self.tokens[kind] += count
                    self.paid[kind] += 0 if call.from_cache else count
            self.served_models.update([call.served_model] if call.served_model else [])
            self.providers.update([call.provider] if call.provider else [])
            self.calls += 1
            self.cache_hits += call.from_cache


class RunResults:
    """The order of the episodes makes no difference."""

    def __init__(
        self,
        manifest: Manifest,
        episodes: Iterable[Episode],
        unfinished: Iterable[Unfinished] = (),
        updates: Iterable[Update] = (),
    ) -> None:
        self.splits: dict[str, SplitResults] = {task.split: SplitResults() for task in manifest.tasks}
        for task in manifest.tasks:
            self.splits[task.split].games[task.id] = task.game_sha256
        self.errors, self.counts = Counter[str](), Counter[str]()
        self.usage, self.memory_usage = Usage(), Usage()
        left_out = {}
        for update in updates:
            self.memory_usage.add([update.call] if update.call else [])
            left_out |= {} if update.left_out is None else {(update.stream, update.batch): update.left_out}
        self.counts["not_learnt"] = sum(map(len, left_out.values()))
        self.times: list[float] = []
        self.stray_line: str | None = None
        """What is wrong with one that is not of this run, or repeats another."""
        scored: dict[_Key, Result] = {}
        ended = set()
        for episode in episodes:
            ended.add(episode.key)
            self._add(manifest, episode, scored)
        for so_far in (each for each in unfinished if each.key not in ended):
            self._spend(so_far.all_calls(), so_far.restarts)
        for (split, task, repeat, trial), result in sorted(scored.items(), key=lambda entry: entry[0]):
            if not trial:
                self.splits[split].scored.append(result)
                self.splits[split].failed.discard((task, repeat))
            elif first := scored.get((split, task, repeat, 0)):
                first.later[trial] = result

    @property
    def scored(self) -> Results:
        return Results(result for split in self.splits.values() for result in split.scored)

    def _add(self, manifest: Manifest, episode: Episode, scored: dict[_Key, Result]) -> None:
        split, where = self.splits[episode.split], f"task {episode.task}, repeat {episode.repeat}"
        if split.games.get(episode.task, "") != episode.game_sha256 or episode.repeat >= manifest.config.repeats:
            self.stray_line = f"{where}, which is not of this run. Remove that line."
        times = [*self.times, episode.started_at, episode.ended_at]
        self.times = [min(times), max(times)]
        self._spend(episode.all_calls(), episode.restarts)
        if episode.status != "ok":
            self.errors[episode.error or ""] += 1
            self.counts["repeating_errors"] += episode.error_repeats
            split.failed.update(() if episode.trial else [(episode.task, episode.repeat)])
        elif (key := (episode.split, *episode.key)) in scored:
            self.stray_line = f"{where}, with two scores. Remove one of the lines."
        else:
            scored[key] = Result.of(episode)
            self.counts["last_trials"] += manifest.is_last_trial(episode)
            split.count_steps(episode)

    def _spend(self, calls: Iterable[Call], restarts: int) -> None:
        self.counts["restarted"] += restarts > 0
        self.usage.add(calls)
