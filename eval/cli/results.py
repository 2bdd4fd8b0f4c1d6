"""The tables at the end of a run."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterable

from ...envs.terminal import complain, print_data, say, stderr, stdout
from ..analysis.metrics import Metrics, metric_form
from ..analysis.runs import Run, metrics_in
from ..analysis.statistics import Bounds, Estimate
from ..analysis.summary import Score, SplitSummary, Summary, WithinTrials
from ..play.running import resume_command
from ..record.manifest import GUEST
from .tables import print_table

_MOST_EPISODES_LISTED = 20


def _estimate(value: Estimate | None, form: str) -> str:
    if value is None:
        return "-"
    interval = "" if value.low is None else f" [{value.low:{form}}, {value.high:{form}}]"
    return f"{value.mean:{form}}{interval}"


def _score(score: Score, name: str, split: SplitSummary, percent: str = ".1%") -> str:
    """A world's own metric may be of any scale."""
    if name in ("success", "return"):
        value = score.estimate(name)
        return (
            "" if score.scored and not value else _estimate(value, _return_form(split) if name == "return" else percent)
        )
    if not (value := score.metrics.get(name)):
        return ""
    mean, *limits = (f"{x:z{metric_form(x)}}" for x in (value.mean, value.low, value.high) if x is not None)
    return f"{mean} [{', '.join(limits)}]" if limits else mean


def _mean(value: Estimate | None, form: str = ".1f") -> str:
    return f"{value.mean:{form}}" if value else ""


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _player(name: str, privileged: bool) -> str:
    return f"{name} (privileged)" if privileged else name


def _bounds(value: Bounds | None, form: str) -> str:
    return f"{value.worst:{form}} to {value.best:{form}}" if value else ""


def _return_form(split: SplitSummary) -> str:
    return ".1f" if split.latency and abs(split.return_.mean if split.return_ else 0) >= 1 else ".2f"


def _return_bounds(split: SplitSummary) -> str:
    return "" if split.return_bounds == split.success_bounds else _bounds(split.return_bounds, _return_form(split))


def _within(within: WithinTrials) -> str:
    parts = [_estimate(within.success, ".1%")] if within.success else []
    parts += [f"worst to best {_bounds(within.bounds, '.1%')}"] if within.bounds else []
    return f"{within.trials}: {', '.join(parts)}"


def _calls(score: Score) -> str:
    return "" if score.calls is None else f"{score.calls:,.1f}"


def _tokens(score: Score) -> str:
    counts = (("in", score.prompt_tokens), ("out", score.completion_tokens))
    return ", ".join(f"{count:,.0f} {way}" for way, count in counts if count is not None)


def _commonest(split: SplitSummary) -> str:
    top = list(split.actions.items())[:3]
    return "\n".join(f"{count / split.decisions:.0%} {action[:60]}" for action, count in top)


def _by_type(split: SplitSummary) -> str:
    return "\n".join(f"{name} {_mean(s.success, '.0%')} of {s.tasks}" for name, s in split.by_task_type.items())


def _latency(split: SplitSummary) -> str:
    if not split.latency:
        return ""
    least, *others = split.latency.decisions_by_tics
    tics = f"{split.latency.mean_tics:.1f} tics ({least} to {others[-1]})" if others else f"{least} tics"
    lag = "" if split.latency.max_lag_s is None else f"\nat most {split.latency.max_lag_s:.3f} s behind the wall clock"
    return f"{tics}, {split.latency.dropped_frames} frames dropped{lag}"


def _print_episodes(run: Run) -> None:
    labels = {name: metric.label for name, metric in Metrics([run.manifest], run.results.scored).own.items()}
    if run.summary.planned > _MOST_EPISODES_LISTED or not any(split.metrics for split in run.summary.splits.values()):
        return
    order = {task.id: index for index, task in enumerate(run.manifest.tasks)}
    episodes = sorted((e for e in run.episodes() if e.status == "ok"), key=lambda e: (order[e.task], e.repeat, e.trial))
    short = Counter(task.rpartition("/")[0] for task in order)

    def task_name(task: str) -> str:
        """In SPLIT/NAME/TRIAL, the name says enough unless another task has it too."""
        parts = task.split("/")
        return parts[1] if len(parts) == 3 and short[task.rpartition("/")[0]] == 1 else task

    rows = [
        (
            task_name(e.task) + f", trial {e.trial + 1}" * (e.trial > 0),
            f"{e.return_:{_return_form(run.summary.splits[e.split])}}",
            str(e.rounds),
            "" if e.tics is None else str(e.tics),
            *("" if value is None else f"{value:z{metric_form(value)}}" for value in map(e.metrics.get, labels)),
            e.ending or "",
        )
        for e in episodes
    ]
    print_table(("Task", "Return", "Rounds", "Tics", *labels.values(), "Ending"), rows)


def _print_splits(run: Run, splits: dict[str, SplitSummary]) -> None:
    """The deciding metric comes first."""
    summary, metrics = run.summary, metrics_in(next(iter(splits)), run)
    per = "per episode" if summary.trials == 1 else "with all trials"
    cells: dict[str, Callable[[SplitSummary], str]] = {
        "Episodes scored": lambda s: f"{s.scored} of {s.planned}" + (f", {s.failed} failed" if s.failed else ""),
        "Success, worst to best": lambda s: _bounds(s.success_bounds, ".1%"),
        "Return, worst to best": _return_bounds,
        f"pass@{summary.repeats}": lambda s: _share(s.pass_at_k) if summary.repeats > 1 else "",
        "Success by type": _by_type,
        "Success within n trials": lambda s: "\n".join(map(_within, s.success_within)),
        f"Calls {per}": _calls,
        f"Tokens {per}": _tokens,
        "Normalised score": lambda s: "" if s.normalised_score is None else f"{s.normalised_score:.3f}",
        "Rounds": lambda s: _mean(s.rounds),
        "Endings": lambda s: ", ".join(f"{count} {name}" for name, count in s.endings.items()) if s.latency else "",
        "Latency": _latency,
        "No action, for any reason": lambda s: _share(s.no_action_share),
        "Not admissible": lambda s: _share(s.not_admissible_share),
        "Replies cut off": lambda s: _share(s.cut_off_share),
        f"Agrees with {run.manifest.config.teacher}": lambda s: _share(s.expert_agreement),
        "Commonest actions": _commonest,
    }
    scores = [
        (f"{metrics[name].label} [95% CI]", lambda split, name=name: _score(split, name, split))
        for name in metrics.scores
        if name in metrics
    ]
    lines = [*scores, *cells.items()]
    rows = ([label, *map(cell, splits.values())] for label, cell in lines)
    print_table(("", *splits), (row for row in rows if any(row[1:])))
    if summary.trials > 1:
        stdout.print(f"A task has up to {summary.trials} trials. Rows that do not name trials are of the first alone.")
    if not summary.complete and any(split.success_bounds for split in splits.values()):
        stdout.print("Worst to best is what all planned episodes can come to, once the missing ones are played.")


def _print_scores(metrics: Metrics, heading: str, scores: Iterable[tuple[str, Score]], split: SplitSummary) -> None:
    """The world's metrics have columns where the return has none, and otherwise only one that decides."""
    room = metrics.return_is_success
    names = [n for n in metrics if n in metrics.scores and (room or n == metrics.deciding or n not in metrics.own)]
    rows = [(player, str(s.scored), *(_score(s, name, split, ".0%") for name in names)) for player, s in scores]
    print_table([heading, "n", *(f"{metrics[name].label} [95% CI]" for name in names)], rows)


def _standing(score: Score, metrics: Metrics) -> float:
    """Higher is better."""
    value = score.estimate(metrics.deciding)
    return -math.inf if value is None else metrics.sign(metrics.deciding) * value.mean


def print_results(run: Run) -> None:
    summary, manifest = run.summary, run.manifest
    player = _player(summary.model, summary.privileged)
    prompt = f", prompt {manifest.template.name}" if manifest.template else ""
    say(f"\n{player} in {summary.env_title}{prompt}\n", "bold")
    # Different games have too little in common to share rows.
    for splits in [{name: split} for name, split in summary.splits.items()] if manifest.splits else [summary.splits]:
        _print_splits(run, splits)
    for name, split in summary.splits.items():
        metrics = metrics_in(name, run)
        if len(split.by_latency) > 1:
            _print_scores(metrics, "Mean latency (tics)", split.by_latency.items(), split)
        if split.baselines:
            others = [(f"  {_player(other, score.privileged)}", score) for other, score in split.baselines.items()]
            ladder = sorted(
                [(f"> {player.rpartition('/')[2]}", split), *others], key=lambda row: _standing(row[1], metrics)
            )
            _print_scores(metrics, name, ladder, split)
    _print_episodes(run)
    for name, split in summary.splits.items():
        for note in split.notes:
            say(f"{name}: {note}", "yellow")
    for note in summary.notes:
        say(note, "yellow")

    tokens = summary.tokens
    if summary.restarted:
        stdout.print(f"Episodes that were begun again: {summary.restarted:,}")
    if summary.calls:
        stdout.print(f"Calls: {summary.calls:,}")
    if tokens.prompt is not None:
        cached = f" ({tokens.cached:,} cached)" if tokens.cached else ""
        reasoning = f" ({tokens.reasoning:,} reasoning)" if tokens.reasoning else ""
        stdout.print(f"Tokens: {tokens.prompt:,} in prompts{cached}, {tokens.completion or 0:,} in replies{reasoning}")
    if summary.token_cost is not None:
        stdout.print(f"Cost of these tokens: {summary.token_cost:,.4f}")
    if manifest.config.cache:
        stdout.print(f"Replies from the cache: {summary.cache_hits:,}")
    if set(summary.served_models) - {summary.model}:
        say(f"The server answered as: {', '.join(summary.served_models)}")
    if summary.providers:
        say(f"Providers: {', '.join(summary.providers)}")
    stdout.print(f"Time: {summary.metrics['time/eval']:.1f} s")
    say(f"Run folder: {run.folder}")
    say(f"To see why: agent-eval report {shlex.quote(str(run.folder))}")


def print_problems(summary: Summary, what: str = "the run") -> None:
    if summary.complete:
        return
    unplayed = summary.planned - summary.scored - summary.failed
    counts = f"{summary.planned} planned, {summary.scored} scored, {summary.failed} failed, {unplayed} not played"
    complain(f"Error: {what} is incomplete: {counts}.", "red")
    if summary.lacking_trials:
        stderr.print(f"  A later trial has no score for {summary.lacking_trials} of the scored ones.")
    for message, count in list(summary.errors.items())[:3]:
        complain(f"  {count} x {message}")
    if len(summary.errors) > 3:
        stderr.print(f"  {len(summary.errors) - 3} more messages are in summary.json.")
    if summary.missing_baselines:
        complain(f"  No score on the same tasks for: {', '.join(summary.missing_baselines)}.")


def report_run(run: Run, *, as_json: bool) -> int:
    """Print all that ends a run, and return its exit status."""
    summary, limit = run.summary, run.manifest.config.token_limit
    if as_json:
        print_data(summary)
    else:
        print_results(run)
    if summary.complete:
        return 0
    print_problems(summary)
    more = f" --token-limit {2 * summary.paid_tokens}" if limit and summary.paid_tokens >= limit else ""
    again = f"{resume_command(run.folder, run.manifest.config)}{more}"
    if run.manifest.model.backend == GUEST:
        complain(f"To play the rest, give the same command again, with --out {run.folder}.")
    elif not summary.errors_repeat:
        complain(f"To play the rest, run: {again}")
    elif summary.scored and run.manifest.model.backend == "openai":
        complain(f"Other flags need a new run. If you change the server instead, go on with: {again}")
    else:
        stderr.print("As it is, the run would fail in the same way again. Make that change, and start a new run.")
    return 1
