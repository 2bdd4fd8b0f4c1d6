"""Moving and adding the objects of a PDDL problem."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..expert import Goal, read_goal
from .chance import Chance
from .dialect import word_lists

_FACT = re.compile(r"\(([^()]*+)\)")
_PLACING = ("inreceptacle", "objectatlocation", "inreceptacleobject")
_STATES = ("isclean", "ishot", "iscool")
_LOOK_ALIKES = 4


def kind_of(type_: str) -> str:
    return type_.removesuffix("type")


class Layout:
    """A problem, open for changes. Every choice is made from a sorted list, so the file's order has no say."""

    def __init__(self, problem: str) -> None:
        self._head, _, rest = re.sub(r";.*", "", problem).lower().partition("(:init")
        init, _, self._goal = rest.partition("(:goal")
        self.facts = defaultdict[str, list[list[str]]](list)
        for predicate, *ids in map(str.split, _FACT.findall(re.sub(r"\(=\s*\([^()]*\)[^()]*\)", "", init))):
            self.facts[predicate].append(ids)
        self.goal: Goal = read_goal(problem)
        self.type_of = {thing: type_ for thing, type_ in self.facts["objecttype"] + self.facts["receptacletype"]}  # noqa: C416
        self._location = {place: location for place, location in sorted(self.facts["receptacleatlocation"])}  # noqa: C416
        alike = Counter(self.type_of[place] for place in self._location)
        self._weight = {place: alike[self.type_of[place]] ** -2 for place in self._location}
        """One of twenty cabinets is seldom drawn, so that a search of the room fits into an episode."""
        self.takes = {(place, thing) for place, thing in self.facts["cancontain"]}
        movable = self.having("pickupable")
        self.lies: dict[str, list[str]] = {}
        """The receptacles of each object that can be taken."""
        for thing, place in sorted(self.facts["inreceptacle"]):
            if thing in movable and place in self._location:
                self.lies.setdefault(thing, []).append(place)
        self._moved: set[str] = set()
        self._declared = ""

    def having(self, predicate: str) -> set[str]:
        return {ids[0] for ids in self.facts[predicate]}

    @property
    def receptacles(self) -> list[str]:
        return list(self._location)

    def of_type(self, type_: str) -> list[str]:
        return [thing for thing in self.lies if self.type_of[thing] == type_]

    def usual_places(self, type_: str) -> list[str]:
        return [place for place in self._location if (self.type_of[place], type_) in self.takes]

    def move(self, thing: str, places: Sequence[str], chance: Chance) -> None:
        """To one of these, but a wanted object not to where the goal wants it. With none left, it stays."""
        if self.type_of[thing] == self.goal.object_type:
            places = [place for place in places if self.type_of[place] != self.goal.receptacle_type]
        if places:
            self.lies[thing] = [chance.weighted(places, [self._weight[place] for place in places])]
            self._moved.add(thing)

    def add_like(self, thing: str, type_: str) -> str:
        """A new object beside this one, with its properties."""
        new = f"{kind_of(type_)}_bar_new_bar_{len(self.type_of)}"
        self._declared += f" {new} - {self._declaration(thing)}"
        if not re.search(rf"\b{type_}\b", self._head + self._declared):
            self._declared += f" {type_} - {self._declaration(self.type_of[thing])}"
        if not self.usual_places(type_):  # Or it could not be put down again.
            takes = sorted({(self.type_of[place], type_) for place in self.usual_places(self.type_of[thing])})
            self.takes.update(takes)
            self.facts["cancontain"] += [[*pair] for pair in takes]
        for predicate in ("pickupable", "cleanable", "heatable", "coolable"):
            self.facts[predicate] += [[new]] * ([thing] in self.facts[predicate])
        self.facts["objecttype"].append([new, type_])
        self.type_of[new], self.lies[new] = type_, self.lies[thing][:1]
        self._moved.add(new)
        return new

    def _declaration(self, name: str) -> str:
        return self._head[self._head.index(" - ", self._head.index(name)) + 3 :].split(None, 1)[0].rstrip(")")

    def aim_at(self, object_type: str, receptacle_type: str | None) -> None:
        """The goal keeps its form. No object is clean, hot or cool yet."""
        other = {self.goal.object_type: object_type, self.goal.receptacle_type: receptacle_type}
        self._goal = re.sub(r"\w+type(?=\s*\))", lambda found: other.get(found[0]) or found[0], self._goal)
        self.goal = read_goal("(:goal" + self._goal)
        for state in _STATES:
            self.facts[state] = []

    def problem(self) -> str:
        facts, moved = dict(self.facts), sorted(self._moved)
        for predicate in _PLACING:
            facts[predicate] = [ids for ids in self.facts[predicate] if self._moved.isdisjoint(ids)]
        facts["inreceptacle"] += [[thing, self.lies[thing][0]] for thing in moved]
        if self.facts["objectatlocation"]:
            facts["objectatlocation"] += [[thing, self._location[self.lies[thing][0]]] for thing in moved]
        init = "".join(f"({predicate} {' '.join(ids)})" for predicate, rows in facts.items() for ids in rows)
        return (
            f"{self._head.replace('(:objects', '(:objects' + self._declared + ' ')}(:init {init})\n(:goal{self._goal}"
        )


def move_objects(layout: Layout, chance: Chance) -> None:
    """Each to any receptacle where none of its type lay, whether or not it could be put there."""
    before = {(layout.type_of[thing], place) for thing, places in layout.lies.items() for place in places}
    for thing in layout.lies:
        layout.move(thing, [p for p in layout.receptacles if (layout.type_of[thing], p) not in before], chance)


def add_clutter(layout: Layout, chance: Chance) -> None:
    """Half as many objects again, of other types than the wanted one, and some like it that lie beside it."""
    wanted = layout.goal.object_type
    others = [thing for thing in layout.lies if layout.type_of[thing] != wanted]
    for _ in range(len(others) // 2):
        thing = chance.one_of(others)
        layout.move(layout.add_like(thing, layout.type_of[thing]), layout.usual_places(layout.type_of[thing]), chance)
    groups = (group.split() for group in word_lists()["alike"])
    alike = [kind for group in groups if kind_of(wanted) in group for kind in group if kind != kind_of(wanted)]
    for _ in range(_LOOK_ALIKES if alike and layout.of_type(wanted) else 0):
        layout.add_like(chance.one_of(layout.of_type(wanted)), f"{chance.one_of(alike)}type")
