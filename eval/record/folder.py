"""The layout of a run folder, reading one, and writing that a kill, a full disk or a second process cannot spoil."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import from_json

from ...agents.episode import Episode
from ...envs.drafts import drafting
from ...envs.errors import InputError
from .lines import DAMAGE, Packer, json_line
from .manifest import FORMAT_VERSION, Manifest
from .migrations import migrated, migrated_episode

MANIFEST = "run.json"
EPISODES = "episodes.jsonl"
SUMMARY = "summary.json"
MEMORY = "memory.jsonl"
FRAMES = "frames"
BASELINES = "baselines"


def read_manifest(folder: Path) -> Manifest:
    with blaming_folder(folder):
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {stored['format_version']}, which needs a newer agent-eval.")
        manifest = Manifest.model_validate(stored)
    return migrated(manifest)


@contextmanager
def blaming_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} is not a run folder: {error.filename}: {error.strerror}.") from None
    except DAMAGE:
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
                    yield episode_of(line)
            except DAMAGE:
                if line.endswith(b"\n"):  # A last line with no end is still being written, or was cut off by a kill.
                    raise InputError(f"{folder / EPISODES}, line {number}, is damaged. Restore or remove it.") from None


def episode_of(line: bytes) -> Episode:
    return Episode.model_validate(migrated_episode(Packer().read_episode(from_json(line))))


def line_of(episode: Episode) -> bytes:
    return json_line(Packer().episode(episode))


def numbered(folder: Path) -> Iterator[Path]:
    """It, and then NAME-2, NAME-3 and so on."""
    return itertools.chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2)))


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """For a `locked` folder. The next writer takes over a draft that a kill has left."""
    with drafting(file, f"{file.name}.new") as draft, draft.open("wb") as opened:
        yield opened
        opened.flush()
        os.fsync(opened.fileno())


def write_model(file: Path, model: BaseModel) -> None:
    with replacing(file) as opened:
        opened.write(model.model_dump_json(indent=2).encode() + b"\n")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing to {folder}. Wait for it to end, or stop it.") from None
    try:
        yield
    finally:
        lock.release()
