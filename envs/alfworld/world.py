"""ALFWorld's tasks and defaults."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

from ..core import Env, Task, World
from ..errors import InputError
from .actions import ACTIONS
from .download import data_root
from .env import TASK_PREFIX, TextEnv
from .fast.game import FastGame
from .fast.refusals import GameError
from .fast.rulebook import Rulebook
from .game_list import read_game_list
from .games import GAME_FILE, GAMES_FOLDER, demo_tasks, game_parts, make_task, read_game
from .splits import SPLITS, load_split, playing_order
from .stock import PACKAGES, StockEngine, require_stock_engine

_EVALUATION_SPLITS = ("alfworld_seen", "alfworld_unseen", "alfworld_hard")


class Alfworld(World):
    family = "alfworld"
    actions = ACTIONS
    deciding_metric = "success"
    defaults: ClassVar[Mapping[str, Any]] = {
        "games": None,
        "engine": "fast",
        "max_steps": 30,
        "temperature": 0.4,
        "max_tokens": 512,
        "history": 2,
    }
    return_range = (0.0, 1.0)
    variables: ClassVar[Mapping[str, str]] = {
        "observation": "The engine's latest text",
        "task": "The task sentence",
        "room": "The opening description of the room",
        "put_command": "This game's command for putting {o} in or on {r}",
        "put_feedback": "Its answer to that command",
    }
    constant_variables = ("task", "room", "put_command", "put_feedback")

    @property
    def packages(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return () if self._fast else PACKAGES

    @property
    def shares_process(self) -> bool:
        return self._fast

    @property
    def _fast(self) -> bool:
        return self.settings.engine == "fast"

    def tasks(self) -> list[Task]:
        if not self._fast:
            require_stock_engine("--engine textworld")
        taken: Counter[str] = Counter()
        tasks = []
        for task in self._all_tasks():
            taken[task.split] += 1
            if self.settings.episodes is None or taken[task.split] <= self.settings.episodes:
                tasks.append(task)
        if self._fast:
            _require_playable(tasks)
        return tasks

    def _all_tasks(self) -> list[Task]:
        env = self.settings.env
        if self.settings.games:
            return read_game_list(self.settings.games, data_root())
        if env == "alfworld_demo":
            return playing_order(demo_tasks())
        splits = _EVALUATION_SPLITS if env == "alfworld" else (env,)
        return [task for split in splits for task in load_split(data_root(), split)]

    def find(self, recorded: Task) -> Task:
        """By id, so a run needs its `--games` list only for games from elsewhere. Nothing is downloaded."""
        if not self._fast:
            require_stock_engine("A run that was played on the textworld engine")
        other = None
        for other in self._with_id(recorded):
            if other.sha256 == recorded.sha256:
                return other
        if other:
            raise InputError(
                f"The game {other.path} is not the one that was played: its SHA-256 starts {other.sha256!s:.12}, and "
                f"the record's {recorded.sha256!s:.12}. Restore it, or set ALFWORLD_DATA to the games of this run."
            )
        games = self.settings.games
        raise InputError(
            f"The game {recorded.id} is not in {data_root() / GAMES_FOLDER}"
            + (f", and no list {games} leads to it" if games else "")
            + ". Set ALFWORLD_DATA to the games of this run, or fetch the published ones with: agent-eval data"
        )

    def _with_id(self, recorded: Task) -> Iterator[Task]:
        if (path := data_root() / GAMES_FOLDER / recorded.id / GAME_FILE).is_file():
            yield make_task(recorded.id, recorded.split, path, read_game(path)[1])
        yield from (task for task in demo_tasks() if task.id == recorded.id)
        if self.settings.games and self.settings.games.is_file() and recorded.id in self._tasks_by_id:
            yield self._tasks_by_id[recorded.id]

    def evaluated_in(self, task_id: str) -> str | None:
        split = next((name for name in _EVALUATION_SPLITS if task_id.startswith(f"{SPLITS[name].folder}/")), None)
        return None if split == "alfworld_hard" and task_id not in self._hard_ids else split

    @cached_property
    def _hard_ids(self) -> set[str]:
        try:
            return {task.id for task in load_split(data_root(), "alfworld_hard")}
        except InputError as error:
            raise InputError(f"Some train games may be in alfworld_hard, whose list cannot be read. {error}") from None

    def make_env(self, *, watch: bool, frames: bool) -> Env:
        return TextEnv(FastGame if self._fast else StockEngine().start)


def _require_playable(tasks: list[Task]) -> None:
    """Checks each domain and grammar once. The problem, which takes longer to read, is left to the episode."""
    checked = set()
    for task in tasks:
        domain, grammar, _ = game_parts(task)
        kind = domain, re.sub(rf"{TASK_PREFIX}[\w ,.]*", "", grammar)
        if kind not in checked:
            checked.add(kind)
            try:
                Rulebook(domain, grammar)
            except GameError as error:
                raise InputError(f"{task.path}: {error}") from None
