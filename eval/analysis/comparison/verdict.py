"""Saying what a contrast shows, and why its figures may seem to say otherwise."""

from typing import Literal

from ..statistics import ALPHA
from . import wording
from .result import Contrast, Effect

_FORMAT_SHIFT = 0.05
"""The change in the share of replies with no action from which it is named as a possible cause."""


def outcome(deciding: Effect | None, higher_is_better: bool) -> Literal["better", "worse", "no_difference", "no_pairs"]:
    if deciding is None:
        return "no_pairs"
    if not deciding.significant:
        return "no_difference"
    return "better" if (deciding.difference.mean > 0) == higher_is_better else "worse"


def sentence(contrast: Contrast, fewest_tasks: int) -> str:
    """The verdict. `fewest_tasks` is how many must differ for any difference to show."""
    if not contrast.paired:
        return f"No verdict: {wording.pairing(contrast)}."
    metric, others = contrast.decided_by, contrast.differences
    if (found := others.pop(metric, None)) is None:
        return f"No verdict: {metric} decides, and no pair of episodes has it on both sides."
    tasks = wording.count(found.won + found.lost + found.tied, "task")
    if found.significant:
        clauses = [f"{contrast.outcome.capitalize()} than the baseline on {tasks}: {_moved(found, metric)}"]
    else:
        clauses = [f"No difference in {metric} shows ({_p(found)})", _reach(found, metric, tasks, fewest_tasks)]
    clauses += [_moved(other, name) for name, other in others.items() if other.significant]

    before, after = contrast.no_action_share.baseline, contrast.no_action_share.arm
    if before is not None and after is not None and round(abs(after - before), 9) >= _FORMAT_SHIFT:
        shift = f"replies with no action {'fell' if after < before else 'rose'} from {before:.0%} to {after:.0%}"
        if contrast.outcome == ("better" if after < before else "worse"):
            shift = f"the {'gain' if after < before else 'loss'} may be one of format and not of play, as {shift}"
        clauses.append(shift)
    return "; ".join(clauses) + "." + _trials(contrast)


def _trials(contrast: Contrast) -> str:
    limits = contrast.trials
    if limits.most == 1:
        return ""
    said = " This verdict is on the first trial alone."
    if limits.baseline != limits.arm:
        own = wording.count(limits.arm, "trial")
        said += f" The tries are unequal: the arm has {own} and the baseline {limits.baseline}."
    if contrast.success is None:
        return said
    if (found := contrast.success_within.get(limits.most)) is None:
        return f"{said} Some later trials have no score."
    change = _moved(found, "success") if found.significant else f"no difference in success shows ({_p(found)})"
    return f"{said} Within {limits.most} trials, {change}."


def _p(found: Effect) -> str:
    text = wording.p_value(found)
    return f"p = {text}" if text[0].isdigit() else f"p {text[0]} {text[1:]}"


def _size(value: float, metric: str) -> str:
    return wording.amount(abs(value), metric) + (" points" if metric == "success" else "")


def _moved(found: Effect, metric: str) -> str:
    mean = found.difference.mean
    return f"{metric} {'rose' if mean > 0 else 'fell'} by {_size(mean, metric)} ({_p(found)})"


def _reach(found: Effect, metric: str, tasks: str, fewest_tasks: int) -> str:
    if found.smallest_detectable is None:
        return f"{tasks} cannot show any, which takes at least {fewest_tasks}"
    if metric != "success" and (differed := found.won + found.lost) < fewest_tasks:
        return f"{differed} of {tasks} differed, and it takes at least {fewest_tasks} to show one of any size"
    return f"the smallest that {tasks} could have shown is about {_size(found.smallest_detectable, metric)}"


def notes(contrast: Contrast, arms_tested: int) -> list[str]:
    found = [_warning(contrast)] if contrast.unsafe else []
    found += [_disagreement(metric, one, arms_tested) for metric, one in contrast.differences.items()]
    found += [
        f"Left out of {name}: {wording.count(one.lacking, 'pair')} of episodes in which a side did not give it."
        for name, one in contrast.metrics.items()
        if one.lacking
    ]
    if contrast.paired and (failed := contrast.left_out.get("failed")):
        found.append(
            f"Left out for a failure: {wording.count(failed, 'task')}. "
            "If long episodes fail more often, the rest are not a fair sample."
        )
    if contrast.unpaired_episodes:
        found.append(
            f"Left out of the paired tasks: {wording.count(contrast.unpaired_episodes, 'episode')} "
            "whose repeat has no score in the other run."
        )
    return [note for note in found if note]


def _warning(contrast: Contrast) -> str:
    behind, ahead = ("baseline", "arm") if contrast.outcome == "better" else ("arm", "baseline")
    return (
        f"This verdict is unsafe: rare wins of the {behind} or rare losses of the {ahead}, which "
        f"{wording.count(contrast.paired, 'task')} can miss, could undo it. Play more tasks."
    )


def _disagreement(metric: str, found: Effect, arms_tested: int) -> str | None:
    low, high = found.difference.low, found.difference.high
    excludes_zero = low is not None and high is not None and not low <= 0 <= high
    if excludes_zero == found.significant:
        return None
    if found.significant:
        return (
            f"The interval of {metric} includes 0 although the test finds a difference on these tasks: "
            "it also allows for rare tasks, not among these, that swing fully the other way."
        )
    if found.p <= ALPHA:
        return (
            f"The interval of {metric} excludes 0 because it is for this arm alone (p = {found.p:.2g}). "
            f"That does not hold up as one of {arms_tested} comparisons."
        )
    return f"The interval of {metric} excludes 0, but it is approximate. The exact test decides, and finds too little."
