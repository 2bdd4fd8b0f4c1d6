"""The alfworld package's answers to given commands. This lives in a worker process."""

import copy
import gc
from functools import lru_cache

from ..stock import StockEngine
from .plays import View


class Reference:
    def __init__(self) -> None:
        self._engine = StockEngine()
        _skip_repeated_work()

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


def _skip_repeated_work() -> None:
    """Most of the package's time goes into work whose result it already has. All that reads the state still runs."""
    import fast_downward
    from textworld.envs.pddl import textgen
    from textworld.logic import Rule

    # Each reset translates the PDDL twice. The optimized translation serves only the planner, which nobody asks.
    translate = lru_cache(1)(fast_downward.pddl2sas)
    fast_downward.pddl2sas = lambda domain, problem, **_: translate(domain, problem)
    # Each use parses a condition or a text again. The package attaches the state to the pieces of a text.
    Rule.parse_conjunctive_query = staticmethod(lru_cache(1024)(Rule.parse_conjunctive_query))
    parse_text = lru_cache(1024)(textgen._parse_and_convert)
    textgen._parse_and_convert = lambda *arguments, **options: copy.deepcopy(parse_text(*arguments, **options))
    # Each piece gets deep copies of these two maps, though nothing changes their keys and values in place.
    textgen.copy_context = lambda context: context | {part: dict(context[part]) for part in ("variables", "mapping")}
    gc.set_threshold(100_000)  # The translator makes millions of small objects.
