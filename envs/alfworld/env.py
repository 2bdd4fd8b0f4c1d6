"""ALFWorld as an `Env`, on either engine."""

from collections.abc import Callable

from ..core import Observation, Task, Transition
from .expert import Goal, read_goal
from .games import game_parts
from .perturb.changes import DIALECT, Changes
from .perturb.fresh import FRESH
from .play import Game, Play
from .progress import Progress
from .wording import in_old_wording


class TextEnv:
    def __init__(
        self,
        start: Callable[[str, str, str], Game],
        *,
        old_wording: bool = False,
        goal_of: Callable[[Task], str] | None = None,
        changes_of: Callable[[Task], Changes] | None = None,
    ) -> None:
        """`goal_of` gives a sentence to show in place of the game's own."""
        self._start = start
        self._old_wording = old_wording
        self._goal_of, self._changes_of = goal_of, changes_of

    def reset(self, task: Task) -> Observation:
        domain, grammar, problem = game_parts(task)
        if self._old_wording:
            domain, grammar = in_old_wording(domain, grammar)
        changes = self._changes_of(task) if self._changes_of else Changes()
        sentence = self._goal_of(task) if self._goal_of else None
        parts = domain, grammar, problem
        self._play = play = Play(self._start, parts, changes, sentence=sentence, is_new=task.split == FRESH)
        self._progress = Progress(_known_goal(problem), play.game.true_facts(), play.game.names)
        self._progress.see(play.game.admissible, won=False)
        self._variables = {**play.variables, DIALECT: changes.dialect_key}
        return self._observe()

    def step(self, action: str | None, latency_tics: int) -> Transition:
        if done := self._play.step(action or ""):
            self._progress.do(done)
        self._progress.see(self._play.game.admissible, won := self._play.game.won)
        metrics = {"progress": self._progress.share}
        return Transition(self._observe(), float(won), "won" if won else None, success=won, metrics=metrics)

    def expert_action(self, latency_tics: int) -> str | None:
        return next(iter(self._play.plan()), None)

    def close(self) -> None:
        """Neither engine holds anything but memory."""

    def _observe(self) -> Observation:
        admissible = self._play.admissible
        choices = tuple(command for command in admissible if command != "help")
        return Observation(admissible, choices, text=self._play.text, variables=self._variables)


def _known_goal(problem: str) -> Goal | None:
    try:
        return read_goal(problem)
    except ValueError:
        return None
