"""The table at the end of a run."""

from collections.abc import Callable

from rich import box
from rich.table import Table

from ..record.folder import Run
from ..record.summary import SplitSummary, Summary
from ..statistics import Estimate
from ..terminal import plain, stderr, stdout


def _estimate(value: Estimate | None, form: str) -> str:
    if value is None:
        return "-"
    interval = "" if value.low is None else f" [{value.low:{form}}, {value.high:{form}}]"
    return f"{value.mean:{form}}{interval}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _episodes(split: SplitSummary) -> str:
    return f"{split.scored} of {split.planned}" + (f", {split.failed} failed" if split.failed else "")


def _commonest(split: SplitSummary) -> str:
    top = list(split.actions.items())[:3]
    return "\n".join(f"{count / split.decisions:.0%} {action[:60]}" for action, count in top) or "-"


def _by_type(split: SplitSummary) -> str:
    return "\n".join(f"{name} {kind.success.mean:.0%} of {kind.tasks}" for name, kind in split.by_task_type.items())


def print_results(run: Run) -> None:
    summary, manifest = run.summary, run.manifest
    rows: dict[str, Callable[[SplitSummary], str]] = {
        "Episodes scored": _episodes,
        "Success [95% CI]": lambda split: _estimate(split.success, ".1%"),
        f"pass@{summary.repeats}": lambda split: _share(split.pass_at_k) if summary.repeats > 1 else "",
        "Success by type": _by_type,
        "Return [95% CI]": lambda split: _estimate(split.return_, ".2f" if split.by_task_type else ".1f"),
        "Rounds": lambda split: f"{split.rounds.mean:.1f}" if split.rounds else "-",
        "No action": lambda split: _share(split.no_action_share),
        "Not admissible": lambda split: _share(split.not_admissible_share),
        "Cut off": lambda split: _share(split.cut_off_share),
        "Commonest actions": _commonest,
    }
    table = Table("", *summary.splits, box=box.SIMPLE_HEAD)
    for label, cell in rows.items():
        cells = [cell(split) for split in summary.splits.values()]
        if any(cells):
            table.add_row(label, *map(plain, cells))
    for column in table.columns:
        column.overflow = "fold"

    prompt = f", prompt {manifest.template.name}" if manifest.template else ""
    stdout.print(plain(f"{summary.model} in {summary.env}{prompt}", "bold"), soft_wrap=True)
    stdout.print(table)
    tokens = summary.tokens
    if tokens.prompt is not None:
        cached = f" ({tokens.cached:,} cached)" if tokens.cached else ""
        stdout.print(f"Tokens: {tokens.prompt:,} in prompts{cached}, {tokens.completion or 0:,} in replies")
    if set(summary.served_models) - {summary.model}:
        stdout.print(plain(f"The server answered as: {', '.join(summary.served_models)}"), soft_wrap=True)
    stdout.print(f"Time: {summary.metrics['time/eval']:.1f} s")
    stdout.print(plain(f"Run folder: {run.folder}"), soft_wrap=True)


def print_problems(summary: Summary) -> None:
    if summary.complete:
        return
    unplayed = summary.planned - summary.scored - summary.failed
    counts = f"{summary.planned} planned, {summary.scored} scored, {summary.failed} failed, {unplayed} not played"
    stderr.print(plain(f"Error: the run is incomplete: {counts}.", "red"))
    for message, count in list(summary.errors.items())[:3]:
        stderr.print(plain(f"  {count} x {message}"))
    if len(summary.errors) > 3:
        stderr.print(f"  {len(summary.errors) - 3} more messages are in summary.json.")
