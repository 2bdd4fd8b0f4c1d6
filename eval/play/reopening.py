"""Making a run folder ready to be resumed, and finding what it still lacks."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import BinaryIO

from ...agents.episode import Episode
from ...agents.reply_checks import ReplyChecks
from ...envs.errors import InputError
from ...envs.settings import Trait
from ..config import RunConfig
from ..record.fingerprint import OF_THE_MODEL, differences
from ..record.folder import (
    EPISODES,
    FRAMES,
    MANIFEST,
    SUMMARY,
    frames_folder,
    line_of,
    read_episodes,
    read_manifest,
    replacing,
    write_model,
)
from ..record.journal import UNFINISHED, EpisodeKey, Journal, Unfinished, journal_file, read_journals
from ..record.manifest import Manifest, other_versions

logger = logging.getLogger(__name__)

PlayKey = tuple[str, int]
"""A task and a repeat, with all their trials."""


@dataclass
class OnRecord:
    """What a folder held when it was opened."""

    done: set[PlayKey] = field(default_factory=set)
    failed: set[PlayKey] = field(default_factory=set)
    lost_trials: dict[PlayKey, list[Episode]] = field(default_factory=dict)
    """Of the plays that have trials left."""
    unfinished: dict[EpisodeKey, Unfinished] = field(default_factory=dict)
    checks: ReplyChecks = field(default_factory=ReplyChecks)
    discarded_tokens: int = 0
    """Of the steps that no episode can go on from."""

    @property
    def any_scored(self) -> bool:
        return bool(self.done or self.lost_trials)

    def lacking(self, manifest: Manifest) -> Iterator[tuple[int, int]]:
        """The index of the task, and the repeat, of each play that lacks an episode.

        Those that had failed come last, so that they do not stop the run again before the others.
        """
        for again, repeat in product((False, True), range(manifest.config.repeats)):
            for index, task in enumerate(manifest.tasks):
                if (task.id, repeat) not in self.done and ((task.id, repeat) in self.failed) == again:
                    yield index, repeat


def reopen(folder: Path, manifest: Manifest) -> tuple[Manifest, OnRecord]:
    """Failed episodes go back into journals, and a torn last line is dropped, so each ends up with one line."""
    earlier = read_manifest(folder)
    unequal, adjustable = differences(earlier, manifest), RunConfig.having(Trait.ADJUSTABLE)
    # A model's details may follow from the settings, as vLLM's arguments do.
    adjusted = bool(adjustable & {*unequal}) and {*unequal} <= adjustable | earlier.model.details.keys()
    if adjusted and not any(episode.status == "ok" for episode in read_episodes(folder)):
        earlier = manifest.model_copy(update={"discarded_tokens": earlier.discarded_tokens})
    else:
        _require_same_run(folder, earlier, manifest, unequal)
    (folder / SUMMARY).unlink(missing_ok=True)
    with replacing(folder / EPISODES) as kept:
        played = _sort_episodes(folder, manifest, kept)
        if adjusted or (played.checks.any_reply and not played.checks.any_answer):  # Those replies are nobody's play.
            played.discarded_tokens += sum(so_far.paid_tokens for so_far in played.unfinished.values())
            played.unfinished.clear()
            played.checks = played.checks if played.any_scored else ReplyChecks()
        _keep_only_unfinished(folder, manifest, played)
    continued = _continued(folder, earlier, manifest, earlier.discarded_tokens + played.discarded_tokens)
    write_model(folder / MANIFEST, continued)
    return continued, played


def _require_same_run(folder: Path, earlier: Manifest, later: Manifest, unequal: list[str]) -> None:
    if {*OF_THE_MODEL, "model id"} & set(unequal):
        then, now = (
            model.id + f" from {model.weights}" * bool(model.weights) for model in (earlier.model, later.model)
        )
        raise InputError(
            f"{folder} was begun by another model: {then} as it was then, not {now} as it is now. "
            "Restore its weights, script or code, or start a new run."
        )
    if "rendering" in unequal:
        raise InputError(
            f"The server's chat template renders otherwise than when {folder} was begun, as one that writes today's "
            "date does. Serve it so that it gives the model.rendering of that run.json, or start a new run."
        )
    if unequal:
        raise InputError(
            f"{folder} was begun with other values of {', '.join(unequal)}; its run.json has them. "
            "Restore them, or start a new run."
        )


def _sort_episodes(folder: Path, manifest: Manifest, kept: BinaryIO) -> OnRecord:
    """Writes the scored ones to `kept`."""
    played, journals = OnRecord(), {so_far.key: so_far for so_far in read_journals(folder)}
    scored: set[EpisodeKey] = set()
    for episode in read_episodes(folder):
        play = (episode.task, episode.repeat)
        if episode.status != "ok":
            played.failed.add(play)
            so_far = journals.setdefault(episode.key, Unfinished.of(episode))
            played.discarded_tokens += max(sum(c.paid_tokens for c in episode.all_calls()) - so_far.paid_tokens, 0)
        elif episode.key not in scored:
            scored.add(episode.key)
            kept.write(line_of(episode))
            _learn(played.checks, episode)
            played.lost_trials.setdefault(play, []).append(episode)
            if manifest.is_last_trial(episode):
                played.done.add(play)
                del played.lost_trials[play]
    played.unfinished = {key: so_far for key, so_far in journals.items() if key not in scored}
    for so_far in played.unfinished.values():
        _learn(played.checks, so_far)
    return played


def _learn(checks: ReplyChecks, episode: Episode | Unfinished) -> None:
    for call in episode.all_calls():
        checks.learn(call.as_reply(), call.purpose)
    for step in episode.steps:
        checks.cut_offs.learn(step)


def _keep_only_unfinished(folder: Path, manifest: Manifest, played: OnRecord) -> None:
    """Of the journals, and of the frames that belong to no scored episode."""
    (folder / UNFINISHED).mkdir(exist_ok=True)
    for so_far in played.unfinished.values():
        Journal(folder, so_far).rewrite()
    for file in {*(folder / UNFINISHED).glob("*.jsonl*")} - {journal_file(folder, key) for key in played.unfinished}:
        file.unlink()
    for index, repeat in played.lacking(manifest) if (folder / FRAMES).exists() else ():
        task = manifest.tasks[index].id
        key = (task, repeat, len(played.lost_trials.get((task, repeat), ())))
        if key not in played.unfinished:
            shutil.rmtree(folder / frames_folder(*key), ignore_errors=True)


def _continued(folder: Path, earlier: Manifest, later: Manifest, discarded_tokens: int) -> Manifest:
    later_versions = earlier.later_versions
    if changed := other_versions(earlier, later):
        said = ", ".join(f"{name} {now} (was {earlier.versions[name]})" for name, now in changed.items())
        logger.warning("%s goes on with %s. Its run.json says so.", folder, said)
        later_versions = later_versions + [changed] * (changed not in later_versions)
    config = later.config.changed({"revision": earlier.config.revision})
    kept = {name: getattr(earlier, name) for name in ("created_at", "versions", "platform")}
    new = {"config": config, "later_versions": later_versions, "discarded_tokens": discarded_tokens}
    new |= {"stopped_early": earlier.stopped_early} if earlier.covers(later) else {}
    model = later.model.model_copy(update=earlier.model.served)
    return later.model_copy(update=kept | new | {"model": model, "files": later.files | earlier.files})
