"""The explorer's choice of a command. It depends only on the goal sentence and on its memory."""

import re
from collections import Counter
from typing import NamedTuple

from ...core import Advice, Observation
from .memory import Memory, kind_of
from .priors import chance_closed, chance_in_kind

_SENTENCE = re.compile(
    r"Your task is to: (?:put|find|look at|examine|(?P<verb>clean|heat|cool)) (?:(?P<number>a|some|two|the) )?"
    r"(?:(?P<state>clean|hot|cool) )?(?P<thing>[a-z]+) (?:and put (?:it|them) )?(?P<link>in|on|under|with) "
    r"(?:the )?(?P<place>[a-z]+)\.?\s*$"
)
_APPLIANCES = {"clean": "sinkbasin", "heat": "microwave", "cool": "fridge"}


class _Errand(NamedTuple):
    thing: str
    place: str
    """A kind of receptacle, or of lamp."""
    under_lamp: bool
    two: bool
    treatment: str | None


def _read_errand(intro: str) -> _Errand | None:
    if not (said := _SENTENCE.search(intro)):
        return None
    treatment = said["verb"] or {"hot": "heat"}.get(said["state"], said["state"])
    return _Errand(said["thing"], said["place"], said["link"] in ("under", "with"), said["number"] == "two", treatment)


class Explorer:
    def __init__(self, doubt: float = 0.0) -> None:
        """`doubt` is added to the chance of each kind of place, where objects may lie in unusual ones."""
        self._doubt = doubt
        self._memory = Memory()
        self._errand: _Errand | None = None

    def advise(self, played: str | None, observation: Observation) -> Advice:
        self._errand = errand = self._errand or _read_errand(observation.text or "")
        self._memory.learn(played, observation.text or "", observation.admissible)
        if errand is None:
            return Advice(None, "I do not understand this task.")
        advice = _Planner(errand, self._memory, self._doubt).next_move()
        return advice or Advice(None, "I see no way to finish the task.")


class _Planner(NamedTuple):
    errand: _Errand
    memory: Memory
    doubt: float

    def next_move(self) -> Advice | None:
        errand, held = self.errand, self.memory.held
        if held is None:
            return self._fetch()
        if held not in self._wanted([held]):
            return self._put_away(held)
        if errand.under_lamp:
            return self._light(held)
        if errand.treatment and (errand.treatment, held) not in self.memory.treated:
            return self._treat(held, errand.treatment)
        target = self._target() or self._nearest(self._of_kind(errand.place))
        return self._put(held, target, f"The {held} belongs at the {target}") if target else None

    def _wanted(self, things: list[str]) -> list[str]:
        return [thing for thing in things if self.errand.thing in (kind_of(thing), f"{kind_of(thing)}s")]

    def _of_kind(self, kind: str) -> list[str]:
        return [place for place in self.memory.receptacles if kind_of(place) == kind]

    def _rounds_to_reach_into(self, place: str) -> float:
        return (place not in self.memory.here) + self.memory.closed.get(place, chance_closed(kind_of(place)))

    def _nearest(self, places: list[str]) -> str | None:
        return min(places, key=self._rounds_to_reach_into, default=None)

    def _target(self) -> str | None:
        """Two objects must end in one receptacle, so one that has the first is where the second goes."""
        places = self.memory.places
        holding = {places[thing] for thing in self._wanted(list(places))} if self.errand.two else ()
        return next((place for place in self._of_kind(self.errand.place) if place in holding), None)

    def _reach_into(self, place: str, why: str) -> Advice | None:
        if place not in self.memory.here:
            return Advice(f"go to {place}", f"{why}, so I go there.")
        return Advice(f"open {place}", f"{why}, and it is closed.") if self.memory.closed[place] else None

    def _if_admissible(self, command: str | None, why: str) -> Advice | None:
        return Advice(command, why) if command in self.memory.admissible else None

    def _put(self, thing: str, place: str, why: str) -> Advice | None:
        command = self.memory.put_command(place)
        return self._reach_into(place, why) or self._if_admissible(command, f"{why}, and I am there.")

    def _fetch(self) -> Advice | None:
        memory, target = self.memory, self._target()
        known = [thing for thing in self._wanted(list(memory.places)) if memory.places[thing] != target]
        if not known:
            return self._search(self.errand.thing)

        def rounds(thing: str) -> float:
            treated = (self.errand.treatment, thing) in memory.treated
            return self._rounds_to_reach_into(memory.places[thing]) - 2 * treated

        thing = min(known, key=rounds)
        place = memory.places[thing]
        why = f"I saw the {thing} at the {place}"
        take = f"take {thing} from {place}"
        return self._reach_into(place, why) or self._if_admissible(take, f"The task needs the {thing}, and it is here.")

    def _search(self, kind: str) -> Advice | None:
        """The receptacle with the best chance for each round that it takes to look into it."""
        memory = self.memory
        alike = Counter(map(kind_of, memory.receptacles))

        def promise(place: str) -> float:
            count = alike[kind_of(place)]
            chance = (chance_in_kind(kind, kind_of(place)) + self.doubt / count) / count
            return chance / self._rounds_to_reach_into(place)

        left = [place for place in memory.receptacles if place not in memory.searched]
        if not (left := [place for place in left if self._rounds_to_reach_into(place)]):
            return None
        place = max(left, key=promise)
        need = f"another {kind}" if self._target() else f"some {kind}"
        return self._reach_into(place, f"I need {need} and have not searched the {place}")

    def _light(self, held: str) -> Advice | None:
        lamps = [thing for thing in self.memory.places if kind_of(thing) == self.errand.place]
        for lamp in lamps:
            if advice := self._if_admissible(f"use {lamp}", f"I hold the {held}, and the {lamp} is here."):
                return advice
        if not lamps:
            return self._search(self.errand.place)
        place = self.memory.places[lamps[0]]
        return self._reach_into(place, f"I saw the {lamps[0]} at the {place}")

    def _treat(self, held: str, verb: str) -> Advice | None:
        if not (appliance := self._nearest(self._of_kind(_APPLIANCES[verb]))):
            return None
        why = f"I have to {verb} the {held} with the {appliance}"
        return self._if_admissible(f"{verb} {held} with {appliance}", f"{why}.") or self._reach_into(appliance, why)

    def _put_away(self, held: str) -> Advice | None:
        """After another player has taken something else."""

        def promise(place: str) -> tuple[bool, float]:
            return bool(self.memory.put_command(place)), chance_in_kind(kind_of(held), kind_of(place))

        place = max((p for p in self.memory.receptacles if p not in self.memory.refusing), key=promise, default=None)
        why = f"I do not need the {held} and can try to leave it at the {place}"
        return self._put(held, place, why) if place else None
