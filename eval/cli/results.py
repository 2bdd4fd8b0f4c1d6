"""The tables at the end of a run."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from ..comparison.wording import metric_form
from ..playing.running import resume_command
from ..record.folder import Run
from ..record.summary import Score, SplitSummary, Summary, WithinTrials, metrics_shown
from ..statistics import Bounds, Estimate
from ..terminal import plain, stderr, stdout
from .tables import print_table

_MOST_EPISODES_LISTED = 20


def _estimate(value: Estimate | None, form: str) -> str:
    if value is None:
        return "-"
    interval = "" if value.low is None else f" [{value.low:{form}}, {value.high:{form}}]"
    return f"{value.mean:{form}}{interval}"


def _success(score: Score, form: str) -> str:
    """Nothing where there is no way to win."""
    return "" if score.scored and not score.success else _estimate(score.success, form)


def _metric(score: Score, name: str) -> str:
    if not (value := score.metrics.get(name)):
        return ""
    mean, *limits = (f"{x:z{metric_form(x)}}" for x in (value.mean, value.low, value.high) if x is not None)
    return f"{mean} [{', '.join(limits)}]" if limits else mean


def _labels(run: Run) -> dict[str, str]:
    """Of the world's metrics that have a value, by name."""
    given = {name for split in run.summary.splits.values() for name in split.metrics}
    return {name: metric.label for name, metric in metrics_shown(run.manifest, given).items() if name in given}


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


def _returns(score: Score, split: SplitSummary) -> str:
    """Nothing where the return is the success."""
    return "" if score.return_ == score.success else _estimate(score.return_, _return_form(split))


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
    if run.summary.planned > _MOST_EPISODES_LISTED or not (labels := _labels(run)):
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
    summary, labels = run.summary, _labels(run)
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
    scores = {
        "success": ("Success", lambda s: _success(s, ".1%")),
        "return": ("Return", lambda s: _returns(s, s)),
        **{name: (label, partial(_metric, name=name)) for name, label in labels.items()},
    }
    names = sorted(scores, key=lambda name: name != run.manifest.deciding_metric)
    lines = [*((f"{scores[name][0]} [95% CI]", scores[name][1]) for name in names), *cells.items()]
    rows = ([label, *map(cell, splits.values())] for label, cell in lines)
    print_table(("", *splits), (row for row in rows if any(row[1:])))
    if summary.trials > 1:
        stdout.print(f"A task has up to {summary.trials} trials. Rows that do not name trials are of the first alone.")
    if not summary.complete and any(split.success_bounds for split in splits.values()):
        stdout.print("Worst to best is what all planned episodes can come to, once the missing ones are played.")


def _print_scores(run: Run, heading: str, scores: Iterable[tuple[str, Score]], split: SplitSummary) -> None:
    """The world's metrics have columns where the return has none, and otherwise only one that decides."""
    room = not _returns(split, split)
    own = {name: label for name, label in _labels(run).items() if room or name == run.manifest.deciding_metric}
    headings = [f"{label} [95% CI]" for label in ("Success", "Return", *own.values())]
    rows = [
        (player, str(s.scored), _success(s, ".0%"), _returns(s, split), *(_metric(s, name) for name in own))
        for player, s in scores
    ]
    print_table([heading, "n", *headings], rows)


def _standing(score: Score, run: Run) -> float:
    """Higher is better."""
    deciding = run.manifest.deciding_metric or "return"
    value, own = score.estimate(deciding), run.manifest.metrics.get(deciding)
    return -math.inf if value is None else value.mean if own is None or own.higher_is_better else -value.mean


def print_results(run: Run) -> None:
    summary, manifest = run.summary, run.manifest
    player = _player(summary.model, summary.privileged)
    prompt = f", prompt {manifest.template.name}" if manifest.template else ""
    stdout.print(plain(f"\n{player} in {summary.env}{prompt}\n", "bold"), soft_wrap=True)
    # Different games have too little in common to share rows.
    for splits in [{name: split} for name, split in summary.splits.items()] if manifest.splits else [summary.splits]:
        _print_splits(run, splits)
    for name, split in summary.splits.items():
        if len(split.by_latency) > 1:
            _print_scores(run, "Mean latency (tics)", split.by_latency.items(), split)
        if split.baselines:
            others = [(f"  {_player(other, score.privileged)}", score) for other, score in split.baselines.items()]
            ladder = sorted(
                [(f"> {player.rpartition('/')[2]}", split), *others], key=lambda row: _standing(row[1], run)
            )
            _print_scores(run, name, ladder, split)
    _print_episodes(run)
    for name, split in summary.splits.items():
        for note in split.notes:
            stdout.print(plain(f"{name}: {note}", "yellow"), soft_wrap=True)
    for note in summary.notes:
        stdout.print(plain(note, "yellow"), soft_wrap=True)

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
        stdout.print(plain(f"The server answered as: {', '.join(summary.served_models)}"), soft_wrap=True)
    if summary.providers:
        stdout.print(plain(f"Providers: {', '.join(summary.providers)}"), soft_wrap=True)
    stdout.print(f"Time: {summary.metrics['time/eval']:.1f} s")
    stdout.print(plain(f"Run folder: {run.folder}"), soft_wrap=True)
    stdout.print(plain(f"To see why: agent-eval report {shlex.quote(str(run.folder))}"), soft_wrap=True)


def print_problems(summary: Summary, what: str = "the run") -> None:
    if summary.complete:
        return
    unplayed = summary.planned - summary.scored - summary.failed
    counts = f"{summary.planned} planned, {summary.scored} scored, {summary.failed} failed, {unplayed} not played"
    stderr.print(plain(f"Error: {what} is incomplete: {counts}.", "red"))
    if summary.lacking_trials:
        stderr.print(f"  A later trial has no score for {summary.lacking_trials} of the scored ones.")
    for message, count in list(summary.errors.items())[:3]:
        stderr.print(plain(f"  {count} x {message}"))
    if len(summary.errors) > 3:
        stderr.print(f"  {len(summary.errors) - 3} more messages are in summary.json.")
    if summary.missing_baselines:
        stderr.print(plain(f"  No score on the same tasks for: {', '.join(summary.missing_baselines)}."))


def report_run(run: Run, *, as_json: bool) -> int:
    """Print all that ends a run, and return its exit status."""
    summary, limit = run.summary, run.manifest.config.token_limit
    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        print_results(run)
    if summary.complete:
        return 0
    print_problems(summary)
    more = f" --token-limit {2 * summary.paid_tokens}" if limit and summary.paid_tokens >= limit else ""
    again = f"{resume_command(run.folder, run.manifest.config)}{more}"
    if not summary.errors_repeat:
        stderr.print(plain(f"To play the rest, run: {again}"))
    elif summary.scored and run.manifest.model.backend == "openai":
        stderr.print(plain(f"Other flags need a new run. If you change the server instead, go on with: {again}"))
    else:
        stderr.print("As it is, the run would fail in the same way again. Make that change, and start a new run.")
    return 1
