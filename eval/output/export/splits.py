"""Which episodes are exported, in which split, and whether evaluation plays their tasks."""

import logging
import tempfile
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ....agents.episode import Episode
from ....envs.core import World
from ....envs.errors import InputError
from ....envs.hashing import shuffled
from ....envs.registry import make_world
from ...analysis.runs import Run
from ...record.folder import episode_of, line_of
from .settings import ExportSettings

logger = logging.getLogger(__name__)


class SourceRun(NamedTuple):
    run: Run
    held_out: Collection[str]
    """The tasks of the validation split, with all their repeats."""


class Selection:
    def __init__(self, settings: ExportSettings) -> None:
        self._settings = settings
        self._worlds: dict[str, World] = {}
        self._unknown: set[str] = set()

    def split(self, runs: Sequence[Run]) -> list[SourceRun]:
        """Holds out the kept tasks whose ids have the lowest hashes. A task is in one split, whoever played it."""
        tasks, share = {episode.task for run in runs for episode in self._kept(run)}, self._settings.validation
        count = min(max(round(share * len(tasks)), 1), len(tasks) - 1) if share else 0
        # The salt keeps this order apart from a world's playing order, which may also be by hash.
        held_out = set(shuffled(tasks, lambda task: f"validation/{task}")[:count])
        return [SourceRun(run, held_out) for run in runs]

    def episodes(self, run: Run) -> Iterator[Episode]:
        """In the run's order of tasks, since the order in which they ended is chance. They wait their turn on disk."""
        place = {task.id: number for number, task in enumerate(run.manifest.tasks)}
        offsets = {}
        with tempfile.TemporaryFile() as waiting:
            for episode in self._kept(run):
                offsets[place[episode.task], episode.repeat, episode.trial] = waiting.tell()
                waiting.write(line_of(episode))
            for _, offset in sorted(offsets.items()):
                waiting.seek(offset)
                yield episode_of(waiting.readline())

    def evaluated_in(self, run: Run, task: str) -> str | None:
        """The `--env` that plays a task of `run` by default. A world that cannot say stops only a filter."""
        config = run.manifest.config
        if run.manifest.protocol and run.manifest.protocol.settings.get("seed") == config.seed:
            return config.env
        if config.env in self._unknown:
            return None
        if config.env not in self._worlds:
            self._worlds[config.env] = make_world(config)
        try:
            return self._worlds[config.env].evaluated_in(task)
        except InputError as error:
            if not self._settings.evaluation_tasks:
                raise InputError(f"{error} --evaluation-tasks would export them all.") from None
            logger.warning("The data may hold more tasks that evaluation plays than are counted. %s", error)
            self._unknown.add(config.env)
            return None

    def evaluation_episodes(self, run: Run) -> int:
        """How many are left out for being evaluation's."""
        scored = () if self._settings.evaluation_tasks else run.results.scored
        return sum(1 + len(play.later) for play in scored if self.evaluated_in(run, play.task))

    def _kept(self, run: Run) -> Iterator[Episode]:
        settings = self._settings
        return (
            episode
            for episode in run.episodes()
            if episode.status == "ok"
            and (episode.success or not settings.only_successes)
            and (settings.min_return is None or (episode.return_ or 0) >= settings.min_return)
            and (settings.evaluation_tasks or not self.evaluated_in(run, episode.task))
        )
