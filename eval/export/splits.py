"""Which episodes are exported, in which split, and whether evaluation plays their tasks."""

import hashlib
import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from ...envs.alfworld.download import data_root
from ...envs.alfworld.splits import SPLITS, load_split
from ...envs.doom.world import DeadlyCorridor
from ...envs.errors import InputError
from ..record.episodes import Episode
from ..record.folder import Run
from .settings import ExportSettings

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    run: Run
    held_out: Collection[str]
    """The tasks of the validation split, with all their repeats."""


class Selection:
    def __init__(self, settings: ExportSettings) -> None:
        self._settings = settings

    def split(self, run: Run) -> Source:
        """Holds out the kept tasks whose ids have the lowest hashes, so runs on the same tasks are split alike."""
        tasks, share = {episode.task for episode in filter(self._keeps, run.episodes())}, self._settings.validation
        count = min(max(round(share * len(tasks)), 1), len(tasks) - 1) if share else 0
        # The salt keeps this order apart from ALFWorld's playing order, which is also by hash.
        shuffled = sorted(tasks, key=lambda task: hashlib.sha256(f"validation/{task}".encode()).digest())
        return Source(run, set(shuffled[:count]))

    def episodes(self, run: Run) -> Iterator[Episode]:
        """In the run's order of tasks, since the order in which they ended is chance. They wait their turn on disk."""
        place = {task.id: number for number, task in enumerate(run.manifest.tasks)}
        offsets = {}
        with tempfile.TemporaryFile() as waiting:
            for episode in filter(self._keeps, run.episodes()):
                offsets[place[episode.task], episode.repeat] = waiting.tell()
                waiting.write(episode.model_dump_json().encode() + b"\n")
            for _, offset in sorted(offsets.items()):
                waiting.seek(offset)
                yield Episode.model_validate_json(waiting.readline())

    def evaluation_tasks(self, tasks: Collection[str]) -> dict[str, int]:
        """How many of `tasks` evaluation plays by default, by the `--env` that does."""
        return dict(sorted(Counter(filter(None, map(self._evaluated_in, tasks))).items()))

    def _keeps(self, episode: Episode) -> bool:
        settings = self._settings
        return (
            episode.status == "ok"
            and (bool(episode.success) or not settings.only_successes)
            and (settings.min_return is None or (episode.return_ or 0) >= settings.min_return)
            and (settings.evaluation_tasks or not self._evaluated_in(episode.task))
        )

    def _evaluated_in(self, task: str) -> str | None:
        if task.isdecimal():
            return "deadly_corridor" if int(task) < DeadlyCorridor.defaults["episodes"] else None
        folder = task.partition("/")[0]
        if folder == SPLITS["alfworld_hard"].folder:
            return "alfworld_hard" if task in self._hard_list else None
        return next((name for name, split in SPLITS.items() if split.folder == folder), None)

    @cached_property
    def _hard_list(self) -> set[str]:
        try:
            return {task.id for task in load_split(data_root(), "alfworld_hard")}
        except InputError as error:
            if not self._settings.evaluation_tasks:
                raise
            logger.warning("Some of these train games may be in alfworld_hard, whose list cannot be read. %s", error)
            return set()
