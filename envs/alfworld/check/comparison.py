"""The comparison itself."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core import Task
from ...errors import WorldError
from ...process import Worker
from ..games import game_parts
from ..perturb.changes import Changes
from .plays import PLAYS, Playthrough, View, make_play


class Disagreement(NamedTuple):
    play: str
    commands: list[str]
    """Those that led to it."""
    part: str
    """A field of `View`."""
    fast: object
    stock: object


@dataclass
class EngineComparison:
    """Counts of what has been compared so far."""

    seed: int
    max_steps: int
    games: int = 0
    plays: int = 0
    wins: int = 0
    steps: int = 0
    actions: Counter[str] = field(default_factory=Counter)
    """How often each action of the games' domains was taken."""

    def add(self, task: Task, changes: Changes, reference: Worker) -> Disagreement | None:
        """Compare each kind of play on one game. `reference` is a worker with a `Reference`."""
        domain, grammar, problem = game_parts(task)
        parts = domain, grammar, changes.problem(problem)
        for kind in PLAYS:
            play = make_play(parts, kind, f"{self.seed}/{task.id}", self.max_steps, self.actions)
            try:
                if kind == PLAYS[0]:
                    reference.call("load", parts)
                views = reference.call("play", play.commands)
            except WorldError as error:
                raise WorldError(f"The alfworld package cannot play it. {error}") from None
            if difference := first_difference(kind, play, views):
                return difference
            self.plays += 1
            self.wins += play.views[-1].won
            self.steps += len(play.commands)
        self.games += 1
        return None


def first_difference(kind: str, play: Playthrough, stock_views: list[View]) -> Disagreement | None:
    for step, views in enumerate(zip(play.views, stock_views, strict=True)):
        for part, fast, stock in zip(View._fields, *views, strict=True):
            if fast != stock:
                return Disagreement(kind, play.commands[:step], part, fast, stock)
    return None
