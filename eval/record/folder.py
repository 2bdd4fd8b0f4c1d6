"""Writing and reading a run folder."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from ...envs.core import Frame, Task
from ...envs.errors import InputError
from .episodes import Episode
from .manifest import FORMAT_VERSION, Manifest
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
        return _read_episodes(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary.scored} of {self.summary.planned} episodes scored>"


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder, finished or not. The summary is derived afresh from the records."""
    folder = Path(folder)
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {stored['format_version']}, which needs a newer agent-eval.")
        manifest = Manifest.model_validate(stored)
        played = (name for name in manifest.baselines if (baseline_folder(folder, name) / EPISODES).exists())
        baselines = {name: _read_episodes(baseline_folder(folder, name)) for name in played}
        return Run(folder, manifest, summarize(manifest, _read_episodes(folder), baselines))
    except OSError as error:
        raise InputError(f"{folder} is not a run folder: {error.filename}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST} is damaged, or was not written by agent-eval for this run.") from None


def baseline_folder(folder: Path, baseline: str) -> Path:
    return folder / BASELINES / _file_name(baseline)


def _read_episodes(folder: Path) -> Iterator[Episode]:
    with (folder / EPISODES).open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    yield Episode.model_validate_json(line)
            except ValidationError:
                if line.endswith(b"\n"):  # A last line with no end is still being written, or was cut off by a kill.
                    raise InputError(f"{folder / EPISODES}, line {number}, is damaged. Restore or remove it.") from None


def require_free(folder: Path) -> None:
    """Raise unless a run can be written into `folder` without replacing anything."""
    if any(os.path.lexists(folder / name) for name in (MANIFEST, EPISODES, SUMMARY, FRAMES, BASELINES)):
        raise InputError(f"{folder} already holds a run. Choose another --out, or delete that folder first.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write a run into {folder}: {nearest} is not a writable folder. Choose another --out.")


class RunWriter:
    """Creates the folder, and writes the summary on the way out however the run ends."""

    def __init__(self, manifest: Manifest) -> None:
        self._keep_frames = manifest.config.frames
        self.folder = manifest.config.out or _new_folder(manifest)
        require_free(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / MANIFEST).open("x", encoding="utf-8") as file:
            file.write(manifest.model_dump_json(indent=2) + "\n")
        self._episodes = (self.folder / EPISODES).open("xb")
        self._result: Run | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._episodes.close()
        self._result = load_run(self.folder)
        (self.folder / SUMMARY).write_text(self._result.summary.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def result(self) -> Run:
        assert self._result, "the writer is still open"
        return self._result

    def append(self, episode: Episode) -> None:
        self._episodes.write(episode.model_dump_json().encode() + b"\n")
        self._episodes.flush()

    def save_frame(self, task: Task, repeat: int, step: int, frame: Frame | None) -> str | None:
        """Returns the file's path within the folder, or `None` if nothing was saved."""
        if frame is None or not self._keep_frames:
            return None
        name = f"{FRAMES}/{_file_name(task.id)}/{repeat}/{step:04d}.{frame.format}"
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(frame.data)
        return name


def _new_folder(manifest: Manifest) -> Path:
    player = _file_name(Path(manifest.config.model).name)[:40]
    name = f"{manifest.created_at.astimezone():%Y%m%d-%H%M%S}-{manifest.config.env}-{player}"
    require_free(Path("runs", name, "new"))
    Path("runs").mkdir(exist_ok=True)
    folder, number = Path("runs", name), 1
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            number += 1
            folder = Path("runs", f"{name}-{number}")


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")
