"""`--within AXIS`: finding each arm's own baseline, which has the arm's value of that setting."""

import json
from collections import defaultdict
from collections.abc import Sequence

from ...envs.errors import InputError, did_you_mean
from ..record.sweep import Arm
from .changes import shaping_settings


def baselines_within(axis: str, base: Arm, arms: Sequence[Arm]) -> dict[str, Arm]:
    """By the name of each arm that is no baseline itself. `arms` include `base`.

    A level's baseline equals `base` in all that tells the arms of one level apart.
    """
    settings = {arm.name: shaping_settings(arm.run.manifest) for arm in arms}
    known = {name for own in settings.values() for name in own}
    table, dot, variable = axis.strip().removeprefix("--").partition(".")
    name = table.lower().replace("-", "_") + dot + variable
    name = next((full for full in (name, f"var.{axis}", f"set.{axis}") if full in known), None)
    if name is None:
        raise InputError(f"--within takes a setting, and {axis!r:.80} is none.{did_you_mean(axis, known)}")
    levels: defaultdict[str, list[Arm]] = defaultdict(list)
    for arm in arms:
        levels[json.dumps(settings[arm.name].get(name))].append(arm)
    if len(levels) == 1:
        raise InputError(f"All runs have the same {name}, so there is nothing to compare within. Leave out --within.")
    varied = {
        key
        for first, *others in levels.values()
        for key in known
        if any(settings[other.name].get(key) != settings[first.name].get(key) for other in others)
    }
    found = {}
    for level, members in levels.items():
        alike = (arm for arm in members if all(settings[arm.name].get(k) == settings[base.name].get(k) for k in varied))
        own = base if any(arm is base for arm in members) else next(alike, None)
        if own is None:
            raise InputError(
                f"No run with {name} {level} has the {' and '.join(sorted(varied))} of {base.name}, so "
                f"{members[0].name} has no baseline. Play that run, or choose another --baseline."
            )
        found |= {arm.name: own for arm in members if arm is not own}
    if not found:
        raise InputError(f"Each value of {name} has only one run, so there is nothing to compare. Leave out --within.")
    return found
