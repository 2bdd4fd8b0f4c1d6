"""What a player can know of a game from its text, its admissible commands and the commands that were played."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_THING = re.compile(r"[a-z]+ \d+")
_TREATING = ("clean", "heat", "cool")


def kind_of(thing: str) -> str:
    return thing.rpartition(" ")[0]


@dataclass
class Memory:
    admissible: Sequence[str] = ()
    receptacles: list[str] = field(default_factory=list)
    here: list[str] = field(default_factory=list)
    """The receptacles within reach. Several may share a place."""
    closed: dict[str, bool] = field(default_factory=dict)
    """For those that have been within reach."""
    searched: set[str] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict)
    """Where each object was last seen."""
    held: str | None = None
    refusing: set[str] = field(default_factory=set)
    """The receptacles that would not take the held object."""
    treated: set[tuple[str, str]] = field(default_factory=set)
    """Each as a verb and an object."""

    def learn(self, played: str | None, text: str, admissible: Sequence[str]) -> None:
        command = (played or "").strip()
        verb, things = command.partition(" ")[0], _THING.findall(command) if command in self.admissible else []
        self.admissible = admissible
        away = self._objects_of("go to ")
        self.receptacles += [place for place in away if place not in self.receptacles]
        self.here = [place for place in self.receptacles if place not in away]
        shut = self._objects_of("open ")
        self.closed |= {place: place in shut for place in self.here}
        if things:
            self._learn_effect(verb, things, text)
        if self.held:
            self.refusing |= {place for place in self.here if not self.closed[place] and not self.put_command(place)}
        else:  # With free hands, the commands name all that can be taken here.
            self.searched |= {place for place in self.here if not self.closed[place]}
            offers = (offer.partition(" from ") for offer in self._objects_of("take "))
            self.places |= {thing: place for thing, _, place in offers}
        for lamp in self._objects_of("use ") if self.here else ():
            self.places.setdefault(lamp, self.here[0])

    def put_command(self, place: str) -> str | None:
        """For the held object, in either wording."""
        forms = (f"move {self.held} to {place}", f"put {self.held} in/on {place}")
        return next((command for command in forms if command in self.admissible), None)

    def _learn_effect(self, verb: str, things: list[str], text: str) -> None:
        first = things[0]
        if verb == "take":
            self.held, self.refusing = first, set()
            self.places.pop(first, None)
        elif verb in ("move", "put"):
            self.held, self.places[first] = None, things[-1]
        elif verb in _TREATING:
            self.treated -= {("heat", first), ("cool", first)} if verb != "clean" else set()
            self.treated.add((verb, first))
        elif verb in ("go", "open", "examine") and first in self.here and not self.closed[first]:
            self.searched.add(first)
            seen = (thing for thing in _THING.findall(text) if thing not in self.receptacles and thing != self.held)
            self.places |= {thing: first for thing in seen if kind_of(thing) != "loc"}

    def _objects_of(self, verb: str) -> list[str]:
        return [command.removeprefix(verb) for command in self.admissible if command.startswith(verb)]
