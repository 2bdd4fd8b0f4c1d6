"""From the pairs of one split to each arm's differences."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from statistics import fmean

from ..record.outcomes import Outcome
from ..statistics import Estimate, mean_value, success_rate
from . import verdict
from .paired import ALPHA, Finding, fewest_tasks, holm, mean_difference, success_difference
from .pairing import Pair, Pairing
from .result import Contrast, Difference, Flip, Metric, Sides

_VALUES: dict[Metric, Callable[[Outcome], float]] = {
    "success": lambda outcome: outcome.success,
    "return": lambda outcome: outcome.return_,
    "rounds": lambda outcome: outcome.rounds,
}


def contrast_arms(split: str, pairings: Mapping[str, Pairing]) -> dict[str, Contrast]:
    """`pairings` is by arm. The arms that have any pair are the family that Holm's method adjusts over."""
    tested = {arm: pairing.pairs for arm, pairing in pairings.items() if pairing.pairs}
    level = ALPHA / max(len(tested), 1)
    differences: dict[str, dict[Metric, Difference]] = {arm: {} for arm in pairings}
    for metric in _VALUES:
        findings = [_test(pairs, metric, level) for pairs in tested.values()]
        adjusted = holm([finding.p for finding in findings])
        for arm, finding, p_adjusted in zip(tested, findings, adjusted, strict=True):
            differences[arm][metric] = _difference(tested[arm], metric, finding, p_adjusted)

    # One metric decides, since a verdict that either could trigger would be wrong twice as often.
    plays = (play for pairs in tested.values() for pair in pairs for play in (*pair.baseline, *pair.arm))
    decided_by = "return" if any(play.return_ != play.success for play in plays) else "success"
    contrasts = {}
    for arm, pairing in pairings.items():
        pairs, found = pairing.pairs, differences[arm]
        contrast = contrasts[arm] = Contrast(
            arm=arm,
            split=split,
            paired=len(pairs),
            left_out=dict(sorted(pairing.left_out.items())),
            unpaired_episodes=pairing.unpaired_episodes,
            decided_by=decided_by,
            outcome=verdict.outcome(found.get(decided_by)),
            verdict="",
            notes=[],
            success=found.get("success"),
            return_=found.get("return"),
            rounds=found.get("rounds"),
            no_action_share=_sides(pairs, _no_action_share),
            prompt_tokens=_sides(pairs, lambda plays: _known_mean([play.prompt_tokens for play in plays])),
            completion_tokens=_sides(pairs, lambda plays: _known_mean([play.completion_tokens for play in plays])),
            flipped=[
                Flip(task=pair.task, baseline=before, arm=after)
                for pair, before, after in zip(pairs, *_task_means(pairs, "success"), strict=True)
                if before != after
            ],
        )
        contrast.verdict = verdict.sentence(contrast, fewest_tasks(level))
        contrast.notes = verdict.notes(contrast, len(tested))
    return contrasts


def _task_means(pairs: Sequence[Pair], metric: Metric) -> tuple[list[float], list[float]]:
    value = _VALUES[metric]
    return [fmean(map(value, pair.baseline)) for pair in pairs], [fmean(map(value, pair.arm)) for pair in pairs]


def _test(pairs: Sequence[Pair], metric: Metric, level: float) -> Finding:
    if metric == "success":
        gains = [
            Fraction(sum(play.success for play in arm) - sum(play.success for play in baseline), len(arm))
            for _, baseline, arm in pairs
        ]
        return success_difference(gains, max(len(pair.arm) for pair in pairs), level)
    return mean_difference([after - before for before, after in zip(*_task_means(pairs, metric), strict=True)], level)


def _difference(pairs: Sequence[Pair], metric: Metric, finding: Finding, p_adjusted: float) -> Difference:
    before, after = _task_means(pairs, metric)
    gains = [second - first for first, second in zip(before, after, strict=True)]
    higher, lower = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    estimate = success_rate if metric == "success" else mean_value
    return Difference(
        baseline=estimate(before),
        arm=estimate(after),
        difference=Estimate(mean=round(fmean(gains), 12) + 0.0, low=finding.low, high=finding.high),
        test=finding.test,
        p=finding.p,
        p_adjusted=p_adjusted,
        significant=p_adjusted <= ALPHA,
        smallest_detectable=None if p_adjusted <= ALPHA else finding.smallest,
        won=lower if metric == "rounds" else higher,
        lost=higher if metric == "rounds" else lower,
        tied=len(gains) - higher - lower,
    )


def _sides(pairs: Sequence[Pair], measure: Callable[[list[Outcome]], float | None]) -> Sides:
    return Sides(
        baseline=measure([play for pair in pairs for play in pair.baseline]),
        arm=measure([play for pair in pairs for play in pair.arm]),
    )


def _no_action_share(plays: list[Outcome]) -> float | None:
    decisions = sum(play.rounds for play in plays)
    return sum(play.no_action for play in plays) / decisions if decisions else None


def _known_mean(counts: list[int | None]) -> float | None:
    known = [count for count in counts if count is not None]
    return fmean(known) if known else None
