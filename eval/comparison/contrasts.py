"""From the pairs of one split to each arm's differences."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from ..paired import ALPHA, Finding, Plays, compare_means, compare_success, fewest_tasks, holm
from ..record.outcomes import Outcome
from ..record.trials import MeanUsage, mean_usage
from ..statistics import Estimate, Range, mean_return, mean_value, return_is_success, success_rate
from . import verdict
from .pairing import Pair, Pairing
from .result import Contrast, Difference, Flip, Metric, Sides, TrialLimits

_VALUES: dict[Metric, Callable[[Outcome], float]] = {
    "success": lambda outcome: outcome.success,
    "return": lambda outcome: outcome.return_,
    "rounds": lambda outcome: outcome.rounds,
}


def contrast_arms(split: str, pairings: Mapping[str, Pairing], possible: Range | None) -> dict[str, Contrast]:
    """`pairings` is by arm. The arms that have any pair are the family that Holm's method adjusts over.

    `possible` is the range of the world's returns, where it is known.
    """
    tested = {arm: pairing.pairs for arm, pairing in pairings.items() if pairing.pairs}
    level = ALPHA / max(len(tested), 1)
    # One metric decides, since a verdict that either could trigger would be wrong twice as often.
    plays = [play for pairs in tested.values() for pair in pairs for play in (*pair.baseline, *pair.arm)]
    one_number = return_is_success([play.return_ for play in plays], [play.success for play in plays], possible)
    decided_by = "success" if one_number else "return"

    findings: dict[Metric, dict[str, Finding]] = {"success": {}, "return": {}, "rounds": {}}
    for arm, pairs in tested.items():
        success = findings["success"][arm] = compare_success(*_plays(pairs, "success"), level)
        findings["return"][arm] = success if one_number else compare_means(*_plays(pairs, "return"), possible, level)
        findings["rounds"][arm] = compare_means(*_plays(pairs, "rounds"), level=level)
    differences: dict[str, dict[Metric, Difference]] = {arm: {} for arm in pairings}
    for metric, by_arm in findings.items():
        adjusted = holm([finding.p for finding in by_arm.values()])
        for (arm, finding), p_adjusted in zip(by_arm.items(), adjusted, strict=True):
            differences[arm][metric] = _difference(tested[arm], metric, finding, p_adjusted, possible)

    within = _success_within(tested, level)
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
            unsafe=bool(pairs) and found[decided_by].significant and findings[decided_by][arm].unsafe,
            outcome=verdict.outcome(found.get(decided_by)),
            verdict="",
            notes=[],
            success=found.get("success"),
            return_=found.get("return"),
            rounds=found.get("rounds"),
            trials=_trial_limits(pairs),
            success_within=within.get(arm, {}),
            no_action_share=_sides(pairs, _no_action_share),
            calls=_sides(pairs, lambda plays: _usage(plays).calls),
            prompt_tokens=_sides(pairs, lambda plays: _usage(plays).prompt_tokens),
            completion_tokens=_sides(pairs, lambda plays: _usage(plays).completion_tokens),
            flipped=[
                Flip(task=pair.task, baseline=before, arm=after)
                for pair, before, after in zip(pairs, *_task_means(pairs, "success"), strict=True)
                if before != after
            ],
        )
        contrast.verdict = verdict.sentence(contrast, fewest_tasks(level))
        contrast.notes = verdict.notes(contrast, len(tested))
    return contrasts


def _trial_limits(pairs: Sequence[Pair]) -> TrialLimits:
    if not pairs:
        return TrialLimits()
    return TrialLimits(baseline=pairs[0].baseline[0].trials.allowed, arm=pairs[0].arm[0].trials.allowed)


def _success_within(tested: Mapping[str, Sequence[Pair]], level: float) -> dict[str, dict[int, Difference]]:
    """By arm and number of trials. A side that has used up its trials keeps its result, and its place in the family."""
    most = {arm: _trial_limits(pairs).most for arm, pairs in tested.items()}
    found: dict[str, dict[int, Difference]] = {arm: {} for arm in tested}
    for trials in range(2, max(most.values(), default=1) + 1):
        known = {arm: after for arm, pairs in tested.items() if (after := _after_trials(pairs, trials))}
        findings = [compare_success(*_plays(pairs, "success"), level) for pairs in known.values()]
        for arm, finding, p_adjusted in zip(known, findings, holm([finding.p for finding in findings]), strict=True):
            if trials <= most[arm]:
                found[arm][trials] = _difference(known[arm], "success", finding, p_adjusted, None)
    return found


def _after_trials(pairs: Sequence[Pair], trials: int) -> list[Pair] | None:
    """The pairs with their success within that many trials, or `None` if that of any play is not known."""

    def after(plays: list[Outcome]) -> list[Outcome]:
        return [play._replace(success=bool(play.trials.won_within(trials))) for play in plays]

    if any(play.trials.won_within(trials) is None for pair in pairs for play in (*pair.baseline, *pair.arm)):
        return None
    return [Pair(pair.task, after(pair.baseline), after(pair.arm)) for pair in pairs]


def _plays(pairs: Sequence[Pair], metric: Metric) -> tuple[Plays, Plays]:
    value = _VALUES[metric]
    return [list(map(value, pair.baseline)) for pair in pairs], [list(map(value, pair.arm)) for pair in pairs]


def _task_means(pairs: Sequence[Pair], metric: Metric) -> list[list[float]]:
    """The baseline's, and the arm's."""
    return [list(map(fmean, side)) for side in _plays(pairs, metric)]


def _estimates(pairs: Sequence[Pair], metric: Metric, possible: Range | None) -> list[Estimate]:
    """The baseline's and the arm's, as a run's summary has them."""
    sides = _task_means(pairs, metric)
    if metric == "return":
        return [mean_return(*side, possible) for side in zip(sides, _task_means(pairs, "success"), strict=True)]
    return list(map(success_rate if metric == "success" else mean_value, sides))


def _difference(
    pairs: Sequence[Pair], metric: Metric, finding: Finding, p_adjusted: float, possible: Range | None
) -> Difference:
    before, after = _task_means(pairs, metric)
    gains = [second - first for first, second in zip(before, after, strict=True)]
    higher, lower = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    baseline, arm = _estimates(pairs, metric, possible)
    return Difference(
        baseline=baseline,
        arm=arm,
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


def _usage(plays: list[Outcome]) -> MeanUsage:
    return mean_usage([play.trials for play in plays])
