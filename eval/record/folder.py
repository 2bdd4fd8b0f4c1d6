"""The layout of a run folder, and reading one."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ...envs.errors import InputError
from .episodes import Episode
from .journal import read_journals
from .manifest import FORMAT_VERSION, Manifest
from .migrations import migrated
from .summary import Summary, summarize

MANIFEST = "run.json"
EPISODES = "episodes.jsonl"
SUMMARY = "summary.json"
FRAMES = "frames"
BASELINES = "baselines"


@dataclass(frozen=True)
class Run:
    """A run folder: its `run.json` as `manifest`, its `summary`, and its `episodes()`."""

    folder: Path
    manifest: Manifest
    summary: Summary

    def episodes(self) -> Iterator[Episode]:
        """Read from the folder one by one, in the order in which they ended."""
        return read_episodes(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary.scored} of {self.summary.planned} episodes scored>"


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder, finished or not. The summary is derived afresh from the records."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    played = (name for name in manifest.baselines if (baseline_folder(folder, name) / EPISODES).exists())
    baselines = {name: read_episodes(baseline_folder(folder, name)) for name in played}
    with _blaming(folder):
        return Run(folder, manifest, summarize(manifest, read_episodes(folder), baselines, read_journals(folder)))


def read_manifest(folder: Path) -> Manifest:
    with _blaming(folder):
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {stored['format_version']}, which needs a newer agent-eval.")
        manifest = Manifest.model_validate(stored)
    return migrated(manifest)


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} is not a run folder: {error.filename}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / MANIFEST} is damaged, or was not written by agent-eval for this run.") from None


def baseline_folder(folder: Path, baseline: str) -> Path:
    return folder / BASELINES / file_name(baseline)


def frames_folder(task_id: str, repeat: int, trial: int = 0) -> str:
    """Within the run folder."""
    return f"{FRAMES}/{file_name(task_id)}/{repeat}" + (f"-{trial}" if trial else "")


def read_episodes(folder: Path) -> Iterator[Episode]:
    if not (folder / EPISODES).exists():  # The run was killed as it began.
        return
    with (folder / EPISODES).open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    yield Episode.model_validate_json(line)
            except ValidationError:
                if line.endswith(b"\n"):  # A last line with no end is still being written, or was cut off by a kill.
                    raise InputError(f"{folder / EPISODES}, line {number}, is damaged. Restore or remove it.") from None


def numbered(folder: Path) -> Iterator[Path]:
    """It, and then NAME-2, NAME-3 and so on."""
    return itertools.chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2)))


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")
