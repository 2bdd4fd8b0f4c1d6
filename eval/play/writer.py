"""Writing a run folder, new or begun earlier."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ...agents.episode import Episode, Step
from ...envs.core import Frame
from ...envs.errors import InputError, StorageError
from ..analysis.runs import Run, load_run
from ..record.folder import (
    BASELINES,
    EPISODES,
    FRAMES,
    MANIFEST,
    MEMORY,
    SUMMARY,
    file_name,
    frames_folder,
    line_of,
    locked,
    numbered,
    write_model,
)
from ..record.journal import UNFINISHED, EpisodeKey, Journal, Unfinished, journal_file
from ..record.manifest import Manifest
from .reopening import OnRecord, reopen


def require_free(folder: Path) -> None:
    """Raise unless a run can be written into `folder` without replacing anything."""
    if any(
        os.path.lexists(folder / name) for name in (MANIFEST, EPISODES, MEMORY, SUMMARY, FRAMES, BASELINES, UNFINISHED)
    ):
        raise InputError(f"{folder} already holds a run. Choose another --out, or go on with agent-eval resume.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write a run into {folder}: {nearest} is not a writable folder. Choose another --out.")


class RunWriter:
    """Creates and locks the folder, and writes the summary on the way out however the run ends.

    With `resume`, a run that is there keeps its scored episodes, and the others go on from where they stopped. The
    manifest may add tasks and repeats to it.
    """

    def __init__(self, folder: Path, manifest: Manifest, *, resume: bool = False) -> None:
        self.folder = folder
        self.manifest, self._played = manifest, OnRecord()
        self._result: Run | None = None
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            opened.enter_context(locked(self.folder))
            if resume and (self.folder / MANIFEST).exists():
                self.manifest, self._played = reopen(self.folder, manifest)
            else:
                require_free(self.folder)
                write_model(self.folder / MANIFEST, manifest)
            (self.folder / UNFINISHED).mkdir(exist_ok=True)
            self._episodes = opened.enter_context((self.folder / EPISODES).open("ab", buffering=0))
            self._opened = opened.pop_all()
        self.any_scored, self.checks = self._played.any_scored, self._played.checks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            if not self.folder.exists():
                raise StorageError(
                    f"{self.folder} was moved or removed while its run was playing. All that was played has moved "
                    "with it. Run agent-eval resume with its new name."
                )
            with suppress(OSError):  # It is not empty.
                (self.folder / UNFINISHED).rmdir()
            self._result = load_run(self.folder)
            write_model(self.folder / SUMMARY, self._result.summary)

    def result(self) -> Run:
        assert self._result, "the writer is still open"
        return self._result

    @property
    def unplayed_count(self) -> int:
        return len(self.manifest.tasks) * self.manifest.config.repeats - len(self._played.done)

    def unplayed(self) -> Iterator[tuple[int, int]]:
        return self._played.lacking(self.manifest)

    def earlier_trials(self, task_id: str, repeat: int) -> list[Episode]:
        return self._played.lost_trials.pop((task_id, repeat), [])

    def journal(self, key: EpisodeKey) -> Journal:
        task, repeat, trial = key
        return Journal(
            self.folder, self._played.unfinished.pop(key, None) or Unfinished(task=task, repeat=repeat, trial=trial)
        )

    def restart(self, journal: Journal) -> None:
        tokens = journal.so_far.paid_tokens
        journal.restart()
        self.discard_tokens(tokens)
        shutil.rmtree(self.folder / frames_folder(*journal.so_far.key), ignore_errors=True)

    def discard_tokens(self, tokens: int) -> None:
        if tokens:
            self._change(discarded_tokens=self.manifest.discarded_tokens + tokens)

    def keep_tasks(self, ids: Collection[str]) -> None:
        """The others are no longer planned."""
        kept = [task for task in self.manifest.tasks if task.id in ids]
        planned, left = (Counter(task.split for task in tasks) for tasks in (self.manifest.tasks, kept))
        if planned != left:
            self._change(tasks=kept, stopped_early={split: planned[split] for split in planned - left})

    def plan_repeat(self, repeat: int) -> None:
        """A schedule may go past those that were planned."""
        if repeat >= self.manifest.config.repeats:
            self._change(config=self.manifest.config.changed({"repeats": repeat + 1}))

    def note_files(self, hashes: dict[str, str]) -> None:
        if hashes.keys() - self.manifest.files.keys():
            self._change(files=hashes | self.manifest.files)

    def _change(self, **fields: object) -> None:
        self.manifest = self.manifest.model_copy(update=fields)
        write_model(self.folder / MANIFEST, self.manifest)

    def append(self, episode: Episode) -> None:
        end, line = self._episodes.tell(), line_of(episode)
        try:
            while line:
                line = line[self._episodes.write(line) :]
        except OSError:
            self._episodes.truncate(end)  # Or the next line would continue this one.
            self._episodes.seek(end)
            raise
        self.any_scored |= episode.status == "ok"
        journal_file(self.folder, episode.key).unlink(missing_ok=True)

    def save_frame(self, step: Step, frame: Frame | None) -> None:
        if step.frame and frame:
            file = self.folder / step.frame
            if not file.parent.exists():
                for inner in reversed(Path(step.frame).parents[:-1]):  # Not the run folder, which may have been moved.
                    (self.folder / inner).mkdir(exist_ok=True)
            file.write_bytes(frame.data)


def new_folder(manifest: Manifest) -> Path:
    player = file_name(Path(manifest.config.model).name)[:40]
    name = f"{manifest.created_at.astimezone():%Y%m%d-%H%M%S}-{file_name(manifest.config.env)}-{player}"
    require_free(Path("runs", name, "new"))
    Path("runs").mkdir(exist_ok=True)
    folders = numbered(Path("runs", name))
    while True:
        with suppress(FileExistsError):
            (folder := next(folders)).mkdir()
            return folder
