"""Runs as a pandas table."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from ...agents.episode import Call, Episode, Step
from ...envs.errors import InputError, require_extra
from ..analysis.comparison.changes import shaping_settings
from ..analysis.failures import outcome
from ..analysis.runs import Arm, Run, load_arms

if TYPE_CHECKING:
    import pandas

    from ..studies.sweeps import Sweep

_NESTED = {"steps", "calls", "unfinished_calls", "request", "metrics", "native", "tools", "kills", "cost"}
_OF_A_RECORD = {"run", "arm", *Episode.model_fields, *Step.model_fields, *Call.model_fields}


def _fields(record: Episode | Step | Call) -> dict[str, Any]:
    own = {name.rstrip("_"): value for name, value in vars(record).items() if name not in (*_NESTED, "files")}
    return own | {f"metrics.{name}": value for name, value in getattr(record, "metrics", {}).items()}


def _rows(episode: Episode, kind: str) -> Iterator[dict[str, Any]]:
    if kind == "episodes":
        calls = list(episode.all_calls())
        spent = {
            name: sum(getattr(call, name) or 0 for call in calls) for name in ("prompt_tokens", "completion_tokens")
        }
        yield _fields(episode) | {"outcome": outcome(episode), "calls": len(calls), **spent}
        return
    key = {name: getattr(episode, name) for name in ("task", "split", "repeat", "trial", "status")}
    if kind == "steps":
        yield from (key | {"step": at} | _fields(step) for at, step in enumerate(episode.steps))
        return
    for at, calls in enumerate([*(step.calls for step in episode.steps), episode.unfinished_calls]):
        yield from (key | {"step": at, "call": number} | _fields(call) for number, call in enumerate(calls))


def data_frame(
    *runs: "str | os.PathLike[str] | Run | Sweep", rows: Literal["episodes", "steps", "calls"] = "episodes"
) -> "pandas.DataFrame":
    """A row for each episode, step or call of runs and sweeps, or of their folders, with the settings as columns.

    A failed episode has the `status` "error", and no score. A setting with the name of a field is `setting.NAME`.
    """
    if rows not in ("episodes", "steps", "calls"):
        raise InputError(f'rows should be "episodes", "steps" or "calls", not {rows!r:.80}.')
    require_extra("pandas", "data_frame")
    import pandas

    arms: list[Arm] = load_arms(each if isinstance(each, str | os.PathLike) else each.folder for each in runs)
    table = []
    for name, run, _ in arms:
        settings = {
            "setting." * (key in _OF_A_RECORD) + key: tuple(value) if isinstance(value, list) else value
            for key, value in shaping_settings(run.manifest).items()
            if value not in (None, [])
        }
        first = {"run": str(run.folder), "arm": name}
        table += [first | row | settings for episode in run.episodes() for row in _rows(episode, rows)]
    frame = pandas.DataFrame(table)
    return frame.astype({"success": "boolean"}) if "success" in frame else frame
