"""The alfworld package's answers to given commands. This lives in a worker process."""

import copy
from functools import lru_cache

from ..stock import StockEngine
from .plays import View


class Reference:
    def __init__(self) -> None:
        self._engine = StockEngine()
        _remember_pure_work()

    def load(self, parts: tuple[str, str, str]) -> None:
        self._engine.start(*parts)

    def play(self, commands: list[str]) -> list[View]:
        """From the start of the loaded game."""
        self._engine.restart()
        views = [View.of(self._engine)]
        for command in commands:
            self._engine.step(command)
            views.append(View.of(self._engine))
        return views

    def close(self) -> None:
        """It holds nothing but memory."""


def _remember_pure_work() -> None:
    """The package translates the PDDL again at each reset, and parses each text and condition again at each use.

    Those three are functions of their text alone, and are most of its time. All that depends on the state still runs.
    """
    import fast_downward
    from textworld.envs.pddl import textgen
    from textworld.logic import Rule

    fast_downward.pddl2sas = lru_cache(2)(fast_downward.pddl2sas)
    Rule.parse_conjunctive_query = staticmethod(lru_cache(1024)(Rule.parse_conjunctive_query))
    parse_text = lru_cache(1024)(textgen._parse_and_convert)
    # The package attaches the state to the pieces that it gets.
    textgen._parse_and_convert = lambda *arguments, **options: copy.deepcopy(parse_text(*arguments, **options))
