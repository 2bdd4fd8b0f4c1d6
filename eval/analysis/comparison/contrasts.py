"""Matching an arm's episodes with the baseline's in one split, and testing their differences."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple, Self

from ....envs.errors import InputError
from ..metrics import Metrics
from ..paired import Finding, fewest_tasks, holm
from ..results import Results, SplitResults
from ..runs import Arm, sound_results
from ..statistics import ALPHA, Estimate
from . import verdict
from .result import Contrast, DeclaredEffect, Effect, Flip, Reason, Sides, TrialLimits


class Pairs(NamedTuple):
    """The same tasks and repeats on each side: the tests are exact only if both average as many plays of a task."""

    baseline: Results
    arm: Results

    @classmethod
    def of(cls, baseline: Results, arm: Results) -> Self:
        return cls(baseline.on_plays_of(arm), arm.on_plays_of(baseline))

    def giving(self, metric: str) -> Self:
        return self.of(self.baseline.giving(metric), self.arm.giving(metric))

    def sides(self, measure: Callable[[Results], float | None]) -> Sides:
        return Sides(baseline=measure(self.baseline), arm=measure(self.arm))


class Pairing(NamedTuple):
    pairs: Pairs
    left_out: dict[Reason, int]
    unpaired_episodes: int
    trials: TrialLimits

    @classmethod
    def of(cls, baseline: SplitResults, arm: SplitResults, trials: TrialLimits) -> Self:
        same = {task for task, _ in baseline.games.items() & arm.games.items()}
        pairs = Pairs.of(
            *(Results(result for result in side.scored if result.task in same) for side in (baseline, arm))
        )
        paired, failed = {result.task for result in pairs.arm}, {task for task, _ in baseline.failed | arm.failed}
        reasons: dict[Reason, set[str]] = {
            "not_in_both": baseline.games.keys() ^ arm.games.keys(),
            "different_game": (baseline.games.keys() & arm.games.keys()) - same,
            "failed": (same - paired) & failed,
            "not_played": same - paired - failed,
        }
        unpaired = sum(result.task in paired for result in (*baseline.scored, *arm.scored)) - 2 * len(pairs.arm)
        return cls(pairs, {reason: len(tasks) for reason, tasks in reasons.items() if tasks}, unpaired, trials)

    def within(self, trials: int) -> Pairs:
        """A side that has used up its trials keeps its result. It is empty where a play lacks a trial."""
        before, after = (
            side.within(min(trials, most)) for side, (_, most) in zip(self.pairs, self.trials, strict=True)
        )
        return Pairs(before, after) if before and after else Pairs(Results(), Results())


def contrast_arms(split: str, pairings: Mapping[str, Pairing], metrics: Metrics) -> dict[str, Contrast]:
    """`pairings` is by arm. The arms that have any pair are the family that Holm's method adjusts over."""
    tested = sum(bool(pairing.pairs.arm) for pairing in pairings.values())
    level = ALPHA / max(tested, 1)
    by_metric = {
        name: _test(name, {arm: pairing.pairs.giving(name) for arm, pairing in pairings.items()}, metrics, level)
        for name in metrics
    }
    most = max(pairing.trials.most for pairing in pairings.values()) if "success" in metrics else 1
    by_trials = {
        trials: _test("success", {arm: pairing.within(trials) for arm, pairing in pairings.items()}, metrics, level)
        for trials in range(2, most + 1)
    }
    contrasts = {}
    for arm, (pairs, left_out, unpaired_episodes, trials) in pairings.items():
        found = {name: by_arm[arm][0] for name, by_arm in by_metric.items() if arm in by_arm}
        deciding, finding = by_metric.get(metrics.deciding, {}).get(arm, (None, None))
        wins = zip(pairs.arm.grouped("task"), *(side.means("success") for side in pairs), strict=False)
        contrast = contrasts[arm] = Contrast(
            arm=arm,
            split=split,
            paired=len(pairs.arm.grouped("task")),
            left_out=dict(sorted(left_out.items())),
            unpaired_episodes=unpaired_episodes,
            decided_by=metrics.deciding,
            unsafe=bool(deciding and finding and deciding.significant and finding.unsafe),
            outcome=verdict.outcome(deciding, deciding is None or metrics[metrics.deciding].higher_is_better),
            verdict="",
            notes=[],
            success=found.get("success"),
            return_=found.get("return"),
            rounds=found.get("rounds"),
            metrics={
                name: DeclaredEffect(
                    **dict(found[name]),
                    label=metric.label,
                    higher_is_better=metric.higher_is_better,
                    lacking=len(pairs.arm) - len(pairs.giving(name).arm),
                )
                for name, metric in metrics.own.items()
                if name in found
            },
            trials=trials if pairs.arm else TrialLimits(),
            success_within={n: by_arm[arm][0] for n, by_arm in by_trials.items() if arm in by_arm and n <= trials.most},
            no_action_share=pairs.sides(_no_action_share),
            calls=pairs.sides(lambda side: side.mean_usage("calls")),
            prompt_tokens=pairs.sides(lambda side: side.mean_usage("prompt_tokens")),
            completion_tokens=pairs.sides(lambda side: side.mean_usage("completion_tokens")),
            flipped=[Flip(task=task, baseline=before, arm=after) for task, before, after in wins if before != after],
        )
        contrast.verdict = verdict.sentence(contrast, fewest_tasks(level))
        contrast.notes = verdict.notes(contrast, tested)
    return contrasts


def _test(name: str, by_arm: Mapping[str, Pairs], metrics: Metrics, level: float) -> dict[str, tuple[Effect, Finding]]:
    findings = {arm: metrics.compare(name, *pairs, level) for arm, pairs in by_arm.items() if pairs.arm}
    adjusted = holm([finding.p for finding in findings.values()])
    return {
        arm: (_effect(name, by_arm[arm], metrics, finding, p_adjusted), finding)
        for (arm, finding), p_adjusted in zip(findings.items(), adjusted, strict=True)
    }


def _effect(name: str, pairs: Pairs, metrics: Metrics, finding: Finding, p_adjusted: float) -> Effect:
    gains = [after - before for before, after in zip(*(side.means(name) for side in pairs), strict=True)]
    won, lost = (sum(side * metrics.sign(name) * gain > 0 for gain in gains) for side in (1, -1))
    baseline, arm = (metrics.estimate(name, side) for side in pairs)
    assert baseline and arm
    return Effect(
        baseline=baseline,
        arm=arm,
        difference=Estimate(mean=round(fmean(gains), 12) + 0.0, low=finding.low, high=finding.high),
        test=finding.test,
        p=finding.p,
        p_adjusted=p_adjusted,
        significant=p_adjusted <= ALPHA,
        smallest_detectable=None if p_adjusted <= ALPHA else finding.smallest,
        won=won,
        lost=lost,
        tied=len(gains) - won - lost,
    )


def _no_action_share(results: Results) -> float | None:
    decisions = sum(result.values["rounds"] for result in results)
    return sum(result.no_action for result in results) / decisions if decisions else None


def pair_splits(base: Arm, arm: Arm) -> dict[str, Pairing]:
    before, after = sound_results(base.run), sound_results(arm.run)
    if before.keys().isdisjoint(after):
        raise InputError(
            f"{base.name} played {', '.join(before)} and {arm.name} played {', '.join(after)}. "
            "Runs of different environments cannot be paired; give runs with the same --env."
        )
    trials, none = TrialLimits(baseline=base.run.manifest.trials, arm=arm.run.manifest.trials), SplitResults()
    pairings = {split: Pairing.of(before.get(split, none), after.get(split, none), trials) for split in before | after}
    reasons = {reason for pairing in pairings.values() for reason in pairing.left_out}
    if any(pairing.pairs.arm for pairing in pairings.values()) or reasons & {"failed", "not_played"}:
        return pairings
    if "different_game" in reasons:
        raise InputError(
            f"{base.name} and {arm.name} have no task in common: their game files differ under the same ids. "
            "Play both on the same files."
        )
    raise InputError(f"{base.name} and {arm.name} have no task in common. Play both with the same --seed or --games.")
