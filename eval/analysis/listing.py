"""The runs and sweeps under a folder, from their `run.json` and `summary.json` alone."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel

from ...envs.errors import InputError
from ..record.folder import MANIFEST, SUMMARY, read_manifest
from ..record.lines import DAMAGE
from ..record.studies import SEARCH, SWEEP, read_sweep
from .comparison.changes import shaping_settings, unusual_settings

logger = logging.getLogger(__name__)

State = Literal["complete", "incomplete", "unfinished"]


class Listed(BaseModel):
    """A run, or a sweep with its `arms`."""

    folder: Path
    created_at: datetime
    model: str
    env: str
    variant: str | None = None
    differs: dict[str, Any] = {}
    """The settings in which it differs from most of the listed runs of its world. A sweep has lists for its axes."""
    metric: str | None = None
    scores: dict[str, float] = {}
    """The mean of the deciding metric in each split."""
    state: State
    """A run is unfinished while it plays, and after it was killed."""
    tokens: int = 0
    cost: float | None = None
    settings: dict[str, Any] = {}
    arms: list["Listed"] = []


def _folders(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        if {MANIFEST, SWEEP, SEARCH}.isdisjoint(files):
            inner[:] = [name for name in inner if not name.startswith(".")]
        else:
            inner.clear()
            yield Path(folder)


def _run(folder: Path) -> Listed:
    manifest = read_manifest(folder)
    about = {"model": manifest.config.model, "env": manifest.config.env, "variant": manifest.world.variant}
    found = Listed(folder=folder, created_at=manifest.created_at, state="unfinished", **about)
    found.settings = shaping_settings(manifest)
    with suppress(FileNotFoundError, *DAMAGE):
        summary = json.loads((folder / SUMMARY).read_bytes())
        estimates = {name: split | split.get("metrics", {}) for name, split in summary["splits"].items()}
        is_success = all(each["success"] == each["return"] for each in estimates.values())
        found.metric = metric = manifest.deciding_metric or ("success" if is_success else "return")
        found.scores = {name: each[metric]["mean"] for name, each in estimates.items() if each.get(metric)}
        found.tokens = sum(summary["tokens"].get(kind) or 0 for kind in ("prompt", "completion"))
        costs = (summary.get("token_cost"), (summary.get("memory") or {}).get("token_cost"))
        found.cost = None if costs[0] is None else costs[0] + (costs[1] or 0)
        found.state = "complete" if summary["complete"] else "incomplete"
    return found


def _sweep(folder: Path) -> Listed | None:
    """A search that has not come to its verdict lists no arms yet, and its runs so far stand in."""
    places = [folder / arm.folder for arm in read_sweep(folder).arms] if (folder / SWEEP).exists() else []
    if not (arms := [_run(place) for place in places or sorted(folder.glob("runs/*")) if (place / MANIFEST).exists()]):
        return None
    values = {name: _distinct(arm.settings.get(name) for arm in arms) for arm in arms for name in arm.settings}
    variants = _distinct(arm.variant for arm in arms)
    costs = [arm.cost for arm in arms if arm.cost is not None]
    states: list[State] = [arm.state for arm in arms] if len(arms) == len(places) else ["unfinished"]
    return Listed(
        folder=folder,
        created_at=max(arm.created_at for arm in arms),
        model=", ".join(dict.fromkeys(arm.model for arm in arms)),
        env=arms[0].env,
        variant=variants[0] if len(variants) == 1 else "several variants",
        differs={name: each for name, each in values.items() if len(each) > 1 and name != "model"},
        metric=arms[0].metric,
        state=max(states, key=get_args(State).index),
        tokens=sum(arm.tokens for arm in arms),
        cost=sum(costs) if costs else None,
        settings={name: each[0] for name, each in values.items() if len(each) == 1},
        arms=arms,
    )


def _distinct(values: Iterator[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def list_runs(root: Path) -> list[Listed]:
    """Newest first. One that cannot be read is left out, with a warning."""
    found: list[Listed] = []
    for folder in _folders(root):
        try:
            found += filter(None, [_run(folder) if (folder / MANIFEST).exists() else _sweep(folder)])
        except InputError as error:
            logger.warning("%s", error)
    return sorted(found, key=lambda each: each.created_at, reverse=True)


def mark_differences(listed: Sequence[Listed]) -> None:
    by_world = defaultdict[str, list[Listed]](list)
    for each in listed:
        by_world[each.env].append(each)
    for alike in by_world.values():
        for each, own in zip(alike, unusual_settings([each.settings for each in alike]), strict=True):
            each.differs |= {name: value for name, value in own.items() if name != "model"}
