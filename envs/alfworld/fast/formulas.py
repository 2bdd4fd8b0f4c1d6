"""PDDL conditions and effects, read into flat forms."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .brackets import Form, typed_names, words
from .facts import Relation
from .refusals import MAX_CASES, MAX_PARTS, excerpt, malformed, unsupported

_NUMERIC = ("=", "<", "<=", ">", ">=", "assign", "increase", "decrease", "scale-up", "scale-down")


class Atom(NamedTuple):
    predicate: str
    terms: tuple[str, ...]
    """Variables, which start with `?`, and ids."""

    @property
    def relation(self) -> Relation:
        return self.predicate, len(self.terms)


class Case(NamedTuple):
    """One way for a condition to hold: some values of its variables make all of `true` hold and none of `false`."""

    true: tuple[Atom, ...] = ()
    false: tuple["Atom | Case", ...] = ()


class Effect(NamedTuple):
    atom: Atom
    adds: bool
    case: Case
    """The atom changes for each solution of this."""
    conditional: bool


def of_type(term: str, type_: str) -> Atom:
    """Types are facts too. No PDDL name holds a space, so theirs clash with none."""
    return Atom(f"type {type_}", (term,))


def _require_few(count: int) -> None:
    if count > MAX_CASES:
        raise unsupported(f"a condition with more than {MAX_CASES} alternatives or parts")


class FormulaReader:
    """A `scope` maps the variables as written to names that no other quantifier shares."""

    def __init__(self, arities: Mapping[str, int], types: Mapping[str, object]) -> None:
        self._arities = arities
        self._types = types
        self._serial = itertools.count()
        self._parts = 0

    def both(self, first: list[Case], second: list[Case]) -> list[Case]:
        _require_few(len(first) * len(second))
        cases = [Case(a.true + b.true, a.false + b.false) for a in first for b in second]
        self._count(cases)
        return cases

    def declare(self, variables: Form, scope: Mapping[str, str]) -> tuple[dict[str, str], list[Case]]:
        """The scope with these variables added, and the condition that they have their types."""
        types = typed_names(variables)
        _require_few(len(types))
        if not all(name.startswith("?") for name in types):
            raise malformed(f"each variable in {excerpt(variables)} should start with '?'")
        inner = {**scope, **{name: f"{name} {next(self._serial)}" for name in types}}
        # An undeclared type has no members. ALFWorld relies on that: it writes `?l - location, ?r - receptacle`.
        return inner, [Case(tuple(of_type(inner[name], type_) for name, type_ in types.items()))]

    def condition(self, form: Form, scope: Mapping[str, str], holds: bool = True) -> list[Case]:
        """The ways in which `form` holds, or else those in which it fails."""
        match form:
            case ["not", part]:
                return self.condition(part, scope, not holds)
            case ["imply", premise, conclusion]:
                return self.condition(["or", ["not", premise], conclusion], scope, holds)
            case ["and" | "or" as word, *parts]:
                needs_all = (word == "and") == holds
                cases = [Case()] if needs_all else []
                for part in parts:
                    more = self.condition(part, scope, holds)
                    cases = self.both(cases, more) if needs_all else cases + more
                    _require_few(len(cases))
                return cases
            case ["exists" | "forall" as word, variables, part]:
                inner, typed = self.declare(variables, scope)
                examples = self.both(typed, self.condition(part, inner, word == "exists"))
                if (word == "exists") == holds:
                    return examples
                _require_few(sum(map(_size, examples)))
                return [Case(false=tuple(examples))]
            case [str(name), str(term)] if name in self._types and name not in self._arities:
                atom = of_type(_term(term, scope), name)
            case _:
                atom = self._atom(form, scope)
        return [Case(true=(atom,)) if holds else Case(false=(atom,))]

    def effects(self, form: Form, scope: Mapping[str, str], cases: list[Case], conditional: bool) -> Iterator[Effect]:
        match form:
            case ["and", *parts]:
                for part in parts:
                    yield from self.effects(part, scope, cases, conditional)
            case ["forall", variables, part]:
                inner, typed = self.declare(variables, scope)
                yield from self.effects(part, inner, self.both(cases, typed), conditional)
            case ["when", condition, part]:
                yield from self.effects(part, scope, self.both(cases, self.condition(condition, scope)), True)
            case ["increase", ["total-cost"], _]:
                pass  # Only a planner minds costs.
            case ["not", part]:
                self._count(cases)
                yield from (Effect(self._atom(part, scope), False, case, conditional) for case in cases)
            case _:
                self._count(cases)
                yield from (Effect(self._atom(form, scope), True, case, conditional) for case in cases)

    def _count(self, cases: list[Case]) -> None:
        for size in map(_size, cases):
            _require_few(size)
            self._parts += size
        if self._parts > MAX_PARTS:
            raise unsupported(f"PDDL whose conditions and effects multiply out to more than {MAX_PARTS:,} parts")

    def _atom(self, form: Form, scope: Mapping[str, str]) -> Atom:
        match form:
            case [str(name), *terms] if name in _NUMERIC and any(isinstance(term, list) for term in terms):
                raise unsupported(f"the numeric PDDL construct {excerpt(form)}")
            case [str(name), *terms] if self._arities.get(name) == len(terms):
                return Atom(name, tuple(_term(term, scope) for term in words(terms)))
        raise malformed(f"{excerpt(form)} matches no declared predicate")


def _size(part: Atom | Case) -> int:
    return 1 if isinstance(part, Atom) else 1 + len(part.true) + sum(map(_size, part.false))


def _term(term: str, scope: Mapping[str, str]) -> str:
    if term.startswith("?") and term not in scope:
        raise malformed(f"the variable {excerpt(term)} is not declared")
    return scope.get(term, term)
