"""One game in play."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .actions import Action
from .facts import Facts, Relation, Row
from .formulas import of_type
from .names import name_things
from .pddl import Domain, Problem, read_problem
from .queries import exactly_of_type
from .refusals import MAX_WORK, excerpt, unsupported
from .rulebook import Rulebook
from .search import Search, relations
from .text import Narrator, Writer


class _Move(NamedTuple):
    action: Action
    feedback: Writer
    arguments: Row


class FastGame:
    """`text`, `admissible` and `won` describe the present. After a `GameError` the game cannot go on."""

    def __init__(self, domain: str, grammar: str, problem: str) -> None:
        self._rulebook = rulebook = Rulebook(domain, grammar)
        compiled = rulebook.compiled
        start = read_problem(problem, compiled.domain)
        self._goal = [Search(case, changing=compiled.changing) for case in start.goal]
        self._watched = rulebook.relations | relations(start.goal)
        self._facts = Facts(start.facts | _implied_facts(start, compiled.domain))
        # The alfworld package numbers only what some fact mentions, and fails if it has to name anything else.
        self.names = {id_: id_ for id_ in start.types} | name_things(start.mentioned)
        self._narrator = Narrator(self._facts, self.names, start.types, rulebook.rules)
        self.text = rulebook.intro(self._narrator, ())
        self._survey()

    @property
    def actions(self) -> list[str]:
        """The names of the domain's actions."""
        return [action.schema.name for action, _, _ in self._rulebook.actions]

    def action_of(self, command: str) -> str | None:
        """The action that this command would take now."""
        moves = self._moves.get(command.strip())
        return moves[0].action.schema.name if moves else None

    def step(self, command: str) -> None:
        moves = self._moves.get(command.strip())
        if not moves:
            self.text = "Nothing happens."
            return
        self._facts.work_left = MAX_WORK
        outcome, *others = (move.action.outcome(self._facts, move.arguments) for move in moves)
        changed = set()
        for fact, true in outcome.items():
            (predicate, arity), ids = fact
            for each, holds in ((fact, true), (((f"not_{predicate}", arity), ids), not true)):
                if self._facts.put(each, holds):
                    changed.add(each[0])
        self.text, *other_texts = (move.feedback(self._narrator, move.arguments) for move in moves)
        # The alfworld package would take whichever comes first in Fast Downward's grounded game.
        if any(other != outcome for other in others) or any(text != self.text for text in other_texts):
            raise unsupported(f"a command that stands for several actions with different results: {excerpt(command)}")
        if not changed.isdisjoint(self._watched):
            self._survey()

    def true_facts(self) -> Iterator[tuple[str, ...]]:
        return self._facts.stated()

    def _survey(self) -> None:
        facts, narrator = self._facts, self._narrator
        self._moves: dict[str, list[_Move]] = {}
        for action, command, feedback in self._rulebook.actions:
            for arguments in action.applicable(facts):
                self._moves.setdefault(command(narrator, arguments), []).append(_Move(action, feedback, arguments))
        self.admissible = tuple(sorted(self._moves))
        self.won = any(search(facts) for search in self._goal)


def _implied_facts(problem: Problem, domain: Domain) -> dict[Relation, list[Row]]:
    """Each thing equals itself, and has its type and those above it."""
    members: defaultdict[str, list[Row]] = defaultdict(list)
    for id_, type_ in problem.types.items():
        members[type_].append((id_,))
    facts = defaultdict[Relation, list[Row]](list, {("=", 2): [(id_, id_) for id_ in problem.types]})
    for type_, rows in members.items():
        facts[exactly_of_type("", type_).relation] = rows
        for each in (type_, *domain.ancestors[type_]):
            facts[of_type("", each).relation] += rows
    return facts
