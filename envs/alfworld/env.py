"""ALFWorld as an `Env`, on either engine."""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

from ..core import Observation, Task, Transition
from .expert import Room, plan_commands, read_goal
from .games import game_parts

TASK_PREFIX = "Your task is to:"


class Game(Protocol):
    """One game in play. `text`, `admissible` and `won` describe the present."""

    text: str
    admissible: tuple[str, ...]
    won: bool
    names: dict[str, str]
    """What commands call each id."""

    def step(self, command: str) -> None: ...

    def true_facts(self) -> Iterable[tuple[str, ...]]:
        """Each as its predicate and its ids."""
        ...


class TextEnv:
    def __init__(self, start: Callable[[str, str, str], Game]) -> None:
        """`start` takes the domain, the grammar and the problem, so no engine can read a game's walkthrough."""
        self._start = start

    def reset(self, task: Task) -> Observation:
        domain, self._grammar, self._problem = game_parts(task)
        self._game = self._start(domain, self._grammar, self._problem)
        self._variables = {**_opening(self._game.text), **_put_wording(self._grammar)}
        return self._observe()

    def step(self, action: str | None, latency_tics: int) -> Transition:
        # An empty command matches none, so the game stays as it is and answers "Nothing happens."
        self._game.step(action or "")
        won = self._game.won
        return Transition(self._observe(), float(won), "won" if won else None, success=won)

    def expert_action(self, latency_tics: int) -> str | None:
        return expert_command(self._game, self._grammar, self._problem)

    def close(self) -> None:
        """Neither engine holds anything but memory."""

    def _observe(self) -> Observation:
        admissible = self._game.admissible
        choices = tuple(command for command in admissible if command != "help")
        return Observation(admissible, choices, text=self._game.text, variables=self._variables)


def expert_command(game: Game, grammar: str, problem: str) -> str | None:
    room = Room(game.true_facts(), game.names, _put_wording(grammar)["put_command"])
    return next(iter(plan_commands(room, read_goal(problem))), None)


def _opening(intro: str) -> dict[str, str]:
    scene, found, task = intro.rpartition(TASK_PREFIX)
    if not found:
        return {"room": intro.strip(), "task": intro.strip().rpartition("\n")[2]}
    return {"room": scene.strip().rpartition("\n\n")[2], "task": task.strip()}


def _put_wording(grammar: str) -> dict[str, str]:
    """Games from before ALFWorld 0.4.0 say `put X in/on Y`, and later ones `move X to Y`."""
    command = re.search(r'action\s+PutObject\s*\{\s*template\s*::\s*"([^"]*)"', grammar)
    feedback = re.search(r'"PutObject\.feedback"\s*:\s*\[\s*\{\s*"rhs"\s*:\s*"([^"]*)"', grammar)
    return {
        "put_command": command[1] if command else "",
        "put_feedback": feedback[1].replace(".name}", "}") if feedback else "",
    }
