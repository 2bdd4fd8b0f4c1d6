"""A comparison as CSV, Markdown and LaTeX. Names, settings and templates are a user's text, and stay text."""

import re
from collections.abc import Iterator

from ...envs.terminal import plain
from ..analysis.comparison import wording
from ..analysis.comparison.result import Comparison, Contrast, Effect
from .text_tables import csv_table, latex, latex_row, latex_table, markdown, markdown_table

_HEADINGS = ("Name", "Split", "Metric", "Baseline", "Arm", "Difference [95% CI]", "Holm p", "Won/lost/tied")
_TEXT_COLUMNS = 3


def to_csv(comparison: Comparison) -> str:
    """A row for each arm, split and metric, with unrounded numbers. A split with no pair has empty cells."""
    notes = {arm.name: " ".join(arm.notes) for arm in comparison.arms}
    rows = [
        _csv_row(comparison.baseline_of(contrast.arm).name, contrast, metric, found)
        | {"baseline_notes": notes[comparison.baseline_of(contrast.arm).name], "arm_notes": notes[contrast.arm]}
        for contrast in comparison.contrasts
        for metric, found in (
            ("success", contrast.success),
            ("return", contrast.return_),
            ("rounds", contrast.rounds),
            *contrast.metrics.items(),
            *((f"success_within_{trials}_trials", found) for trials, found in contrast.success_within.items()),
        )
        if found or not contrast.paired
    ]
    return csv_table([rows[0], *(row.values() for row in rows)])


def _csv_row(baseline: str, contrast: Contrast, metric: str, found: Effect | None) -> dict[str, object]:
    row: dict[str, object] = {"baseline": baseline, "arm": contrast.arm, "split": contrast.split, "metric": metric}
    row |= {"paired": contrast.paired, "left_out": sum(contrast.left_out.values())}
    for name in ("baseline", "arm", "difference"):
        row |= {f"{name}_{part}": found and getattr(getattr(found, name), part) for part in ("mean", "low", "high")}
    for name in ("test", "p", "p_adjusted", "significant", "smallest_detectable", "won", "lost", "tied"):
        row[name] = found and getattr(found, name)
    for name in ("no_action_share", "prompt_tokens", "completion_tokens"):
        row |= {f"{side}_{name}": value for side, value in getattr(contrast, name)}
    row |= {"outcome": contrast.outcome, "verdict": contrast.verdict, "notes": " ".join(contrast.notes)}
    for name in ("calls", "trials"):
        row |= {f"{side}_{name}": value for side, value in getattr(contrast, name)}
    return row | {
        "unsafe": contrast.unsafe,
        "decided_by": contrast.decided_by,
        "tasks_needed": found and found.tasks_needed,
    }


def _rows(comparison: Comparison) -> Iterator[tuple[str, ...]]:
    titles = {arm.name: wording.title(arm) for arm in comparison.arms}
    for contrast in comparison.contrasts:
        for index, row in enumerate(wording.rows(contrast)):
            yield (titles[contrast.arm], contrast.split, *row) if index == 0 else ("", "", *row)


def _remarks(comparison: Comparison) -> list[str]:
    def against(contrast: Contrast) -> str:
        return f" against {comparison.baseline_of(contrast.arm).name}" if comparison.within else ""

    verdicts = [
        " ".join([f"{one.arm}{against(one)} in {one.split}, {wording.pairing(one)}.", one.verdict, *one.notes])
        for one in comparison.contrasts
    ]
    return [
        f"{wording.baseline(comparison)}.",
        *verdicts,
        *wording.run_notes(comparison.arms),
        *wording.shortfalls(comparison.arms),
    ]


def to_markdown(comparison: Comparison) -> str:
    blocks = [markdown_table(_HEADINGS, _rows(comparison), _TEXT_COLUMNS), *map(markdown, _remarks(comparison))]
    for arm in comparison.tested:
        items = [wording.change(*change) for change in arm.settings.items()] or [wording.NO_CHANGE]
        for contrast in (one for one in comparison.contrasts if one.arm == arm.name):
            flips = wording.flips(contrast).items()
            items += [f"{heading} in {contrast.split}: {', '.join(tasks)}" for heading, tasks in flips]
        blocks += [f"### {markdown(arm.name)}", "\n".join(f"- {markdown(item)}" for item in items)]
        if arm.template_diff:
            fence = "`" * max(len(run) + 1 for run in re.findall("`+", f"`` {arm.template_diff}"))
            blocks.append(f"{fence}diff\n{plain(arm.template_diff).plain}\n{fence}")
    return "\n\n".join(blocks) + "\n"


def to_latex(comparison: Comparison) -> str:
    """A tabular for the booktabs package, and the verdicts as paragraphs."""
    table = latex_table(("l" * _TEXT_COLUMNS).ljust(len(_HEADINGS), "r"), [latex_row(_HEADINGS)], _rows(comparison))
    return "\n\n".join([table, *map(latex, _remarks(comparison))]) + "\n"
