"""Finding the task of a recorded episode on this machine."""

from collections.abc import Iterator
from functools import cached_property

from ...envs.alfworld.download import data_root
from ...envs.alfworld.games import GAME_FILE, GAMES_FOLDER, demo_tasks, make_task, read_game
from ...envs.core import Task, World
from ...envs.errors import InputError
from ..record.episodes import Episode


class Games:
    """A game is found by its id, so a run replays without its `--games` list. Nothing is downloaded for it."""

    def __init__(self, world: World) -> None:
        self._world = world

    def task_of(self, episode: Episode) -> Task:
        if episode.game_sha256 is None:
            return Task(episode.task, episode.split)
        other = None
        for other in self._with_id(episode):
            if other.sha256 == episode.game_sha256:
                return other
        if other:
            raise InputError(
                f"The game {other.path} is not the one that was played: its SHA-256 starts {other.sha256!s:.12}, and "
                f"the record's {episode.game_sha256:.12}. Restore it, or set ALFWORLD_DATA to the games of this run."
            )
        games = self._world.settings.games
        raise InputError(
            f"The game {episode.task} is not in {data_root() / GAMES_FOLDER}"
            + (f", and no list {games} leads to it" if games else "")
            + ". Set ALFWORLD_DATA to the games of this run, or fetch the published ones with: agent-eval data"
        )

    def _with_id(self, episode: Episode) -> Iterator[Task]:
        if (path := data_root() / GAMES_FOLDER / episode.task / GAME_FILE).is_file():
            yield make_task(episode.task, episode.split, path, read_game(path)[1])
        yield from (task for task in demo_tasks() if task.id == episode.task)
        if episode.task in self._listed:
            yield self._listed[episode.task]

    @cached_property
    def _listed(self) -> dict[str, Task]:
        games = self._world.settings.games
        return {task.id: task for task in self._world.tasks()} if games and games.is_file() else {}
