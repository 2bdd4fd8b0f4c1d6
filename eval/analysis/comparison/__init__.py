"""Comparing runs with a baseline, task by task."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ....envs.errors import InputError, did_you_mean
from ....envs.metrics import known_metric
from ..metrics import Metrics
from ..runs import Arm, load_arms
from .changes import baselines_within, changed_settings, template_diff
from .result import COMPARISON_FORMAT_VERSION, ComparedArm, Comparison

__all__ = ["Comparison", "compare", "compare_arms"]


def compare(
    *folders: str | os.PathLike[str],
    baseline: str | None = None,
    within: str | None = None,
    decide_by: str | None = None,
) -> Comparison:
    """Compare run folders, or the arms of sweeps, with the first of them or the one that `baseline` names.

    With `within`, a setting such as "latency", each arm meets the baseline at its own value of that setting.
    `decide_by` names the metric of the verdicts.

    Raises `InputError` for a run that shares no task with the baseline. An incomplete run is compared on what it has,
    and `complete` is then false.
    """
    return compare_arms(load_arms(folders), baseline, within, decide_by)


def compare_arms(
    arms: Sequence[Arm], baseline: str | None = None, within: str | None = None, decide_by: str | None = None
) -> Comparison:
    """`compare` for runs that are open already."""
    from .contrasts import Pairing, contrast_all, pair_splits  # It loads NumPy, which a single run need not wait for.

    if len(arms) < 2:
        raise InputError("A comparison needs two runs or more. Give several run folders, or a sweep with several arms.")
    others = _with_distinct_names(arms)
    base = others.pop(0 if baseline is None else _index_of(baseline, others))
    against = {arm.name: base for arm in others} if within is None else baselines_within(within, base, [base, *others])
    pairings: defaultdict[str, dict[str, Pairing]] = defaultdict(dict)
    for arm in (arm for arm in others if arm.name in against):
        for split, pairing in pair_splits(against[arm.name], arm).items():
            pairings[split][arm.name] = pairing
    manifests, measures = [arm.run.manifest for arm in (base, *others)], {}
    decide_by = None if decide_by is None else known_metric(decide_by, Metrics(manifests))
    for split, by_arm in pairings.items():
        paired = [result for pairing in by_arm.values() for side in pairing.pairs for result in side]
        metrics = Metrics([manifest.of_split(split) for manifest in manifests], paired)
        metrics.deciding = decide_by or metrics.deciding
        measures[split] = metrics
    contrasts = contrast_all(pairings, measures, min(arm.share for arm in arms))
    described = [_describe(arm, against.get(arm.name, arm)) for arm in (base, *others)]
    return Comparison(
        format_version=COMPARISON_FORMAT_VERSION,
        baseline=base.name,
        within=within,
        complete=all(arm.scored == arm.planned and not arm.lacking_trials for arm in described),
        arms=described,
        contrasts=[contrast for arm in others for contrast in contrasts if contrast.arm == arm.name],
    )


def _with_distinct_names(arms: Sequence[Arm]) -> list[Arm]:
    """Arms of two sweeps may share a name, and then go by their folders. A folder that is given twice is numbered."""
    uses = Counter(arm.name for arm in arms)
    named: dict[str, Arm] = {}
    for number, arm in enumerate(arms, start=1):
        name = arm.name if uses[arm.name] == 1 else str(arm.run.folder)
        while name in named:
            name = f"{name} ({number})"
        named[name] = Arm(name, arm.run)
    return list(named.values())


def _index_of(baseline: str, arms: Sequence[Arm]) -> int:
    names = [arm.name for arm in arms]
    if baseline in names:
        return names.index(baseline)
    at_path = [index for index, arm in enumerate(arms) if arm.run.folder.resolve() == Path(baseline).resolve()]
    of_name = [index for index, arm in enumerate(arms) if arm.run.folder.name == baseline]
    if at_path or len(of_name) == 1:
        return (at_path or of_name)[0]
    hint = did_you_mean(baseline, names)
    raise InputError(f"The baseline {baseline!r} is not one of the runs.{hint} They are: {'; '.join(names)}.")


def _describe(arm: Arm, base: Arm) -> ComparedArm:
    summary = arm.run.summary
    return ComparedArm(
        name=arm.name,
        baseline=None if base is arm else base.name,
        folder=str(arm.run.folder),
        model=summary.model,
        privileged=summary.privileged,
        planned=summary.planned,
        scored=summary.scored,
        failed=summary.failed,
        lacking_trials=summary.lacking_trials,
        calls=summary.calls,
        tokens=summary.tokens,
        notes=summary.all_notes,
        settings=changed_settings(base.run, arm.run),
        template_diff=template_diff(base.run.manifest.template, arm.run.manifest.template),
    )
