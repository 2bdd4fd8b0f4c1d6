"""Saying what a contrast shows, and why its figures may seem to say otherwise."""

from typing import Literal

from ..paired import FEWEST_STREAMS, FEWEST_WITHOUT_RANGE
from . import wording
from .result import Contrast, Effect

_FORMAT_SHIFT = 0.05
"""The change in the share of replies with no action from which it is named as a possible cause."""
_UNBOUNDED = (
    "The {} has no known range, so a verdict takes {} tasks or more, and cannot allow for episodes that are both rarer "
    "than one in ten and far beyond those seen."
)


def outcome(deciding: Effect | None, higher_is_better: bool) -> Literal["better", "worse", "no_difference", "no_pairs"]:
    if deciding is None:
        return "no_pairs"
    if not deciding.significant:
        return "no_difference"
    return "better" if (deciding.difference.mean > 0) == higher_is_better else "worse"


def sentence(contrast: Contrast, split_size: int | None) -> str:
    """The verdict."""
    if not contrast.paired:
        return f"No verdict: {wording.pairing(contrast)}."
    metric, others = contrast.decided_by, contrast.differences
    if (found := others.pop(metric, None)) is None:
        return f"No verdict: {metric} decides, and no pair of episodes has it on both sides."
    tasks = wording.count(found.won + found.lost + found.tied, "task")
    tasks += f" in {wording.count(contrast.streams, 'stream')}" if contrast.streams else ""
    if contrast.streams == 1:
        change = wording.amount(found.difference.mean, metric, "+") + " points" * (metric == "success")
        return (
            f"No verdict: {metric} changed by {change} on {tasks}, whose episodes depend on each other. "
            f"Play at least {FEWEST_STREAMS} orders, with --repeats."
        )
    if found.significant:
        clauses = [f"{contrast.outcome.capitalize()} than the baseline on {tasks}: {_moved(found, metric)}"]
    elif contrast.streams:
        more = (
            f"it takes at least {FEWEST_STREAMS} streams"
            if contrast.streams < FEWEST_STREAMS
            else "more of both may decide"
        )
        clauses = [f"No difference in {metric} shows on {tasks} ({_p(found)})", more]
    else:
        spare = None if split_size is None else split_size - contrast.paired
        clauses = [f"No difference in {metric} shows on {tasks} ({_p(found)})", _outlook(found, metric, spare)]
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


def _outlook(found: Effect, metric: str, spare_tasks: int | None) -> str:
    tasks = found.won + found.lost + found.tied
    if more := found.tasks_needed:
        more = round(more, 2 - len(str(more)))
        said = f"about {wording.count(more, 'more task')} would decide, if the difference stays as it is"
    elif found.smallest_detectable:
        more = 3 * tasks
        said = f"about {more} more tasks would show one of {_size(found.smallest_detectable / 2, metric)}"
    else:
        more = max(FEWEST_WITHOUT_RANGE - tasks, tasks)
        said = f"about {more} more tasks would tell how large one can be"
    lacking = spare_tasks is not None and spare_tasks < more
    return said + (f", but the split has {f'only {spare_tasks}' if spare_tasks else 'no'} more" if lacking else "")


def notes(contrast: Contrast, bounded: bool) -> list[str]:
    """`bounded` is whether the deciding metric has a range."""
    found = [] if bounded else [_UNBOUNDED.format(contrast.decided_by, FEWEST_WITHOUT_RANGE)]
    if deciding := contrast.differences.get(contrast.decided_by):
        found.append(_disagreement(contrast.decided_by, deciding))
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


def _disagreement(metric: str, found: Effect) -> str:
    low, high = found.difference.low, found.difference.high
    if (low is not None and high is not None and not low <= 0 <= high) == found.significant:
        return ""
    if found.significant:
        return f"The interval of {metric} includes 0, but it is approximate. The test decides."
    return f"The interval of {metric} excludes 0, but it allows for no other comparison or look. The test does."
