"""A sweep's folder: `sweep.json`, and one ordinary run folder for each arm."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, JsonValue

from ...envs.errors import InputError
from .folder import Run, load_run, numbered
from .storage import write_model

SWEEP = "sweep.json"
SWEEP_FORMAT_VERSION = 1


class ArmRecord(BaseModel):
    name: str
    folder: str
    """Within the sweep's folder."""
    settings: dict[str, JsonValue]
    """What it sets over the sweep's base."""


class SweepRecord(BaseModel):
    format_version: int
    arms: list[ArmRecord]
    """The first is the baseline."""


class Arm(NamedTuple):
    name: str
    run: Run


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()


def read_sweep(folder: Path) -> SweepRecord:
    try:
        record = SweepRecord.model_validate_json((folder / SWEEP).read_bytes())
    except ValueError:
        raise InputError(f"{folder / SWEEP} is damaged. Remove it and run the sweep again.") from None
    if record.format_version > SWEEP_FORMAT_VERSION:
        raise InputError(f"{folder} has sweep format {record.format_version}, which needs a newer agent-eval.")
    return record


def write_sweep(folder: Path, arms: list[ArmRecord]) -> None:
    """An earlier list that has an arm which this one lacks is kept, as sweep-2.json and so on."""
    kept = {arm.folder for arm in arms}
    if is_sweep(folder) and any(arm.folder not in kept for arm in read_sweep(folder).arms):
        files = (stem.with_suffix(".json") for stem in numbered(folder / "sweep"))
        shutil.copy(folder / SWEEP, next(file for file in files if not file.exists()))
    write_model(folder / SWEEP, SweepRecord(format_version=SWEEP_FORMAT_VERSION, arms=arms))


def load_arms(folders: Iterable[str | os.PathLike[str]]) -> list[Arm]:
    """The runs of run folders and sweeps, in order. A run folder's name is its path as given."""
    arms = []
    for folder in map(Path, folders):
        if not is_sweep(folder):
            arms.append(Arm(str(folder), load_run(folder)))
            continue
        for arm in read_sweep(folder).arms:
            if not (folder / arm.folder).is_dir():
                raise InputError(f"The arm {arm.name!r} of {folder} has not been played. Run the sweep again.")
            arms.append(Arm(arm.name, load_run(folder / arm.folder)))
    return arms


def without_latency(name: str) -> str:
    """The part of an arm's name that it shares with its like at other latencies."""
    return ", ".join(part for part in name.split(", ") if not part.startswith("latency="))
