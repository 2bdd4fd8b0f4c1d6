"""Writing a run folder, new or begun earlier."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from ...envs.core import Frame
from ...envs.errors import InputError
from .episodes import Episode, Step
from .folder import (
    BASELINES,
    EPISODES,
    FRAMES,
    MANIFEST,
    SUMMARY,
    Run,
    file_name,
    frames_folder,
    load_run,
    read_episodes,
    read_manifest,
)
from .manifest import Manifest, differences


def require_free(folder: Path) -> None:
    """Raise unless a run can be written into `folder` without replacing anything."""
    if any(os.path.lexists(folder / name) for name in (MANIFEST, EPISODES, SUMMARY, FRAMES, BASELINES)):
        raise InputError(f"{folder} already holds a run. Choose another --out, or delete that folder first.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write a run into {folder}: {nearest} is not a writable folder. Choose another --out.")


def replace_text(file: Path, text: str) -> None:
    """A kill at any moment leaves the old text or the new one."""
    draft = file.with_name(f"{file.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


class RunWriter:
    """Creates the folder, and writes the summary on the way out however the run ends.

    With `go_on`, a run that is there keeps its scored episodes. The manifest may add tasks and repeats to it.
    """

    def __init__(self, manifest: Manifest, *, go_on: bool = False) -> None:
        self.folder = manifest.config.out or _new_folder(manifest)
        self._manifest = manifest
        self._scored: set[tuple[str, int]] = set()
        self.any_scored = False
        if go_on and (self.folder / MANIFEST).exists():
            self._go_on()
        else:
            require_free(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / MANIFEST).open("x", encoding="utf-8") as file:
                file.write(manifest.model_dump_json(indent=2) + "\n")
        self._episodes = (self.folder / EPISODES).open("ab")
        self._result: Run | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._episodes.close()
        self._result = load_run(self.folder)
        replace_text(self.folder / SUMMARY, self._result.summary.model_dump_json(indent=2) + "\n")

    def result(self) -> Run:
        assert self._result, "the writer is still open"
        return self._result

    @property
    def unplayed_count(self) -> int:
        return len(self._manifest.tasks) * self._manifest.config.repeats - len(self._scored)

    def unplayed(self) -> Iterator[tuple[int, int]]:
        """The index of the task, and the repeat, of each play that had no score when the folder was opened."""
        for repeat in range(self._manifest.config.repeats):
            for index, task in enumerate(self._manifest.tasks):
                if (task.id, repeat) not in self._scored:
                    yield index, repeat

    def append(self, episode: Episode) -> None:
        self._episodes.write(_line(episode))
        self._episodes.flush()
        self.any_scored |= episode.status == "ok"

    def save_frame(self, step: Step, frame: Frame | None) -> None:
        if step.frame and frame:
            file = self.folder / step.frame
            if not file.parent.exists():
                file.parent.mkdir(parents=True)
            file.write_bytes(frame.data)

    def _go_on(self) -> None:
        """Drops failed episodes and a torn last line, so that each play ends up with one line."""
        earlier = read_manifest(self.folder)
        if unequal := differences(earlier, self._manifest):
            raise InputError(
                f"{self.folder} was begun with other values of {', '.join(unequal)}; its run.json has them. "
                "Restore them, or delete that folder to play it afresh."
            )
        (self.folder / EPISODES).touch()
        draft = self.folder / f"{EPISODES}.new"
        with draft.open("wb") as kept:
            for episode in read_episodes(self.folder):
                if episode.status == "ok":
                    self._scored.add((episode.task, episode.repeat))
                    kept.write(_line(episode))
            kept.flush()
            os.fsync(kept.fileno())
        draft.replace(self.folder / EPISODES)
        self.any_scored = bool(self._scored)
        for task, repeat in self.unplayed():
            shutil.rmtree(self.folder / frames_folder(self._manifest.tasks[task].id, repeat), ignore_errors=True)
        (self.folder / SUMMARY).unlink(missing_ok=True)
        manifest = self._manifest.model_copy(update={"created_at": earlier.created_at})
        replace_text(self.folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")


def _line(episode: Episode) -> bytes:
    return episode.model_dump_json().encode() + b"\n"


def _new_folder(manifest: Manifest) -> Path:
    player = file_name(Path(manifest.config.model).name)[:40]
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
