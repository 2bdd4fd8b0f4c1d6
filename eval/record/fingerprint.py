"""What played. Resuming, sweeps, searches, Ray and `compare` all tell two runs apart by this alone.

The reply cache and a pool of servers take the model's part of it, which is `PlayerInfo.served` and the hash of local
weights.
"""

import hashlib
import json
from typing import Any

from ...envs.settings import Trait
from ...envs.user_code import hashes
from ..config import RunConfig
from .manifest import Manifest

OF_THE_MODEL = ("fingerprint", "weights")
FILE = "the file "


def fingerprint(manifest: Manifest) -> dict[str, Any]:
    """By the names of its parts, which searches store. A part that is not known for this run is absent."""
    config = manifest.config
    settings = config.model_dump(mode="json", exclude=RunConfig.having(Trait.INCIDENTAL, Trait.BY_CONTENT))
    delays = manifest.latency_trace or manifest.latency_pool
    return settings | ({"latency": delays} if delays else {}) | contents(manifest)


def contents(manifest: Manifest) -> dict[str, Any]:
    """The parts that can change while every setting stays as it is."""
    template = manifest.template
    where_known = {
        "fingerprint": manifest.fingerprint,
        **manifest.model.served,
        "the memory's episodes": manifest.memory_sha256,
        "the world's file": manifest.versions.get("world"),
        **{FILE + name: sha256 for name, sha256 in manifest.files.items()},
    }
    return {
        "template": template and template.sha256,
        "examples": template.examples if template else {},
        "the agent's templates": manifest.agent_templates,
        "the agent's code": manifest.agent_sha256,
        **{name: value for name, value in where_known.items() if value is not None},
    }


def changed_files(manifest: Manifest) -> list[str]:
    """A run that is only planned has not read its data yet, so the earlier run's files are looked at again."""
    now = hashes(manifest.files)
    return [FILE + name for name, sha256 in manifest.files.items() if now.get(name) != sha256]


def differences(earlier: Manifest, later: Manifest, *, loaded: bool = True) -> list[str]:
    """Why the episodes of the two cannot go into one folder. Unless `later` is `loaded`, its details are unknown."""
    before, now = (
        fingerprint(each) | ({"model id": each.model.id, **each.model.details} if loaded else {})
        for each in (earlier, later)
    )
    unequal = [name for name in before if now.get(name, before[name]) != before[name]]
    unequal += [name for name in earlier.model.details if loaded and name not in now]
    return list(dict.fromkeys([*unequal, *changed_files(earlier), *["tasks"] * (not later.covers(earlier))]))


def digest(manifest: Manifest) -> str:
    """With the packages and the tasks. The files are left out, since their list grows as a process plays."""
    tasks = [task.model_dump() for task in manifest.tasks]
    whole = [
        fingerprint(manifest.model_copy(update={"files": {}})),
        manifest.model.model_dump(),
        manifest.versions,
        tasks,
    ]
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()
