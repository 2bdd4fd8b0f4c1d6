"""Writing a run folder, new or begun earlier."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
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
from .manifest import Manifest, differences, other_versions
from .storage import locked, replacing, write_model

logger = logging.getLogger(__name__)


def require_free(folder: Path) -> None:
    """Raise unless a run can be written into `folder` without replacing anything."""
    if any(os.path.lexists(folder / name) for name in (MANIFEST, EPISODES, SUMMARY, FRAMES, BASELINES)):
        raise InputError(f"{folder} already holds a run. Choose another --out, or go on with agent-eval resume.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write a run into {folder}: {nearest} is not a writable folder. Choose another --out.")


def require_same_run(folder: Path, earlier: Manifest, later: Manifest) -> None:
    unequal = differences(earlier, later)
    if {"fingerprint", "model id"} & set(unequal):
        raise InputError(
            f"{folder} was begun by another model: {earlier.model.id} as it was then, not {later.model.id} as it is "
            "now. Restore its weights, script or code, or start a new run."
        )
    if unequal:
        raise InputError(
            f"{folder} was begun with other values of {', '.join(unequal)}; its run.json has them. "
            "Restore them, or start a new run."
        )


class RunWriter:
    """Creates and locks the folder, and writes the summary on the way out however the run ends.

    With `go_on`, a run that is there keeps its scored episodes. The manifest may add tasks and repeats to it.
    """

    def __init__(self, folder: Path, manifest: Manifest, *, go_on: bool = False) -> None:
        self.folder = folder
        self._manifest = manifest
        self._scored: set[tuple[str, int]] = set()
        self._failed: set[tuple[str, int]] = set()
        self.any_scored = False
        self._result: Run | None = None
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            opened.enter_context(locked(self.folder))
            if go_on and (self.folder / MANIFEST).exists():
                self._go_on()
            else:
                require_free(self.folder)
                write_model(self.folder / MANIFEST, manifest)
            self._episodes = opened.enter_context((self.folder / EPISODES).open("ab", buffering=0))
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            self._result = load_run(self.folder)
            write_model(self.folder / SUMMARY, self._result.summary)

    def result(self) -> Run:
        assert self._result, "the writer is still open"
        return self._result

    @property
    def unplayed_count(self) -> int:
        return len(self._manifest.tasks) * self._manifest.config.repeats - len(self._scored)

    def unplayed(self) -> Iterator[tuple[int, int]]:
        """The index of the task, and the repeat, of each play that had no score when the folder was opened.

        Those that had failed come last, so that they do not stop the run again before the others.
        """
        for again, repeat in product((False, True), range(self._manifest.config.repeats)):
            for index, task in enumerate(self._manifest.tasks):
                if (task.id, repeat) not in self._scored and ((task.id, repeat) in self._failed) == again:
                    yield index, repeat

    def append(self, episode: Episode) -> None:
        end, line = self._episodes.tell(), _line(episode)
        try:
            while line:
                line = line[self._episodes.write(line) :]
        except OSError:
            self._episodes.truncate(end)  # Or the next line would continue this one.
            self._episodes.seek(end)
            raise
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
        require_same_run(self.folder, earlier, self._manifest)
        (self.folder / SUMMARY).unlink(missing_ok=True)
        discarded_tokens = earlier.discarded_tokens
        with replacing(self.folder / EPISODES) as kept:
            for episode in read_episodes(self.folder):
                if episode.status != "ok":
                    self._failed.add((episode.task, episode.repeat))
                    discarded_tokens += sum(step.paid_tokens for step in episode.steps)
                elif (episode.task, episode.repeat) not in self._scored:
                    self._scored.add((episode.task, episode.repeat))
                    kept.write(_line(episode))
        self.any_scored = bool(self._scored)
        if (self.folder / FRAMES).exists():
            for task, repeat in self.unplayed():
                shutil.rmtree(self.folder / frames_folder(self._manifest.tasks[task].id, repeat), ignore_errors=True)
        write_model(self.folder / MANIFEST, self._continued(earlier, discarded_tokens))

    def _continued(self, earlier: Manifest, discarded_tokens: int) -> Manifest:
        later_versions = earlier.later_versions
        if changed := other_versions(earlier, self._manifest):
            said = ", ".join(f"{name} {now} (was {earlier.versions[name]})" for name, now in changed.items())
            logger.warning("%s goes on with %s. Its run.json says so.", self.folder, said)
            later_versions = later_versions + [changed] * (changed not in later_versions)
        config = self._manifest.config.model_copy(update={"revision": earlier.config.revision})
        kept = {name: getattr(earlier, name) for name in ("created_at", "versions", "platform")}
        new = {"config": config, "later_versions": later_versions, "discarded_tokens": discarded_tokens}
        return self._manifest.model_copy(update=kept | new)


def _line(episode: Episode) -> bytes:
    return episode.model_dump_json().encode() + b"\n"


def new_folder(manifest: Manifest) -> Path:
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
