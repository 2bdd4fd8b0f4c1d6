"""Numbers and counts as every form of a comparison writes them."""

import json
from collections.abc import Iterator
from itertools import zip_longest

from ..metrics import metric_form
from ..notes import by_note
from ..statistics import Estimate
from .result import Change, ComparedArm, Comparison, Contrast, Effect, Flip, Reason

NO_CHANGE = "No setting differs from the baseline's."

_AROUND_A_CHANGE = 20
_EVERY_WORLDS = ("success", "return", "rounds")
_REASONS: dict[Reason, str] = {
    "not_in_both": "not in both runs",
    "different_game": "with different game files",
    "failed": "failed",
    "not_played": "not played",
    "stopped_early": "after an early stop",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def amount(value: float, metric: str, sign: str = "") -> str:
    """A difference, with success in points. One that is not 0 never reads as 0."""
    if metric not in _EVERY_WORLDS:
        return f"{value:{sign if value else ''}z{metric_form(value)}}"
    value *= 100 if metric == "success" else 1
    return f"{value:{sign}.1g}" if 0 < abs(value) < 0.05 else f"{value:{sign if value else ''}z.1f}"


def mean(estimate: Estimate, metric: str) -> str:
    form = ".1%" if metric == "success" else "z.1f"
    return format(estimate.mean, form) if metric in _EVERY_WORLDS else amount(estimate.mean, metric)


def with_interval(estimate: Estimate, metric: str) -> str:
    limits = [amount(limit, metric, "+") for limit in (estimate.low, estimate.high) if limit is not None]
    return f"{amount(estimate.mean, metric, '+')} [{', '.join(limits) or 'too few tasks'}]"


def p_value(found: Effect) -> str:
    text = f"{found.p_adjusted:.3f}"
    return "<0.001" if found.p_adjusted < 0.001 else ">0.05" if text == "0.050" and not found.significant else text


def rows(contrast: Contrast) -> Iterator[tuple[str, ...]]:
    """A label, the baseline's value, the arm's, their difference, its adjusted p-value, and won/lost/tied."""
    for metric, found in contrast.differences.items():
        label = contrast.metrics[metric].label if metric in contrast.metrics else metric.capitalize()
        yield from _metric_rows(label, metric, found)
    for trials, found in contrast.success_within.items():
        yield from _metric_rows(f"In {trials} trials", "success", found)
    for label, values, form in (
        ("No action", contrast.no_action_share, ".1%"),
        ("Calls", contrast.calls, ",.1f"),
        ("Tokens in", contrast.prompt_tokens, ",.0f"),
        ("Tokens out", contrast.completion_tokens, ",.0f"),
    ):
        if values.baseline is not None or values.arm is not None:
            yield label, *("-" if value is None else f"{value:{form}}" for _, value in values), "", "", ""


def _metric_rows(label: str, metric: str, found: Effect) -> Iterator[tuple[str, ...]]:
    sides = (found.baseline, found.arm)
    yield (
        label,
        *(mean(side, metric) for side in sides),
        with_interval(found.difference, metric),
        p_value(found),
        f"{found.won}/{found.lost}/{found.tied}",
    )
    if metric == "success" and all(side.low is not None for side in sides):
        yield "  95% CI", *(f"{100 * (side.low or 0):.1f}-{side.high:.1%}" for side in sides), "", "", ""


def pairing(contrast: Contrast) -> str:
    reasons = ", ".join(f"{tasks} {_REASONS[reason]}" for reason, tasks in contrast.left_out.items())
    left_out = f"{sum(contrast.left_out.values())} left out ({reasons})" if reasons else "none left out"
    return f"{count(contrast.paired, 'task')} paired, {left_out}"


def flips(contrast: Contrast) -> dict[str, list[str]]:
    """The flipped tasks under a heading for each direction that has any."""

    def name(flip: Flip) -> str:
        return (
            flip.task if abs(flip.arm - flip.baseline) == 1 else f"{flip.task} ({flip.baseline:.0%} to {flip.arm:.0%})"
        )

    groups = {
        "Flipped to success": [name(flip) for flip in contrast.flipped if flip.arm > flip.baseline],
        "Flipped to failure": [name(flip) for flip in contrast.flipped if flip.arm < flip.baseline],
    }
    return {heading: tasks for heading, tasks in groups.items() if tasks}


def change(name: str, values: Change) -> str:
    before, after = (
        "unset"
        if value is None
        else value
        if isinstance(value, str) and value
        else json.dumps(value, ensure_ascii=False)
        for value in (values.baseline, values.arm)
    )
    if name == "model.rendering":
        alike = next((at for at, (old, new) in enumerate(zip_longest(before, after)) if old != new), 0)
        start = max(alike - _AROUND_A_CHANGE, 0)
        before, after = (
            json.dumps(text[start : start + 3 * _AROUND_A_CHANGE], ensure_ascii=False) for text in (before, after)
        )
    return f"{name}: {before} -> {after}"


def run_notes(arms: list[ComparedArm]) -> list[str]:
    return by_note((arm.name, arm.notes) for arm in arms)


def title(arm: ComparedArm) -> str:
    return f"{arm.name} (privileged)" if arm.privileged else arm.name


def baseline(comparison: Comparison) -> str:
    others = f", and its like at each other {comparison.within}" if comparison.within else ""
    return f"Baseline: {title(comparison.arms[0])}{others}"


def shortfalls(arms: list[ComparedArm]) -> list[str]:
    return [
        f"{arm.name} is incomplete: {arm.planned} episodes planned, {arm.scored} scored, {arm.failed} failed."
        + f" A later trial has no score for {arm.lacking_trials} of the scored ones." * bool(arm.lacking_trials)
        for arm in arms
        if arm.scored < arm.planned or arm.lacking_trials
    ]
