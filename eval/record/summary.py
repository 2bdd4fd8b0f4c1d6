"""`summary.json`: a pure function of the manifest and the episodes, whatever their order."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import fmean, pstdev

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from ...envs.metrics import Metric
from ..config import SpendingSettings
from ..statistics import Bounds, Estimate, bounds, mean_return, mean_value, success_rate
from . import standing
from .episodes import Episode
from .journal import EpisodeKey, Unfinished
from .manifest import FORMAT_VERSION, Manifest
from .tally import Scores, Tally, Value
from .trials import mean_usage
from .usage import Usage


class Score(BaseModel):
    """The result of some episodes. The estimates are `None` where there are none."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    scored: int
    tasks: int
    success: Estimate | None
    return_: Estimate | None = Field(validation_alias="return", serialization_alias="return")
    rounds: Estimate | None
    metrics: dict[str, Estimate] = {}
    """The world's own, each over the episodes that gave it."""
    calls: float | None = None
    """This and the tokens are means for one task and repeat, with all its trials."""
    prompt_tokens: float | None = None
    completion_tokens: float | None = None

    def estimate(self, metric: str) -> Estimate | None:
        return ({"success": self.success, "return": self.return_, "rounds": self.rounds} | self.metrics).get(metric)


class WithinTrials(BaseModel):
    """The share of plays that were won in their first `trials` trials."""

    trials: int
    success: Estimate | None
    """`None` while a scored play lacks a trial. Leaving it out would favour wins, which need no more trials."""
    bounds: Bounds | None


class BaselineScore(Score):
    privileged: bool


class LatencySummary(BaseModel):
    mean_tics: float
    decisions_by_tics: dict[str, int]
    dropped_frames: int
    most_in_flight: int | None
    late_actions: int
    max_lag_s: float | None


class SplitSummary(Score):
    """Everything but the first two counts and the bounds covers the scored episodes only, and their first trials."""

    planned: int
    failed: int
    success_bounds: Bounds | None = None
    """Over all planned episodes, where some have no score."""
    return_bounds: Bounds | None = None
    success_within: list[WithinTrials] = []
    """Empty where the agent has one trial."""
    pass_at_k: float | None
    kills: Estimate | None
    cost: Estimate | None
    """Both are also in `metrics`."""
    endings: dict[str, int]
    by_task_type: dict[str, Score]
    by_latency: dict[str, Score]
    latency: LatencySummary | None
    decisions: int
    no_action_share: float | None
    not_admissible_share: float | None
    cut_off_share: float | None
    expert_agreement: float | None
    actions: dict[str, int]
    baselines: dict[str, BaselineScore]
    normalised_score: float | None
    notes: list[str]


class Tokens(BaseModel):
    """Over all episodes, the failed and unfinished ones too. `None` where no reply gave a count."""

    prompt: int | None = None
    completion: int | None = None
    cached: int | None = None
    reasoning: int | None = None
    """The part of `completion` that the server counted as reasoning. It is written only where there is a count."""

    @model_serializer(mode="wrap")
    def _without_unknown_reasoning(self, dump: SerializerFunctionWrapHandler) -> dict[str, int | None]:
        return {kind: count for kind, count in dump(self).items() if kind != "reasoning" or count is not None}


class Summary(BaseModel):
    format_version: int
    model: str
    privileged: bool
    env: str
    repeats: int
    trials: int = 1
    complete: bool
    planned: int
    scored: int
    failed: int
    lacking_trials: int = 0
    """Scored plays that have no win yet, and a trial to come."""
    restarted: int = 0
    """Episodes that could not go on from their record, and were begun again."""
    errors: dict[str, int]
    errors_repeat: bool = False
    """Whether there are errors, and resuming the run as it is would meet each again."""
    missing_baselines: list[str]
    served_models: list[str]
    providers: list[str] = []
    calls: int = 0
    tokens: Tokens
    cache_hits: int
    """Replies that came from `--cache`. Their tokens are counted like any others."""
    paid_tokens: int
    """What `--token-limit` counts: without cache hits, and with the manifest's `discarded_tokens`."""
    token_cost: float | None
    """Of the recorded episodes without cache hits, at the run's prices."""
    splits: dict[str, SplitSummary]
    notes: list[str] = []
    metrics: dict[str, float]

    @property
    def all_notes(self) -> list[str]:
        """For wherever its scores are shown apart from it."""
        several = len(self.splits) > 1
        of_splits = (f"In {name}: " * several + note for name, split in self.splits.items() for note in split.notes)
        return [*self.notes, *of_splits]


def summarize(
    manifest: Manifest,
    episodes: Iterable[Episode],
    baselines: Mapping[str, Iterable[Episode]],
    unfinished: Iterable[Unfinished] = (),
) -> Summary:
    repeats = manifest.config.repeats
    planned = Counter(task.split for task in manifest.tasks)
    tallies = {split: Tally(manifest.trials) for split in planned}
    errors: Counter[str] = Counter()
    usage, restarted, repeating = Usage(), 0, 0
    ended: set[EpisodeKey] = set()
    first_start, last_end, last_trials = math.inf, -math.inf, 0
    for episode in episodes:
        tallies[episode.split].add(episode)
        restarted += episode.restarts > 0
        first_start, last_end = min(first_start, episode.started_at), max(last_end, episode.ended_at)
        if episode.error:
            errors[episode.error] += 1
            repeating += episode.error_repeats
        last_trials += episode.status == "ok" and manifest.is_last_trial(episode)
        ended.add(episode.key)
        usage.add(episode.all_calls())
    for so_far in unfinished:
        if so_far.key not in ended:
            usage.add(so_far.all_calls())
            restarted += so_far.restarts > 0

    others = {name: Scores(e for e in played if e.status == "ok") for name, played in baselines.items()}
    splits = {
        name: _split(manifest.of_split(name), tally, planned[name] * repeats, others) for name, tally in tallies.items()
    }
    metrics = {
        f"bench/{name}/{key}": value
        for name, split in splits.items()
        for key, value in _flat_metrics(manifest, split, tallies[name].scores).items()
    }
    scored = sum(split.scored for split in splits.values())
    lacking = {each for name in splits for each in {*manifest.of_split(name).baselines} - splits[name].baselines.keys()}
    missing = [name for name in manifest.baselines if name in lacking]
    return Summary(
        format_version=FORMAT_VERSION,
        model=manifest.model.id,
        privileged=manifest.model.privileged,
        env=manifest.config.env,
        repeats=repeats,
        trials=manifest.trials,
        complete=last_trials == planned.total() * repeats and not missing,
        planned=planned.total() * repeats,
        scored=scored,
        failed=sum(split.failed for split in splits.values()),
        lacking_trials=max(scored - last_trials, 0),
        restarted=restarted,
        errors=_commonest_first(errors),
        errors_repeat=0 < repeating == errors.total(),
        missing_baselines=missing,
        served_models=sorted(usage.served_models),
        providers=sorted(usage.providers),
        calls=usage.calls,
        tokens=Tokens(**usage.tokens),
        cache_hits=usage.cache_hits,
        paid_tokens=usage.paid["prompt"] + usage.paid["completion"] + manifest.discarded_tokens,
        token_cost=_cost(usage.paid, manifest.config) if usage.tokens else None,
        splits=splits,
        notes=standing.run_notes(manifest, usage.providers),
        metrics={**metrics, "time/eval": max(last_end - first_start, 0.0)},
    )


def _cost(tokens: Counter[str], prices: SpendingSettings) -> float | None:
    if prices.prompt_price is None or prices.reply_price is None:
        return None
    cached_price = prices.prompt_price if prices.cached_price is None else prices.cached_price
    prompts = (tokens["prompt"] - tokens["cached"]) * prices.prompt_price + tokens["cached"] * cached_price
    return (prompts + tokens["completion"] * prices.reply_price) / 1e6


def metrics_shown(manifest: Manifest, given: Iterable[str]) -> dict[str, Metric]:
    """The declared ones, then any others of those `given`, which a world may set as fields of its transitions."""
    return manifest.metrics | {name: Metric(name.capitalize()) for name in sorted({*given} - manifest.metrics.keys())}


def _score(manifest: Manifest, scores: Scores, tally: Tally | None) -> Score:
    """`tally` has the calls of these episodes. A baseline makes none."""
    wins = scores.per_task(lambda episode: episode.success) if manifest.has_success else []
    returns = scores.per_task(lambda episode: episode.return_)
    plays = [tally.plays[episode.task, episode.repeat] for episode in scores.episodes] if tally else []
    return Score(
        scored=len(scores.episodes),
        tasks=len(returns),
        success=success_rate(wins) if wins else None,
        return_=mean_return(returns, wins, manifest.return_range) if returns else None,
        rounds=mean_value(scores.per_task(lambda episode: episode.rounds)) if returns else None,
        metrics={
            name: mean_value(values, metric.range)
            for name, metric in metrics_shown(manifest, scores.metric_names).items()
            if (values := scores.giving(name).per_task(_value_of(name)))
        },
        **mean_usage(plays)._asdict(),
    )


def _value_of(metric: str) -> Value:
    return lambda episode: episode.metrics[metric]


def _metric_notes(manifest: Manifest, scores: Scores) -> list[str]:
    scored = len(scores.episodes)
    return [
        f"The mean of {name} covers only the {given} of {scored} scored episodes that gave it."
        for name in manifest.metrics
        if 0 < (given := len(scores.giving(name).episodes)) < scored
    ]


def _within(trials: int, tally: Tally, planned: int) -> WithinTrials:
    def won(episode: Episode) -> bool | None:
        return tally.plays[episode.task, episode.repeat].won_within(trials)

    results = [won(episode) for episode in tally.scores.episodes]
    return WithinTrials(
        trials=trials,
        success=success_rate(tally.scores.per_task(won)) if results and None not in results else None,
        bounds=bounds([result for result in results if result is not None], planned, (0, 1)),
    )


def _split(manifest: Manifest, tally: Tally, planned: int, others: Mapping[str, Scores]) -> SplitSummary:
    scores, counts, possible = tally.scores, tally.counts, manifest.return_range
    decisions = sum(episode.rounds for episode in scores.episodes)
    wins = scores.per_task(lambda episode: episode.success) if manifest.has_success else []
    won = bounds([bool(episode.success) for episode in scores.episodes], planned, (0, 1))
    trials = range(1, manifest.trials + 1) if manifest.trials > 1 and manifest.has_success else ()
    baselines = {name: same for name, other in others.items() if (same := standing.on_same_plays(other, scores))}
    habits = [] if manifest.model.backend == "baseline" else standing.habit_notes(tally)
    by_latency = scores.grouped(lambda episode: None if episode.latency_tics is None else round(episode.latency_tics))
    score = _score(manifest, scores, tally)
    return SplitSummary(
        **dict(score),
        planned=planned,
        failed=tally.failed,
        success_bounds=won if manifest.has_success else None,
        return_bounds=possible and bounds([episode.return_ or 0 for episode in scores.episodes], planned, possible),
        success_within=[_within(number, tally, planned) for number in trials],
        pass_at_k=fmean(rate > 0 for rate in wins) if wins else None,
        kills=score.metrics.get("kills"),
        cost=score.metrics.get("cost"),
        endings=_commonest_first(Counter(str(episode.ending) for episode in scores.episodes)),
        by_task_type={
            name: _score(manifest, group, tally) for name, group in scores.grouped(lambda e: e.task_type).items()
        },
        by_latency={tics: _score(manifest, group, tally) for tics, group in by_latency.items()},
        latency=_latency(tally) if tally.latencies else None,
        decisions=decisions,
        no_action_share=counts["no_action"] / decisions if decisions else None,
        not_admissible_share=counts["not_admissible"] / decisions if decisions else None,
        cut_off_share=counts["cut_off"] / decisions if decisions else None,
        expert_agreement=counts["agreed"] / counts["labelled"] if counts["labelled"] else None,
        actions=_commonest_first(tally.actions),
        baselines={
            name: BaselineScore(**dict(_score(manifest, other, None)), privileged=other.episodes[0].privileged)
            for name, other in baselines.items()
        },
        normalised_score=standing.normalised_score(scores, baselines),
        notes=[
            *habits,
            *_metric_notes(manifest, scores),
            *standing.reply_notes(tally),
            *standing.floor_notes(scores, baselines, manifest),
            *standing.timing_notes(tally),
        ],
    )


def _latency(tally: Tally) -> LatencySummary:
    episodes = tally.scores.episodes
    return LatencySummary(
        mean_tics=sum(tics * count for tics, count in tally.latencies.items()) / tally.latencies.total(),
        decisions_by_tics={str(tics): count for tics, count in sorted(tally.latencies.items())},
        dropped_frames=sum(episode.dropped_frames or 0 for episode in episodes),
        most_in_flight=tally.most_in_flight,
        late_actions=tally.counts["late"],
        max_lag_s=max((episode.max_lag_s for episode in episodes if episode.max_lag_s is not None), default=None),
    )


def _flat_metrics(manifest: Manifest, split: SplitSummary, scores: Scores) -> dict[str, float]:
    """The keys of Trinity-RFT's benchmark log, and some more of the same form."""
    k = manifest.config.repeats
    metrics: dict[str, float | None] = {"finished_task_count": split.tasks}
    if split.scored:
        values: dict[str, tuple[Scores, Value]] = {
            **({"env_done": (scores, lambda episode: episode.success)} if split.success else {}),
            "env_rounds": (scores, lambda episode: episode.rounds),
            "env_return": (scores, lambda episode: episode.return_),
        }
        if manifest.format_version >= 3:  # An older run keeps the keys that it had.
            own = (name for name in manifest.metrics if name in split.metrics)
            values |= {f"metrics/{name}": (scores.giving(name), _value_of(name)) for name in own}
        for name, (given, value) in values.items():
            metrics[f"{name}/mean@{k}"] = fmean(given.per_task(value))
            metrics[f"{name}/std@{k}"] = fmean(given.per_task(value, pstdev))
        if split.success:
            metrics[f"env_done/low@{k}"], metrics[f"env_done/high@{k}"] = split.success.low, split.success.high
        metrics[f"env_done/pass@{k}"] = split.pass_at_k
        for name, kind in split.by_task_type.items():
            metrics[f"env_done/{name}/mean@{k}"] = kind.success.mean if kind.success else None
        for within in split.success_within:
            metrics[f"success_within_trials/{within.trials}"] = within.success.mean if within.success else None
        seconds = [episode.ended_at - episode.started_at for episode in scores.episodes]
        metrics["time/run_execution"] = fmean(seconds)
        metrics["time/task_execution"] = fmean(seconds) * (len(seconds) / split.tasks)
        metrics["normalised_score"] = split.normalised_score
        metrics["expert_agreement"] = split.expert_agreement
    return {key: value for key, value in metrics.items() if value is not None}


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
