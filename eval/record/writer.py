"""Writing a run folder, new or begun earlier."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import BinaryIO, Self

from ...agents.reply_checks import ReplyChecks
from ...envs.core import Frame
from ...envs.errors import InputError, StorageError
from ...envs.settings import Trait
from ..config import RunConfig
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
from .journal import UNFINISHED, EpisodeKey, Journal, Unfinished, journal_file, read_journals
from .manifest import Manifest, differences, other_versions
from .storage import locked, replacing, write_model

logger = logging.getLogger(__name__)


def require_free(folder: Path) -> None:
    """Raise unless a run can be written into `folder` without replacing anything."""
    if any(os.path.lexists(folder / name) for name in (MANIFEST, EPISODES, SUMMARY, FRAMES, BASELINES, UNFINISHED)):
        raise InputError(f"{folder} already holds a run. Choose another --out, or go on with agent-eval resume.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write a run into {folder}: {nearest} is not a writable folder. Choose another --out.")


def _require_same_run(folder: Path, earlier: Manifest, later: Manifest, unequal: list[str]) -> None:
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

    With `resume`, a run that is there keeps its scored episodes, and the others go on from where they stopped. The
    manifest may add tasks and repeats to it.
    """

    def __init__(self, folder: Path, manifest: Manifest, *, resume: bool = False) -> None:
        self.folder = folder
        self.any_scored = False
        self.checks = ReplyChecks()
        self._manifest = manifest
        self._done: set[tuple[str, int]] = set()
        self._failed: set[tuple[str, int]] = set()
        self._lost_trials: dict[tuple[str, int], list[Episode]] = {}
        self._unfinished: dict[EpisodeKey, Unfinished] = {}
        self._result: Run | None = None
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            opened.enter_context(locked(self.folder))
            if resume and (self.folder / MANIFEST).exists():
                self._resume()
            else:
                require_free(self.folder)
                write_model(self.folder / MANIFEST, manifest)
            (self.folder / UNFINISHED).mkdir(exist_ok=True)
            self._episodes = opened.enter_context((self.folder / EPISODES).open("ab", buffering=0))
            self._opened = opened.pop_all()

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
        return len(self._manifest.tasks) * self._manifest.config.repeats - len(self._done)

    def unplayed(self) -> Iterator[tuple[int, int]]:
        """The index of the task, and the repeat, of each play that lacked an episode when the folder was opened.

        Those that had failed come last, so that they do not stop the run again before the others.
        """
        for again, repeat in product((False, True), range(self._manifest.config.repeats)):
            for index, task in enumerate(self._manifest.tasks):
                if (task.id, repeat) not in self._done and ((task.id, repeat) in self._failed) == again:
                    yield index, repeat

    def earlier_trials(self, task_id: str, repeat: int) -> list[Episode]:
        return self._lost_trials.pop((task_id, repeat), [])

    def journal(self, key: EpisodeKey) -> Journal:
        task, repeat, trial = key
        return Journal(
            self.folder, self._unfinished.pop(key, None) or Unfinished(task=task, repeat=repeat, trial=trial)
        )

    def restart(self, journal: Journal) -> None:
        tokens = journal.so_far.paid_tokens
        journal.restart()
        self.discard_tokens(tokens)
        shutil.rmtree(self.folder / frames_folder(*journal.so_far.key), ignore_errors=True)

    def discard_tokens(self, tokens: int) -> None:
        if tokens:
            self._manifest = self._manifest.model_copy(
                update={"discarded_tokens": self._manifest.discarded_tokens + tokens}
            )
            write_model(self.folder / MANIFEST, self._manifest)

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
        journal_file(self.folder, episode.key).unlink(missing_ok=True)

    def save_frame(self, step: Step, frame: Frame | None) -> None:
        if step.frame and frame:
            file = self.folder / step.frame
            if not file.parent.exists():
                for inner in reversed(Path(step.frame).parents[:-1]):  # Not the run folder, which may have been moved.
                    (self.folder / inner).mkdir(exist_ok=True)
            file.write_bytes(frame.data)

    def _resume(self) -> None:
        """Failed episodes go back into journals, and a torn last line is dropped, so each ends up with one line."""
        earlier = read_manifest(self.folder)
        unequal = differences(earlier, self._manifest)
        adjusted = bool(unequal) and set(unequal) <= RunConfig.having(Trait.ADJUSTABLE)
        if adjusted and not any(episode.status == "ok" for episode in read_episodes(self.folder)):
            earlier = self._manifest.model_copy(update={"discarded_tokens": earlier.discarded_tokens})
        else:
            _require_same_run(self.folder, earlier, self._manifest, unequal)
        (self.folder / SUMMARY).unlink(missing_ok=True)
        (self.folder / UNFINISHED).mkdir(exist_ok=True)
        with replacing(self.folder / EPISODES) as kept:
            discarded_tokens = self._sort_episodes(kept)
            for so_far in self._unfinished.values():
                self._learn(so_far)
            if adjusted or (self.checks.any_reply and not self.checks.any_answer):  # Those replies are nobody's play.
                discarded_tokens += sum(so_far.paid_tokens for so_far in self._unfinished.values())
                self._unfinished.clear()
                self.checks = self.checks if self.any_scored else ReplyChecks()
            self._keep_only_journals_of_unfinished()
        self._manifest = self._continued(earlier, earlier.discarded_tokens + discarded_tokens)
        write_model(self.folder / MANIFEST, self._manifest)

    def _sort_episodes(self, kept: BinaryIO) -> int:
        """Writes the scored ones to `kept`. Returns the tokens of the steps that no episode can go on from."""
        scored: set[EpisodeKey] = set()
        journals, discarded_tokens = {so_far.key: so_far for so_far in read_journals(self.folder)}, 0
        for episode in read_episodes(self.folder):
            play = (episode.task, episode.repeat)
            if episode.status != "ok":
                self._failed.add(play)
                so_far = journals.setdefault(episode.key, Unfinished.of(episode))
                discarded_tokens += max(sum(call.paid_tokens for call in episode.all_calls()) - so_far.paid_tokens, 0)
            elif episode.key not in scored:
                scored.add(episode.key)
                kept.write(_line(episode))
                self._learn(episode)
                self._lost_trials.setdefault(play, []).append(episode)
                if self._manifest.is_last_trial(episode):
                    self._done.add(play)
                    del self._lost_trials[play]
        self.any_scored = bool(scored)
        self._unfinished = {key: so_far for key, so_far in journals.items() if key not in scored}
        return discarded_tokens

    def _learn(self, episode: Episode | Unfinished) -> None:
        for call in episode.all_calls():
            self.checks.learn(call.as_reply(), call.purpose)

    def _keep_only_journals_of_unfinished(self) -> None:
        for so_far in self._unfinished.values():
            Journal(self.folder, so_far).rewrite()
        for file in {*(self.folder / UNFINISHED).iterdir()} - {
            journal_file(self.folder, key) for key in self._unfinished
        }:
            file.unlink()
        for index, repeat in self.unplayed() if (self.folder / FRAMES).exists() else ():
            task = self._manifest.tasks[index].id
            key = (task, repeat, len(self._lost_trials.get((task, repeat), ())))
            if key not in self._unfinished:
                shutil.rmtree(self.folder / frames_folder(*key), ignore_errors=True)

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
    name = f"{manifest.created_at.astimezone():%Y%m%d-%H%M%S}-{file_name(manifest.config.env)}-{player}"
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
