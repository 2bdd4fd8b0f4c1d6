"""The end of a run: its result, what most needs attention, and the next command. The report has the rest."""

import math
import shlex
import textwrap
from collections.abc import Iterator

from rich.text import Text

from ...envs.terminal import complain, print_data, say, stderr, stdout
from ..analysis.metrics import Metrics, figure, with_limits
from ..analysis.runs import Run, metrics_in
from ..analysis.summary import Score, SplitSummary, Summary
from ..play.running import resume_command
from ..record.manifest import GUEST, is_floor
from .tables import print_table

MOST_LINES = 16
_MOST_ROWS = 9
_OFTEN = 0.05
"""Of the rounds."""


def _count(score: Score) -> str:
    planned = score.planned if isinstance(score, SplitSummary) else score.scored
    return str(score.scored) + f" of {planned}" * (score.scored < planned)


def _standing(score: Score, metrics: Metrics) -> float:
    """Higher is better."""
    value = score.estimate(metrics.deciding)
    return -math.inf if value is None else metrics.sign(metrics.deciding) * value.mean


def _ladder(run: Run) -> tuple[list[str], list[list[str]]]:
    """The player of one split among its baselines."""
    ((name, split),), metrics = run.summary.splits.items(), metrics_in(next(iter(run.summary.splits)), run)
    shown = [each for each in metrics.scores if each == metrics.deciding or split.estimate(each)][:2]
    players: dict[str, Score] = {f"> {run.summary.model.rpartition('/')[2][:28]}": split}
    players |= {f"  {other}" + " (privileged)" * score.privileged: score for other, score in split.baselines.items()}
    ranked = sorted(players.items(), key=lambda player: _standing(player[1], metrics))
    rows = [
        [player, _count(score), *(with_limits(score.estimate(each), each) for each in shown)]
        for player, score in ranked
    ]
    return [name, "n", *(f"{metrics[each].label} [95% CI]" for each in shown)], rows


def _by_split(run: Run) -> tuple[list[str], list[list[str]]]:
    rows, labels = [], []
    for name, split in run.summary.splits.items():
        metrics = metrics_in(name, run)
        floors, decides = [score for other, score in split.baselines.items() if is_floor(other)], metrics.deciding
        beside = (max(floors, key=lambda score: _standing(score, metrics), default=None), split.baselines.get("expert"))
        others = (
            figure(value.mean, decides) if (value := score and score.estimate(decides)) else "" for score in beside
        )
        rows.append([name, _count(split), with_limits(split.estimate(decides), decides), *others])
        labels.append(metrics[metrics.deciding].label)
    return ["", "n", f"{' or '.join(dict.fromkeys(labels))} [95% CI]", "Best floor", "Expert"], rows


def _about_split(split: SplitSummary) -> Iterator[str]:
    limits = {"Success": split.success_bounds, "Return": split.return_bounds}
    if split.return_bounds == split.success_bounds:
        del limits["Return"]
    for label, found in limits.items():
        if found:
            worst, best = (figure(value, label.lower()) for value in (found.worst, found.best))
            yield f"{label} can come to {worst} at worst and {best} at best, once all {split.planned} are scored."
    if last := split.success_within[-1] if split.success_within else None:
        within = f"{last.success.mean:.1%}" if last.success else "not known yet"
        yield f"That is the first trial. Success within {last.trials} trials is {within}."
    if (delays := split.latency) and (len(delays.decisions_by_tics) > 1 or delays.dropped_frames):
        yield f"Mean latency {delays.mean_tics:.1f} tics, and {delays.dropped_frames:,} frames dropped."
    wasted = {"had no action": split.no_action_share, "were not admissible": split.not_admissible_share}
    if often := [f"{share:.0%} {what}" for what, share in wasted.items() if share and share >= _OFTEN]:
        yield f"Of its rounds, {' and '.join(often)}."
    yield from split.notes


def _attention(summary: Summary) -> list[str]:
    """What bears on the whole run comes first."""
    notes = list(summary.notes)
    for name, split in summary.splits.items():
        notes += [f"{name}: " * (len(summary.splits) > 1) + note for note in _about_split(split)]
    if summary.restarted:
        notes.append(f"Episodes that were begun again: {summary.restarted:,}.")
    if summary.providers:
        notes.append(f"Providers: {', '.join(summary.providers)}")
    if set(summary.served_models) - {summary.model}:
        notes.append(f"The server answered as: {', '.join(summary.served_models)}")
    return notes


def _spent(run: Run) -> str:
    summary, tokens = run.summary, run.summary.tokens
    parts = [f"{summary.metrics['time/eval']:.1f} s"]
    cached = f" ({summary.cache_hits:,} cached)" * bool(summary.cache_hits)
    parts += [f"{summary.calls:,} calls{cached}"] * bool(summary.calls)
    parts += [] if tokens.prompt is None else [f"{tokens.prompt:,} tokens in, {tokens.completion or 0:,} out"]
    parts += [] if summary.token_cost is None else [f"cost {summary.token_cost:,.4f}"]
    return ", ".join(parts)


def print_results(run: Run) -> None:
    summary, template = run.summary, run.manifest.template
    player = summary.model + " (privileged)" * summary.privileged
    headings, rows = _ladder(run) if len(summary.splits) == 1 else _by_split(run)
    with stdout.capture() as table:
        print_table(headings, rows[:_MOST_ROWS])
    result = [
        f"{player} in {summary.env_title}" + (f", prompt {template.name}" if template else ""),
        *(line.rstrip() for line in table.get().splitlines() if line.strip()),
    ]
    notes = [f"{len(rows) - _MOST_ROWS} more rows are in the report."] * (len(rows) > _MOST_ROWS) + _attention(summary)
    room, lines = MOST_LINES - len(result) - 2 - (0 if summary.complete else 3), list[str]()
    while notes and len(lines) + len(wrapped := textwrap.wrap(notes[0], max(stdout.width, 80))) <= room:
        lines += wrapped
        del notes[0]
    say(result[0], "bold")
    stdout.print(Text.from_ansi("\n".join(result[1:])), soft_wrap=True)
    for line in lines:
        say(line, "yellow")
    say(_spent(run))
    more = f", and {len(notes)} more note{'s' * (len(notes) > 1)}" * bool(notes)
    say(f"To see why{more}: agent-eval report {shlex.quote(str(run.folder))}")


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
