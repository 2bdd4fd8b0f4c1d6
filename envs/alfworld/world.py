"""ALFWorld's tasks and defaults."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

from ..core import Env, Task, World
from ..errors import require_extra
from .download import data_root
from .game_list import read_game_list
from .games import demo_tasks
from .splits import load_split, playing_order


class Alfworld(World):
    family = "alfworld"
    action_kind = "commands"
    defaults: ClassVar[Mapping[str, Any]] = {
        "games": None,
        "max_steps": 30,
        "temperature": 0.4,
        "max_tokens": 512,
        "history": 2,
    }
    variables: ClassVar[Mapping[str, str]] = {
        "observation": "The engine's latest text",
        "task": "The task sentence",
        "room": "The opening description of the room",
        "put_command": "This game's command for putting {o} in or on {r}",
        "put_feedback": "Its answer to that command",
    }
    round_variables = ("observation",)
    floors = ("random",)
    packages = ("alfworld", "textworld", "fast-downward-textworld")

    def tasks(self) -> list[Task]:
        require_extra("alfworld", "ALFWorld", "alfworld", "textworld", "fast_downward")
        taken: Counter[str] = Counter()
        tasks = []
        for task in self._all_tasks():
            taken[task.split] += 1
            if self.settings.episodes is None or taken[task.split] <= self.settings.episodes:
                tasks.append(task)
        return tasks

    def _all_tasks(self) -> list[Task]:
        env = self.settings.env
        if self.settings.games:
            return read_game_list(self.settings.games, data_root())
        if env == "alfworld_demo":
            return playing_order(demo_tasks())
        splits = ("alfworld_seen", "alfworld_unseen", "alfworld_hard") if env == "alfworld" else (env,)
        return [task for split in splits for task in load_split(data_root(), split)]

    def make_env(self, *, watch: bool, frames: bool) -> Env:
        from .engine import TextWorldEnv

        return TextWorldEnv()
