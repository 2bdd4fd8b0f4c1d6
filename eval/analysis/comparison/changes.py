"""What differs between runs apart from their results, and which run is another's baseline under `--within`."""

import difflib
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....envs.errors import InputError, did_you_mean
from ....envs.settings import Trait
from ...config import RunConfig
from ...record.fingerprint import FILE, OF_THE_MODEL, contents
from ...record.manifest import Manifest, TemplateRecord
from ..notes import versions_used
from ..runs import Arm, Run
from .result import Change

_NO_EFFECT = RunConfig.having(Trait.INCIDENTAL, Trait.UNSCORED)
"""Settings that cannot change the score of an episode."""


def changed_settings(baseline: Run, arm: Run) -> dict[str, Change]:
    before, after = _facts(baseline), _facts(arm)
    # A package that only one run lists follows from its back end, which is shown.
    shared = sorted(baseline.manifest.versions.keys() & arm.manifest.versions.keys())
    for facts, run in ((before, baseline), (after, arm)):
        facts |= {f"version.{package}": ", then ".join(versions_used(run.manifest, package)) for package in shared}
    # What only one run has follows from --agent or --model, which are shown. So do other weights under another name.
    old, new = _contents(baseline.manifest), _contents(arm.manifest)
    same_name = baseline.manifest.model.id == arm.manifest.model.id
    for name in (name for name in old if name in new and (same_name or not name.startswith("model."))):
        before[name], after[name] = old[name], new[name]
    changes = {
        name: Change(baseline=before.get(name), arm=after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    }
    for name in ("model.id", "model.served_as"):
        if changes.get(name) == changes.get("model"):
            changes.pop(name, None)
    return changes


def _contents(manifest: Manifest) -> dict[str, str]:
    """The fingerprint's, under the names that a comparison shows. The template has a diff of its own."""
    parts = contents(manifest)
    texts = {f"agent.template.{name}": text for name, text in parts["the agent's templates"].items()}
    texts |= {"examples.content": str(parts["examples"])} if parts["examples"] else {}
    texts |= {"latency_trace": str(manifest.latency_trace)} if manifest.latency_trace else {}
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    hashes |= {f"file.{name.removeprefix(FILE)}": value for name, value in parts.items() if name.startswith(FILE)}
    hashes["agent.code"] = parts["the agent's code"]
    of_the_model = {f"model.{name}": parts[name] for name in (*OF_THE_MODEL, "rendering") if name in parts}
    return of_the_model | {name: digest[:12] for name, digest in sorted(hashes.items()) if digest}


def shaping_settings(manifest: Manifest) -> dict[str, Any]:
    """Those that can change a score. Each name in a table stands apart, as `var.tone` does."""
    # Where the delay is the player's real time, episodes in flight slow each other.
    ignored = _NO_EFFECT - {"concurrency"} if manifest.latency.timed else _NO_EFFECT
    return dict(_flat(manifest.config.model_dump(mode="json", exclude=ignored)))


def unusual_settings(runs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For each run, those with a value that most of the others do not have. One that is unset goes unsaid."""
    given = [{name: value for name, value in run.items() if value not in (None, [])} for run in runs]
    counts = Counter((name, repr(value)) for run in given for name, value in run.items())
    usual = RunConfig(model="any", env="").model_dump(mode="json")
    return [
        {name: v for name, v in run.items() if 2 * counts[name, repr(v)] <= len(runs) and v != usual.get(name)}
        for run in given
    ]


def _facts(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    player = {
        "id": manifest.model.id,
        "revision": manifest.model.revision,
        "served_as": ", ".join(run.summary.served_models) or None,
        **manifest.model.details,
    }
    return {**shaping_settings(manifest), **dict(_flat(player, "model.")), "latency_pool": manifest.latency_pool}


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def template_diff(baseline: TemplateRecord | None, arm: TemplateRecord | None) -> str:
    """A unified diff of the templates with their parents. Empty if they read the same, or a player reads none."""
    if baseline is None or arm is None:
        return ""
    before, after = ({record.name: record.source, **record.parents} for record in (baseline, arm))
    # Files of one name are set side by side. So are the two templates, unless one is a parent of the other.
    renamed = {baseline.name: arm.name} if baseline.name not in after and arm.name not in before else {}
    names = [(name, renamed.get(name, name)) for name in before]
    names += [(name, name) for name in after if name not in before and name not in renamed.values()]
    lines = []
    for old, new in names:
        sources = before.get(old, "").splitlines(), after.get(new, "").splitlines()
        labels = old if old in before else "/dev/null", new if new in after else "/dev/null"
        lines += difflib.unified_diff(*sources, *labels, n=1, lineterm="")
    return "\n".join(lines)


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
