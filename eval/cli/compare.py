"""`agent-eval compare`, and a comparison on the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.padding import Padding

from ...envs.errors import InputError
from ...envs.terminal import complain, plain, print_data, stdout
from ..analysis.comparison import compare as compare_folders, wording
from ..analysis.comparison.result import ComparedArm, Comparison, Contrast
from ..output import comparison_formats
from .flags import Switch, located
from .tables import print_table

_MOST_FLIPS_LISTED = 10
_LEGEND = """\
A difference is the arm minus the baseline{}. Calls and
tokens are per episode, with all its trials. W/L/T: tasks won, lost and tied,
where less wins in: {}."""
_COLOURS = {"better": "green", "worse": "red", "no_pairs": "yellow", "+": "green", "-": "red", "@": "cyan"}
_WRITERS = {
    "json": lambda comparison: comparison.model_dump_json(indent=2) + "\n",
    "csv": comparison_formats.to_csv,
    "markdown": comparison_formats.to_markdown,
    "latex": comparison_formats.to_latex,
}


def compare(
    *runs: Annotated[Path, Parameter(json_list=False)],
    baseline: str | None = None,
    within: str | None = None,
    decide_by: str | None = None,
    format: Literal["table", "json", "csv", "markdown", "latex"] | None = None,
    diff: Switch = False,
    json: Switch = False,
) -> int:
    """Test whether runs differ from a baseline, task by task.

    Args:
        runs: Run folders, or a sweep's folder.
        baseline: The arm's name or the run folder that the others are compared with. By default the first.
        within: A setting, such as latency. Each arm is tested against the baseline at its own value of it.
        decide_by: What decides the verdicts: success, return, or a metric such as progress. By default the runs say.
        format: What to print on standard output. By default a table.
        diff: Also show how the templates differ.
        json: The same as --format json.
    """
    if json and format not in (None, "json"):
        raise InputError(f"--json and --format {format} ask for different output. Give one of them.")
    comparison = compare_folders(*map(located, runs), baseline=baseline, within=within, decide_by=decide_by)
    if write := _WRITERS.get("json" if json else format or "table"):
        print_data(write(comparison))
    else:
        print_comparison(comparison, diff=diff)
    for shortfall in wording.shortfalls(comparison.arms):
        complain(f"Error: {shortfall}", "red")
    return 0 if comparison.complete else 1


def print_comparison(comparison: Comparison, *, diff: bool = False) -> None:
    """Each arm's result, and then the details of each."""
    stdout.print(plain(f"\n{wording.baseline(comparison)}", "bold"))
    for split in dict.fromkeys(contrast.split for contrast in comparison.contrasts):
        _print_overview([contrast for contrast in comparison.contrasts if contrast.split == split])
    for arm in comparison.tested:
        _print_changes(arm, f", against {arm.baseline}" if comparison.within else "", diff)
        for contrast in comparison.contrasts:
            if contrast.arm == arm.name:
                _print_contrast(contrast)
    for note in wording.run_notes(comparison.arms):
        stdout.print(plain(note, "yellow"))
    own = (found for contrast in comparison.contrasts for found in contrast.metrics.values())
    less_wins = dict.fromkeys(found.label for found in own if not found.higher_is_better)
    points = ", in points for success" * any(contrast.success for contrast in comparison.contrasts)
    stdout.print(plain(_LEGEND.format(points, ", ".join([*less_wins, "Rounds"])), "dim"))


def _indented(text: str, style: str = "") -> None:
    stdout.print(Padding(plain(text, style), (0, 0, 0, 2), expand=False))


def _print_changes(arm: ComparedArm, against: str, diff: bool) -> None:
    stdout.print(plain(f"Arm: {wording.title(arm)}{against}", "bold"))
    for line in [wording.change(*change) for change in arm.settings.items()] or [wording.NO_CHANGE]:
        _indented(line)
    if arm.template_diff and not diff:
        _indented("Its template differs. --diff shows how.", "dim")
    for line in arm.template_diff.splitlines() if diff else ():
        _indented(line, _COLOURS.get(line[:1], ""))


def _print_contrast(contrast: Contrast) -> None:
    stdout.print(plain(f"\n{contrast.split}: {wording.pairing(contrast)}"))
    if contrast.paired:
        stdout.print(plain(contrast.verdict, f"bold {_COLOURS.get(contrast.outcome, '')}"))
        for note in contrast.notes:
            stdout.print(plain(note, "yellow"))
    stdout.print()
    if not contrast.paired:
        return
    headings = ("", "Baseline", "Arm", "Difference [95% CI]", "Holm p", "W/L/T")
    print_table(headings, wording.rows(contrast), numbers=True)
    for heading, tasks in wording.flips(contrast).items():
        listed = tasks[:_MOST_FLIPS_LISTED]
        if len(tasks) > len(listed):
            listed.append(f"and {len(tasks) - len(listed)} more in --json")
        separator = "\n  " if any("/" in task for task in tasks) else " "
        stdout.print(plain(f"{heading}:{separator}{f',{separator}'.join(listed)}"), soft_wrap=separator != " ")
        stdout.print()


def _print_overview(contrasts: Sequence[Contrast]) -> None:
    def row(contrast: Contrast) -> tuple[str, ...]:
        metric = contrast.decided_by
        found = contrast.differences.get(metric)
        mean = wording.mean(found.arm, metric) if found else ""
        figures = (wording.with_interval(found.difference, metric), wording.p_value(found)) if found else ("", "")
        verdict = contrast.outcome.replace("_", " ")
        calls, prompt, completion = contrast.calls.arm, contrast.prompt_tokens.arm, contrast.completion_tokens.arm
        tokens = "" if prompt is None and completion is None else f"{(prompt or 0) + (completion or 0):,.0f}"
        return contrast.arm, verdict, mean, *figures, "" if calls is None else f"{calls:,.1f}", tokens

    first = " in the first trial" * any(contrast.trials.most > 1 for contrast in contrasts)
    stdout.print(plain(f"\nAll arms in {contrasts[0].split}, by {contrasts[0].decided_by}{first}", "bold"))
    headings = ("Arm", "Verdict", "Mean", "Difference [95% CI]", "Holm p", "Calls", "Tokens")
    print_table(headings, map(row, contrasts), numbers=True)
