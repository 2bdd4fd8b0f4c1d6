"""Finding the values that satisfy a condition, by joining its atoms one after another."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from .facts import Facts, Relation, Row, key_of, row_of
from .formulas import Atom, Case

_Step = Callable[[Facts, list[Row]], list[Row]]


class Search:
    """A case, compiled for rows that hold the values of `given`. A solution is such a row with more values after it.

    `changing` names the predicates that actions change. `also` names ids that a `picker` will be asked for.
    """

    def __init__(
        self, case: Case, given: Sequence[str] = (), changing: Collection[str] = (), also: Iterable[str] = ()
    ) -> None:
        terms = (*also, *(term for atom in atoms(case) for term in atom.terms))
        self._constants = tuple(dict.fromkeys(term for term in terms if not term.startswith("?") and term not in given))
        self._slots = {term: at for at, term in enumerate((*given, *self._constants))}
        self._steps: list[_Step] = []
        true, false = list(case.true), list(case.false)
        unknown = {term for atom in true for term in atom.terms} - self._slots.keys()
        needs = {part: {term for atom in atoms(part) for term in atom.terms} & unknown for part in false}

        def promise(atom: Atom) -> tuple[bool, ...]:
            """Tests come first. What changes, such as where the agent is, tends to have few facts."""
            new = [term for term in atom.terms if term in unknown]
            is_type, joined = " " in atom.predicate, len(new) < len(atom.terms)
            return not new, len(set(new)) == len(new), not is_type, joined, atom.predicate in changing

        while True:
            for part in [part for part in false if needs[part].isdisjoint(unknown)]:
                false.remove(part)
                self._steps.append(self._test(part, False) if isinstance(part, Atom) else self._none(part, changing))
            if not true:
                break
            atom = max(true, key=promise)
            true.remove(atom)
            self._steps.append(self._test(atom, True) if unknown.isdisjoint(atom.terms) else self._join(atom))
            unknown -= set(atom.terms)

    def __call__(self, facts: Facts, given: Row = ()) -> list[Row]:
        rows = [given + self._constants]
        for step in self._steps:
            if not (rows := step(facts, rows)):
                break
        return rows

    def picker(self, terms: Iterable[str]) -> Callable[[Row], Row]:
        """From a solution to the values of these terms."""
        return row_of([self._slots[term] for term in terms])

    def _test(self, atom: Atom, wanted: bool) -> _Step:
        relation, known = atom.relation, tuple(range(len(atom.terms)))
        key = key_of([self._slots[term] for term in atom.terms])

        def test(facts: Facts, rows: list[Row]) -> list[Row]:
            index = facts.index(relation, known)
            return [row for row in rows if (key(row) in index) is wanted]

        return test

    def _none(self, case: Case, changing: Collection[str]) -> _Step:
        examples = Search(case, tuple(self._slots), changing)

        def none(facts: Facts, rows: list[Row]) -> list[Row]:
            facts.spend(len(rows))
            return [row for row in rows if not examples(facts, row)]

        return none

    def _join(self, atom: Atom) -> _Step:
        """No new variable occurs twice in `atom`: one that does is first bound by its type."""
        relation, known = atom.relation, tuple(at for at, term in enumerate(atom.terms) if term in self._slots)
        key = key_of([self._slots[atom.terms[at]] for at in known])
        for term in atom.terms:
            self._slots.setdefault(term, len(self._slots))
        width = len(self._slots)

        def join(facts: Facts, rows: list[Row]) -> list[Row]:
            matches = facts.index(relation, known).get
            longer = []
            for row in rows:
                if found := matches(key(row)):
                    facts.spend(len(found) * width)
                    for values in found:
                        longer.append(row + values)
            return longer

        return join


def atoms(part: Atom | Case) -> Iterator[Atom]:
    if isinstance(part, Atom):
        yield part
    else:
        yield from part.true
        for inner in part.false:
            yield from atoms(inner)


def relations(cases: Iterable[Case]) -> set[Relation]:
    return {atom.relation for case in cases for atom in atoms(case)}
