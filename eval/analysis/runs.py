"""Opening a run folder. Its summary is a pure function of the manifest and the episodes, whatever their order."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

from ...agents.episode import Episode
from ...agents.settings import NO_MEMORY
from ...envs.errors import InputError
from ..config import SpendingSettings
from ..record.folder import EPISODES, MANIFEST, baseline_folder, blaming_folder, read_episodes, read_manifest
from ..record.journal import read_journals
from ..record.learning import read_updates
from ..record.manifest import FORMAT_VERSION, Manifest
from ..record.studies import is_sweep, read_search, read_sweep
from .metrics import Metrics, with_limits
from .notebook import html_table
from .notes import memory_notes, run_notes, split_notes
from .results import Result, Results, RunResults, SplitResults, Usage
from .statistics import bounds
from .summary import BaselineScore, LatencySummary, MemoryUsage, Score, SplitSummary, Summary, Tokens, WithinTrials

_TRINITY_NAMES = {"success": "env_done", "rounds": "env_rounds", "return": "env_return"}


@dataclass(frozen=True)
class Run:
    """A run folder: its `run.json` as `manifest`, its `summary`, and its `episodes()`."""

    folder: Path
    manifest: Manifest
    summary: Summary
    results: RunResults = field(compare=False)

    def episodes(self) -> Iterator[Episode]:
        """Read from the folder one by one, in the order in which they ended."""
        return read_episodes(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary.scored} of {self.summary.planned} episodes scored>"

    def _repr_html_(self) -> str:
        summary, metrics = self.summary, Metrics([self.manifest], self.results.scored)
        names = [name for name in metrics.scores if name in metrics]
        rows = (
            [split, player, f"{score.scored} of {own.planned}", *(with_limits(score.estimate(n), n) for n in names)]
            for split, own in summary.splits.items()
            for player, score in {summary.model: own, **own.baselines}.items()
        )
        headings = ["Split", "Player", "Scored", *(f"{metrics[name].label} [95% CI]" for name in names)]
        title = f"{summary.model}{' (privileged)' * summary.privileged} in {summary.env_title}"
        return html_table(title + ", incomplete" * (not summary.complete), headings, rows, summary.all_notes)


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder, finished or not. The summary is derived afresh from the records."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    with blaming_folder(folder):
        results = RunResults(manifest, read_episodes(folder), read_journals(folder), read_updates(folder))
        played = {name: read_episodes(baseline_folder(folder, name)) for name in manifest.baselines}
        others = {
            name: Results(Result.of(e) for e in each if not (e.error or e.trial)) for name, each in played.items()
        }
        return Run(folder, manifest, summarize(manifest, results, others), results)


def sound_results(run: Run) -> dict[str, SplitResults]:
    """By split, for a test or a score. A line that does not belong in the run would spoil those."""
    if run.results.stray_line:
        raise InputError(f"{run.folder / EPISODES} has {run.results.stray_line}")
    return run.results.splits


def metrics_in(split: str, *runs: Run) -> Metrics:
    results = [result for run in runs if split in run.results.splits for result in run.results.splits[split].scored]
    return Metrics([run.manifest.of_split(split) for run in runs], results)


def summarize(manifest: Manifest, results: RunResults, baselines: Mapping[str, Results]) -> Summary:
    splits = {name: _split(manifest.of_split(name), split, baselines) for name, split in results.splits.items()}
    flat = {
        f"bench/{name}/{key}": value
        for name, split in splits.items()
        for key, value in _flat_metrics(manifest, split, results.splits[name].scored).items()
    }
    planned, scored = (sum(getattr(split, count) for split in splits.values()) for count in ("planned", "scored"))
    lacking = {each for name in splits for each in {*manifest.of_split(name).baselines} - splits[name].baselines.keys()}
    counts, usage, apart = results.counts, results.usage, results.memory_usage
    memory = MemoryUsage(calls=apart.calls, tokens=Tokens(**apart.tokens), token_cost=_cost(apart, manifest.config))
    paid = usage.paid + apart.paid
    return Summary(
        format_version=FORMAT_VERSION,
        model=manifest.model.id,
        privileged=manifest.model.privileged,
        env=manifest.config.env,
        variant=manifest.world.variant,
        repeats=manifest.config.repeats,
        trials=manifest.trials,
        complete=counts["last_trials"] == planned and not lacking and not results.stray_line,
        planned=planned,
        scored=scored,
        failed=sum(split.failed for split in splits.values()),
        lacking_trials=max(scored - counts["last_trials"], 0),
        restarted=counts["restarted"],
        errors=_commonest_first(results.errors),
        errors_repeat=0 < counts["repeating_errors"] == results.errors.total(),
        missing_baselines=[name for name in manifest.baselines if name in lacking],
        served_models=sorted(usage.served_models),
        providers=sorted(usage.providers),
        calls=usage.calls,
        tokens=Tokens(**usage.tokens),
        cache_hits=usage.cache_hits,
        paid_tokens=paid["prompt"] + paid["completion"] + manifest.discarded_tokens,
        token_cost=_cost(usage, manifest.config),
        memory=None if manifest.config.memory == NO_MEMORY else memory,
        splits=splits,
        notes=[*run_notes(manifest, usage.providers), *memory_notes(manifest, memory, counts["not_learnt"])],
        metrics={**flat, "time/eval": max(results.times, default=0.0) - min(results.times, default=0.0)},
    )


def _cost(usage: Usage, prices: SpendingSettings) -> float | None:
    tokens = usage.paid
    if prices.prompt_price is None or prices.reply_price is None or not usage.tokens:
        return None
    cached_price = prices.prompt_price if prices.cached_price is None else prices.cached_price
    prompts = (tokens["prompt"] - tokens["cached"]) * prices.prompt_price + tokens["cached"] * cached_price
    return (prompts + tokens["completion"] * prices.reply_price) / 1e6


def _score(metrics: Metrics, results: Results) -> Score:
    return Score(
        scored=len(results),
        tasks=len({result.task for result in results}),
        success=metrics.estimate("success", results),
        return_=metrics.estimate("return", results),
        rounds=metrics.estimate("rounds", results),
        metrics={name: found for name in metrics.own if (found := metrics.estimate(name, results))},
        **{name: results.mean_usage(name) for name in ("calls", "prompt_tokens", "completion_tokens")},
    )


def _split(manifest: Manifest, split: SplitResults, others: Mapping[str, Results]) -> SplitSummary:
    scored, counts, planned = split.scored, split.counts, len(split.games) * manifest.config.repeats
    on_same_plays = {name: other.on_plays_of(scored) for name, other in others.items()}
    baselines = {name: same for name, same in on_same_plays.items() if scored and len(same) == len(scored)}
    metrics = Metrics([manifest], [*scored, *(result for same in baselines.values() for result in same)])
    decisions, wins = int(sum(result.values["rounds"] for result in scored)), scored.means("success")
    limits = {
        name: bounds([result.values.get(name, 0) for result in scored], planned, metric.range)
        for name, metric in metrics.items()
        if metric.range
    }
    trials = range(1, manifest.trials + 1) if manifest.trials > 1 and "success" in metrics else ()
    by_latency = scored.grouped(lambda result: None if result.latency_tics is None else round(result.latency_tics))
    return SplitSummary(
        **dict(_score(metrics, scored)),
        planned=planned,
        failed=len(split.failed),
        success_bounds=limits.get("success"),
        return_bounds=limits.get("return"),
        success_within=[_within(number, metrics, scored, planned) for number in trials],
        pass_at_k=fmean(rate > 0 for rate in wins) if wins and "success" in metrics else None,
        endings=_commonest_first(Counter(str(result.ending) for result in scored)),
        by_task_type={name: _score(metrics, group) for name, group in scored.grouped("task_type").items()},
        by_latency={tics: _score(metrics, group) for tics, group in by_latency.items()},
        latency=_latency(split) if split.latencies else None,
        decisions=decisions,
        no_action_share=counts["no_action"] / decisions if decisions else None,
        not_admissible_share=counts["not_admissible"] / decisions if decisions else None,
        cut_off_share=counts["cut_off"] / decisions if decisions else None,
        expert_agreement=counts["agreed"] / counts["labelled"] if counts["labelled"] else None,
        actions=_commonest_first(split.actions),
        baselines={
            name: BaselineScore(**dict(_score(metrics, same)), privileged=same[0].privileged)
            for name, same in baselines.items()
        },
        normalised_score=_normalised_score(scored, baselines),
        notes=split_notes(manifest, metrics, split, baselines),
    )


def _within(trials: int, metrics: Metrics, scored: Results, planned: int) -> WithinTrials:
    known = [won for result in scored if (won := result.won_within(trials)) is not None]
    success = metrics.estimate("success", scored.within(trials) or Results())
    return WithinTrials(trials=trials, success=success, bounds=bounds(known, planned, (0, 1)))


def _normalised_score(player: Results, baselines: Mapping[str, Results]) -> float | None:
    """(player - random) / (expert - random) on the mean return."""
    if "random" not in baselines or "expert" not in baselines:
        return None
    own, floor, ceiling = (fmean(each.means("return")) for each in (player, baselines["random"], baselines["expert"]))
    return (own - floor) / (ceiling - floor) if ceiling > floor else None


def _latency(split: SplitResults) -> LatencySummary:
    return LatencySummary(
        mean_tics=sum(tics * count for tics, count in split.latencies.items()) / split.latencies.total(),
        decisions_by_tics={str(tics): count for tics, count in sorted(split.latencies.items())},
        dropped_frames=sum(result.dropped_frames or 0 for result in split.scored),
        most_in_flight=split.most_in_flight,
        late_actions=split.counts["late"],
        max_lag_s=max((result.max_lag_s for result in split.scored if result.max_lag_s is not None), default=None),
    )


def _flat_metrics(manifest: Manifest, split: SplitSummary, scored: Results) -> dict[str, float]:
    """The keys of Trinity-RFT's benchmark log, and some more of the same form."""
    k = manifest.config.repeats
    metrics: dict[str, float | None] = {"finished_task_count": split.tasks}
    if split.scored:
        own = {name: f"metrics/{name}" for name in manifest.metrics if manifest.format_version >= 3}
        for name, key in (_TRINITY_NAMES | own).items():
            if split.estimate(name):
                metrics[f"{key}/mean@{k}"] = fmean(scored.means(name))
                metrics[f"{key}/std@{k}"] = fmean(map(pstdev, scored.by_task(name)))
        if split.success:
            metrics[f"env_done/low@{k}"], metrics[f"env_done/high@{k}"] = split.success.low, split.success.high
        metrics[f"env_done/pass@{k}"] = split.pass_at_k
        for name, kind in split.by_task_type.items():
            metrics[f"env_done/{name}/mean@{k}"] = kind.success.mean if kind.success else None
        for within in split.success_within:
            metrics[f"success_within_trials/{within.trials}"] = within.success.mean if within.success else None
        seconds = [result.ended_at - result.started_at for result in scored]
        metrics["time/run_execution"] = fmean(seconds)
        metrics["time/task_execution"] = fmean(seconds) * (len(seconds) / split.tasks)
        metrics["normalised_score"] = split.normalised_score
        metrics["expert_agreement"] = split.expert_agreement
    return {key: value for key, value in metrics.items() if value is not None}


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


class Arm(NamedTuple):
    name: str
    run: Run
    share: float = 1.0
    """Of the chance of a false verdict that a comparison allows. The prompts that a search confirms share it."""


def load_arms(folders: Iterable[str | os.PathLike[str]], unplayed: list[str] | None = None) -> list[Arm]:
    """The runs of run folders and sweeps, in order. A run folder's name is its path as given.

    An arm that has not been played is an error, unless there is a list for the names of the `unplayed`.
    """
    arms = []
    for folder in map(Path, folders):
        if not is_sweep(folder):
            arms.append(Arm(str(folder), load_run(folder)))
            continue
        share = search.share if (search := read_search(folder)) else 1.0
        for arm in read_sweep(folder).arms:
            if (folder / arm.folder / MANIFEST).is_file():
                arms.append(Arm(arm.name, load_run(folder / arm.folder), share))
            elif unplayed is None:
                raise InputError(f"The arm {arm.name!r} of {folder} has not been played. Run the sweep again.")
            else:
                unplayed.append(arm.name)
    return arms
