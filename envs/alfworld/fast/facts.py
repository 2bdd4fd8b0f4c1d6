"""What is true in one game, indexed for searches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from .refusals import MAX_WORK, unsupported

Row = tuple[str, ...]
"""Ids: the arguments of a fact, or the values of some variables."""
Relation = tuple[str, int]
"""A predicate and its number of arguments."""
Fact = tuple[Relation, Row]


def row_of(positions: Sequence[int]) -> Callable[[Row], Row]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def key_of(positions: Sequence[int]) -> Callable[[Row], Any]:
    """As `row_of`, but one value stays bare, which is quicker to hash."""
    return itemgetter(*positions) if positions else itemgetter(slice(0))


class Facts:
    """Nothing here is kept in a set, so no order depends on the hash seed."""

    def __init__(self, facts: Mapping[Relation, Iterable[Row]]) -> None:
        self._rows = defaultdict(dict, {relation: dict.fromkeys(rows) for relation, rows in facts.items()})
        self._indexes: defaultdict[Relation, dict[tuple[int, ...], dict[Any, list[Row]]]] = defaultdict(dict)
        self.work_left = MAX_WORK

    def stated(self) -> Iterator[tuple[str, ...]]:
        """Each fact as its predicate and its ids, without those that the objects' declarations imply."""
        for (predicate, _), rows in self._rows.items():
            if predicate != "=" and " " not in predicate:
                yield from ((predicate, *row) for row in rows)

    def put(self, fact: Fact, true: bool) -> bool:
        """Returns whether that changed anything."""
        relation, row = fact
        rows = self._rows[relation]
        if (row in rows) == true:
            return False
        if true:
            rows[row] = None
        else:
            del rows[row]
        self._indexes.pop(relation, None)
        return True

    def index(self, relation: Relation, known: tuple[int, ...]) -> dict[Any, list[Row]]:
        """From the `key_of` the arguments at the `known` positions to the other arguments of each such fact."""
        indexes = self._indexes[relation]
        if known not in indexes:
            index = indexes[known] = {}
            key, others = key_of(known), row_of([at for at in range(relation[1]) if at not in known])
            self.spend(len(self._rows[relation]))
            for row in self._rows[relation]:
                index.setdefault(key(row), []).append(others(row))
        return indexes[known]

    def spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise unsupported(f"a step that tries or writes more than {MAX_WORK:,} values and characters")
