"""One game from its start, as its player is shown it."""

from collections.abc import Callable, Iterable
from typing import Protocol

from ..errors import WorldError
from .expert import Room, plan_commands, read_goal
from .perturb.changes import Changes
from .wording import put_wording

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


def expert_plan(game: Game, grammar: str, problem: str) -> tuple[str, ...]:
    room = Room(game.true_facts(), game.names, put_wording(grammar)["put_command"])
    return plan_commands(room, read_goal(problem))


class Play:
    """`game` keeps ALFWorld's words, and `text`, `admissible` and `plan` are in the player's."""

    def __init__(
        self,
        start: Callable[[str, str, str], Game],
        parts: tuple[str, str, str],
        changes: Changes,
        *,
        sentence: str | None = None,
        is_new: bool = False,
    ) -> None:
        """`start` takes the domain, the grammar and the problem, so no engine can read a game's walkthrough.

        `sentence` is shown in place of the game's goal. A game that `is_new` has not been shown to be winnable yet.
        """
        domain, self._grammar, problem = parts
        self.problem = changes.problem(problem)
        self.game = game = start(domain, self._grammar, self.problem)
        if (is_new or self.problem is not problem) and (game.won or not expert_plan(game, self._grammar, self.problem)):
            raise WorldError("This game is won at its start, or the expert finds no way to win it.")
        self._dialect = dialect = changes.dialect
        self._said: dict[str, str] = {}
        self._show()
        scene, found, task = self.text.rpartition(TASK_PREFIX)
        room = scene.strip().rpartition("\n\n")[2] if found else task.strip()
        own = task.strip() if found else room.rpartition("\n")[2]
        task = sentence or changes.sentence(problem) or own
        self.variables = {"room": room, "task": task, **put_wording(self._grammar)}
        if dialect:
            self.variables = {name: dialect.prose(value) for name, value in self.variables.items()}
        self.variables["new_commands"] = commands = dialect.commands if dialect else ""
        if self.variables["task"] != own:  # In the text, since the grammar would swallow some characters.
            before, _, after = self.text.rpartition(own)
            self.text = before + self.variables["task"] + after
        if commands:
            self.text = self.text.replace(room, f"Commands: {commands}.\n\n{room}", 1)

    def step(self, command: str) -> str | None:
        """Returns the game's own spelling of the command, if that was admissible."""
        meant = self._meant.get(command.strip()) if self._dialect else command.strip()
        meant = meant if meant in self.game.admissible else None
        # An empty command matches none, so the game stays as it is and answers "Nothing happens."
        self.game.step(meant or "" if self._dialect else command)
        self._show()
        return meant

    def plan(self) -> tuple[str, ...]:
        plan = expert_plan(self.game, self._grammar, self.problem)
        return tuple(map(self._dialect.of_game, plan)) if self._dialect else plan

    def _show(self) -> None:
        self.text, self.admissible = self.game.text, self.game.admissible
        if dialect := self._dialect:
            said = self._said
            self._meant = {said.get(own) or said.setdefault(own, dialect.of_game(own)): own for own in self.admissible}
            self.text, self.admissible = dialect.of_game(self.text), tuple(sorted(self._meant))
