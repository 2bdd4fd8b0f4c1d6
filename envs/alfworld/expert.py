"""A privileged ALFWorld player. It plans afresh from the game's facts and goal, so it can take over in any state.

It tries each way of choosing the objects and receptacles, writes out the commands, and takes the shortest plan.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple


class _Treatment(NamedTuple):
    verb: str
    done: str
    possible: str
    appliances: tuple[str, ...]


_TREATMENTS = (
    _Treatment("clean", "isclean", "cleanable", ("sinkbasintype", "sinktype")),
    _Treatment("heat", "ishot", "heatable", ("microwavetype",)),
    _Treatment("cool", "iscool", "coolable", ("fridgetype",)),
)


@dataclass(frozen=True)
class Goal:
    """One of the six task types: objects in a receptacle, perhaps treated first, or an object held under a lamp."""

    object_type: str
    count: int
    receptacle_type: str | None
    lamp_type: str | None
    treatment: _Treatment | None


def read_goal(problem: str) -> Goal:
    goal = re.sub(r";.*", "", problem).lower().partition("(:goal")[2]
    types = dict(re.findall(r"\(objecttype\s+(\?\w+)\s+(\w+)", goal))
    lamp = re.search(r"\(istoggled\s+(\?\w+)", goal)
    lamp_type = types.pop(lamp[1], None) if lamp else None
    receptacle = re.search(r"\(receptacletype\s+\?\w+\s+(\w+)", goal)
    if len(set(types.values())) != 1 or not (lamp_type or receptacle) or "(issliced" in goal:
        raise ValueError("the expert knows only the goals of ALFWorld's six task types")
    treatment = next((treatment for treatment in _TREATMENTS if f"({treatment.done}" in goal), None)
    return Goal(next(iter(types.values())), len(types), receptacle[1] if receptacle else None, lamp_type, treatment)


class Room:
    """The facts of one moment. `names` gives the name by which commands refer to each id."""

    def __init__(self, facts: Iterable[tuple[str, ...]], names: Mapping[str, str], put_command: str) -> None:
        self.names = names
        self.put_command = put_command
        self._facts = set(facts)
        self._objects: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._subjects: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for predicate, subject, value in sorted(fact for fact in self._facts if len(fact) == 3):
            self._objects[predicate, subject].append(value)
            self._subjects[predicate, value].append(subject)

    def holds(self, *fact: str) -> bool:
        return fact in self._facts

    def objects(self, predicate: str, subject: str) -> list[str]:
        return self._objects[predicate, subject]

    def subjects(self, predicate: str, value: str) -> list[str]:
        return self._subjects[predicate, value]

    def only(self, predicate: str) -> str | None:
        """The agent's location, or what it holds."""
        return min((fact[-1] for fact in self._facts if fact[0] == predicate), default=None)

    def receptacles(self, kinds: Iterable[str]) -> list[str]:
        found = (receptacle for kind in kinds for receptacle in self.subjects("receptacletype", kind))
        return [receptacle for receptacle in found if self.objects("receptacleatlocation", receptacle)]

    def places_of(self, thing: str) -> list[str]:
        return [place for place in self.objects("inreceptacle", thing) if self.objects("receptacleatlocation", place)]

    def kinds_that_take(self, thing: str) -> list[str]:
        return [kind for type_ in self.objects("objecttype", thing) for kind in self.subjects("cancontain", type_)]


class _Plan(NamedTuple):
    """Commands so far, and the state that they lead to."""

    room: Room
    location: str | None
    held: str | None
    opened: frozenset[str] = frozenset()
    commands: tuple[str, ...] = ()

    def do(self, command: str, **things: str) -> "_Plan":
        named = {role: self.room.names[thing] for role, thing in things.items()}
        return _Plan(self.room, self.location, self.held, self.opened, (*self.commands, command.format_map(named)))

    def go(self, receptacle: str) -> "_Plan":
        locations = self.room.objects("receptacleatlocation", receptacle)
        if self.location in locations:
            return self
        commands = (*self.commands, f"go to {self.room.names[receptacle]}")
        return _Plan(self.room, locations[0], self.held, self.opened, commands)

    def reach_into(self, receptacle: str) -> "_Plan":
        plan = self.go(receptacle)
        is_open = self.room.holds("opened", receptacle) or receptacle in self.opened
        if is_open or not self.room.holds("openable", receptacle):
            return plan
        return plan.do("open {r}", r=receptacle)._replace(opened=self.opened | {receptacle})

    def put(self, receptacle: str) -> "_Plan":
        assert self.held
        return self.reach_into(receptacle).do(self.room.put_command, o=self.held, r=receptacle)._replace(held=None)

    def fetch(self, thing: str) -> Iterator["_Plan"]:
        """The shortest way to be holding `thing`, for each place where it lies."""
        if self.held == thing:
            yield self
            return
        free = [self]
        if self.held:
            free = [self.put(place) for place in self.room.receptacles(self.room.kinds_that_take(self.held))]
        for place in self.room.places_of(thing) if free else ():
            there = min((plan.reach_into(place) for plan in free), key=lambda plan: len(plan.commands))
            yield there.do("take {o} from {r}", o=thing, r=place)._replace(held=thing)


def plan_commands(room: Room, goal: Goal) -> tuple[str, ...]:
    """The commands that win from here. There are none if the game can no longer be won."""
    start = _Plan(room, room.only("atlocation"), room.only("holds"))
    things = room.subjects("objecttype", goal.object_type)
    if goal.treatment:
        things = [thing for thing in things if room.holds(goal.treatment.possible, thing)]
    plans = _look(start, goal, things) if goal.lamp_type else _deliver(start, goal, things)
    return min((plan.commands for plan in plans if plan.commands), key=len, default=())


def _movable(room: Room, things: list[str]) -> list[str]:
    return [thing for thing in things if room.holds("pickupable", thing)]


def _look(start: _Plan, goal: Goal, things: list[str]) -> Iterator[_Plan]:
    room = start.room
    lamps = [lamp for lamp in room.subjects("objecttype", str(goal.lamp_type)) if room.holds("toggleable", lamp)]
    for thing, lamp in itertools.product(_movable(room, things), lamps):
        for holding, place in itertools.product(start.fetch(thing), room.places_of(lamp)):
            there = holding.go(place)
            yield there if room.holds("istoggled", lamp) else there.do("use {o}", o=lamp)


def _deliver(start: _Plan, goal: Goal, things: list[str]) -> Iterator[_Plan]:
    room, treatment = start.room, goal.treatment
    treated = [thing for thing in things if not treatment or room.holds(treatment.done, thing)]
    fitting = [thing for thing in _movable(room, things) if goal.receptacle_type in room.kinds_that_take(thing)]

    @cache
    def ready(plan: _Plan, thing: str) -> list[_Plan]:
        """The ways to be holding `thing`, treated. Those for the first thing are the same for every target."""
        plans = list(plan.fetch(thing))
        if not treatment or thing in treated:
            return plans
        command, appliances = treatment.verb + " {o} with {r}", room.receptacles(treatment.appliances)
        return [holding.go(r).do(command, o=thing, r=r) for holding in plans for r in appliances]

    for target in room.receptacles([str(goal.receptacle_type)]):
        placed = [thing for thing in treated if room.holds("inreceptacle", thing, target)]
        others = [thing for thing in fitting if thing not in placed]
        for order in itertools.permutations(others, max(goal.count - len(placed), 0)):
            plans = [start]
            for thing in order:
                plans = [holding.put(target) for plan in plans for holding in ready(plan, thing)]
            yield from plans
