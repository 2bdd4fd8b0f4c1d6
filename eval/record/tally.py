"""What a summary keeps of the episodes of one split."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean

from ...agents.core import OWN_ENDINGS
from ...envs.latency.clock import is_late
from .episodes import Episode
from .trials import Trials

Value = Callable[[Episode], float | None]
_FREE_TEXTS = ("notes", "reflect")


class Scores:
    """Scored episodes without their steps, by task."""

    def __init__(self, episodes: Iterable[Episode] = ()) -> None:
        self.by_task: defaultdict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self.add(episode)

    def add(self, episode: Episode) -> None:
        self.by_task[episode.task].append(episode.model_copy(update={"steps": []}))

    @property
    def episodes(self) -> list[Episode]:
        return [episode for plays in self.by_task.values() for episode in plays]

    @property
    def metric_names(self) -> set[str]:
        return {name for episode in self.episodes for name in episode.metrics}

    def per_task(self, value: Value, over_repeats: Callable[[list[float]], float] = fmean) -> list[float]:
        """One number for each task, in the order of their ids."""
        return [over_repeats([float(value(play) or 0) for play in plays]) for _, plays in sorted(self.by_task.items())]

    def giving(self, metric: str) -> "Scores":
        """Those that have a value of a world's metric. One that is missing is not a zero."""
        return Scores(episode for episode in self.episodes if metric in episode.metrics)

    def grouped(self, key: Callable[[Episode], str | int | None]) -> dict[str, "Scores"]:
        groups: defaultdict[str | int, Scores] = defaultdict(Scores)
        for episode in self.episodes:
            if (group := key(episode)) is not None:
                groups[group].add(episode)
        return {str(group): groups[group] for group in sorted(groups)}


class Tally:
    """Steps are counted and let go, so memory does not grow with them. All but `plays` is of first trials."""

    def __init__(self, trials: int) -> None:
        self.scores = Scores()
        self.plays: defaultdict[tuple[str, int], Trials] = defaultdict(lambda: Trials(trials))
        """By task and repeat."""
        self.failures_scored: Counter[str] = Counter()
        """Steps by their `finish_reason`, where it is not the model's own."""
        self.failed = 0
        self.actions: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self.latencies: Counter[int] = Counter()
        self.most_in_flight: int | None = None

    def add(self, episode: Episode) -> None:
        if episode.status == "ok":
            self.plays[episode.task, episode.repeat].add(episode)
        for call in episode.all_calls():
            if call.purpose in _FREE_TEXTS:
                self.counts["texts"] += 1
                self.counts["unused_texts"] += not call.as_reply().free_text
        if episode.trial:
            return
        if episode.status != "ok":
            self.failed += 1
            return
        self.scores.add(episode)
        last_applied = 0
        for step in episode.steps:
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
                self.counts["labelled"] += 1
                self.counts["agreed"] += step.action == step.expert_action
            if step.in_flight:
                self.most_in_flight = max(self.most_in_flight or 0, step.in_flight)
            if step.tic_observed is not None and step.tic_applied is not None:
                self.latencies[step.delay_tics] += 1
                self.counts["late"] += is_late(
                    step.tic_observed, step.latency_tics or 0, step.tic_applied, last_applied
                )
                last_applied = step.tic_applied
