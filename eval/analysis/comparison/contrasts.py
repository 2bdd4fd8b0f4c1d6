"""Matching an arm's episodes with the baseline's in one split, and testing their differences."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

from ....envs.errors import InputError
from ..metrics import Metrics
from ..paired import Difference, holm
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
    def of(cls, baseline: SplitResults, arm: SplitResults, trials: TrialLimits, stopped: bool) -> Self:
        same = {task for task, _ in baseline.games.items() & arm.games.items()}
        pairs = Pairs.of(
            *(Results(result for result in side.scored if result.task in same) for side in (baseline, arm))
        )
        paired, failed = {result.task for result in pairs.arm}, {task for task, _ in baseline.failed | arm.failed}
        reasons: dict[Reason, set[str]] = {
            "stopped_early" if stopped else "not_in_both": baseline.games.keys() ^ arm.games.keys(),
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


Key = tuple[str, str]
"""A split and an arm."""


def contrast_all(
    by_split: Mapping[str, Mapping[str, Pairing]], measures: Mapping[str, Metrics], share: float
) -> list[Contrast]:
    """The verdicts of all splits and arms that have any pair are the family that Holm's method adjusts over."""
    pairings = {(split, arm): pairing for split, by_arm in by_split.items() for arm, pairing in by_arm.items()}

    def test(chosen: Mapping[Key, tuple[str, Pairs]]) -> dict[Key, Effect]:
        given = {key: (name, pairs.giving(name)) for key, (name, pairs) in chosen.items() if name in measures[key[0]]}
        found = {key: measures[key[0]].difference(name, *pairs) for key, (name, pairs) in given.items() if pairs.arm}
        adjusted = holm([min(each.p / share, 1) for each in found.values()])
        level = ALPHA * share / max(len(found), 1)
        return {
            key: _effect(*given[key], measures[key[0]], each, p, level)
            for (key, each), p in zip(found.items(), adjusted, strict=True)
        }

    deciding = test({key: (measures[key[0]].deciding, each.pairs) for key, each in pairings.items()})
    by_metric = {
        name: test({key: (name, each.pairs) for key, each in pairings.items() if name != measures[key[0]].deciding})
        for name in dict.fromkeys(name for metrics in measures.values() for name in metrics)
    }
    by_trials = {
        n: test({key: ("success", each.within(n)) for key, each in pairings.items() if n <= each.trials.most})
        for n in range(2, max(each.trials.most for each in pairings.values()) + 1)
    }
    contrasts = []
    for key, pairing in pairings.items():
        effects = {name: found[key] for name, found in by_metric.items() if key in found}
        effects |= {measures[key[0]].deciding: deciding[key]} if key in deciding else {}
        within = {trials: found[key] for trials, found in by_trials.items() if key in found}
        contrasts.append(_contrast(*key, pairing, measures[key[0]], effects, within))
    return contrasts


def _contrast(
    split: str, arm: str, pairing: Pairing, metrics: Metrics, found: dict[str, Effect], within: dict[int, Effect]
) -> Contrast:
    pairs, left_out, unpaired_episodes, trials = pairing
    deciding = found.get(metrics.deciding)
    wins = zip(pairs.arm.grouped("task"), *(side.means("success") for side in pairs), strict=False)
    contrast = Contrast(
        arm=arm,
        split=split,
        paired=len(pairs.arm.grouped("task")),
        left_out=dict(sorted(left_out.items())),
        streams=len(pairs.arm.grouped("repeat")) if any(side.are_streams for side in pairs) else None,
        unpaired_episodes=unpaired_episodes,
        decided_by=metrics.deciding,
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
        success_within=within,
        no_action_share=pairs.sides(_no_action_share),
        calls=pairs.sides(lambda side: side.mean_usage("calls")),
        prompt_tokens=pairs.sides(lambda side: side.mean_usage("prompt_tokens")),
        completion_tokens=pairs.sides(lambda side: side.mean_usage("completion_tokens")),
        flipped=[Flip(task=task, baseline=before, arm=after) for task, before, after in wins if before != after],
    )
    contrast.verdict = verdict.sentence(contrast, metrics.size_of(split))
    contrast.notes = verdict.notes(contrast, bounded=not deciding or bool(metrics.range_of(metrics.deciding)))
    return contrast


def _effect(name: str, pairs: Pairs, metrics: Metrics, found: Difference, p_adjusted: float, level: float) -> Effect:
    """`level` is the p-value at which a difference is sure to count."""
    gains = [gain for group in found.gains for gain in group]
    won, lost = (sum(side * metrics.sign(name) * gain > 0 for gain in gains) for side in (1, -1))
    baseline, arm = (metrics.estimate(name, side) for side in pairs)
    assert baseline and arm
    (low, high), significant = found.limits() or (None, None), p_adjusted <= ALPHA
    return Effect(
        baseline=baseline,
        arm=arm,
        difference=Estimate(mean=found.mean, low=low, high=high),
        test=found.tested[0],
        p=found.tested[1],
        p_adjusted=p_adjusted,
        significant=significant,
        smallest_detectable=None if significant else found.smallest(level),
        tasks_needed=None if significant else found.tasks_needed(level),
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
    stopped = base.run.manifest.stopped_early | arm.run.manifest.stopped_early
    pairings = {
        split: Pairing.of(before.get(split, none), after.get(split, none), trials, split in stopped)
        for split in before | after
    }
    reasons = {reason for pairing in pairings.values() for reason in pairing.left_out}
    if any(pairing.pairs.arm for pairing in pairings.values()) or reasons & {"failed", "not_played"}:
        return pairings
    if "different_game" in reasons:
        raise InputError(
            f"{base.name} and {arm.name} have no task in common: their game files differ under the same ids. "
            "Play both on the same files."
        )
    raise InputError(f"{base.name} and {arm.name} have no task in common. Play both with the same --seed or --games.")
