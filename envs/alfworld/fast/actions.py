"""When an action applies, and what it changes."""

from collections.abc import Callable, Collection

from .facts import Fact, Facts, Row
from .formulas import Case, Effect
from .pddl import Schema
from .refusals import excerpt, unsupported
from .search import Search


class Action:
    def __init__(self, schema: Schema, changing: Collection[str]) -> None:
        self.schema = schema
        ids = [term for effect in schema.effects for term in effect.atom.terms]
        self._ways = []
        for case in schema.precondition:
            search = Search(case, changing=changing, also=ids)
            self._ways.append((search, search.picker(schema.variables), _change_test(schema, case, search)))
        self._effects = []
        # Deletions come first, so a fact that is both deleted and added ends up true.
        for effect in sorted(schema.effects, key=lambda effect: effect.adds):
            search = Search(effect.case, schema.variables, changing, also=effect.atom.terms)
            self._effects.append((search, effect.atom.relation, search.picker(effect.atom.terms), effect.adds))

    def applicable(self, facts: Facts) -> list[Row]:
        """The arguments with which it applies now. Some may come twice."""
        found: list[Row] = []
        for search, arguments, changes in self._ways:
            if rows := search(facts):
                found += map(arguments, filter(changes, rows) if changes else rows)
        return found

    def outcome(self, facts: Facts, arguments: Row) -> dict[Fact, bool]:
        """The facts that it would make true or false."""
        return {
            (relation, ids(row)): adds
            for search, relation, ids, adds in self._effects
            for row in search(facts, arguments)
        }


def is_certain(effect: Effect, case: Case) -> bool:
    """Whether Fast Downward is sure to keep this effect.

    It drops one whose condition, or whose deleted fact, can never become true. Only grounding the game would tell.
    """
    return not effect.conditional and (effect.adds or effect.atom in case.true)


def _change_test(schema: Schema, case: Case, search: Search) -> Callable[[Row], bool] | None:
    """Fast Downward drops an action whose precondition shows that it changes nothing, like going to where one is.

    Returns the test of a solution, or `None` if every solution passes.
    """
    certain = [effect for effect in schema.effects if is_certain(effect, case) and effect.case == Case()]
    required = {atom.relation for atom in case.true}
    added = {effect.atom.relation for effect in schema.effects if effect.adds}
    if any(effect.atom.relation not in (required if effect.adds else added) for effect in certain):
        return None
    if len(certain) < len(schema.effects):
        raise unsupported(
            f"the action {excerpt(schema.name)}, which has no sure effect: outside `when` and `forall` it should add "
            "a fact that it does not require, or delete one that it does"
        )

    # An addition changes nothing if the fact is required, and a deletion if the fact is also added.
    adds = [effect.atom for effect in certain if effect.adds]
    pickers = []
    for atom, is_addition, _, _ in certain:
        rivals = [other for other in (case.true if is_addition else adds) if other.relation == atom.relation]
        pickers.append((search.picker(atom.terms), [search.picker(rival.terms) for rival in rivals]))

    def changes(row: Row) -> bool:
        for ids, rivals in pickers:  # noqa: SIM110 (a generator would double the time)
            if ids(row) not in [rival(row) for rival in rivals]:
                return True
        return False

    return changes
