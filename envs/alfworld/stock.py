"""The alfworld package's own engine. It needs a process to itself, with a scratch working folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ..errors import require_extra
from .games import GAME_PARTS

PACKAGES = ("alfworld", "textworld", "fast-downward-textworld")


def require_stock_engine(purpose: str) -> None:
    require_extra("alfworld", purpose)


class StockEngine:
    """One engine plays every game in turn, because each new one loads another copy of the planner's library."""

    def __init__(self) -> None:
        # Importing alfworld creates this folder. Games are passed by content, so the scratch folder will do.
        os.environ["ALFWORLD_DATA"] = str(Path.cwd())
        import textworld
        from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
        from textworld.envs import PddlEnv

        self._engine: Any = AlfredDemangler(PddlEnv(textworld.EnvInfos(won=True, admissible_commands=True)))

    def start(self, *parts: str) -> Self:
        self._engine.load(dict(zip(GAME_PARTS, parts, strict=True)))
        self.restart()
        self.names = {entity_id: entity.name for entity_id, entity in self._state["_entity_infos"].items()}
        return self

    def restart(self) -> None:
        self._take(self._engine.reset())

    def step(self, command: str) -> None:
        self._take(self._engine.step(command)[0])

    def true_facts(self) -> Iterator[tuple[str, ...]]:
        return ((fact.name, *fact.names) for fact in self._state["_facts"])

    def _take(self, state: Any) -> None:
        self._state = state
        self.text: str = state.feedback
        self.admissible: tuple[str, ...] = tuple(state["admissible_commands"])
        self.won = bool(state["won"])
