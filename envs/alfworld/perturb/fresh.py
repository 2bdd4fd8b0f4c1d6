"""A new game in the room of a train game. The same number must give the same game in every release."""

import hashlib
import re
from collections.abc import Sequence

from ...core import Task
from ...errors import InputError, WorldError
from .chance import Chance
from .changes import type_of, worded
from .rooms import Layout

FRESH = "alfworld_fresh"
FIRST_FOR_TRAINING = 1_000_000
"""Evaluation's numbers are below it."""
SENTENCES = {
    "pick": ("put a {o} in {r}.", "put some {o} on {r}."),
    "look": ("look at {o} under the {r}.", "examine the {o} with the {r}."),
    "clean": ("put a clean {o} in {r}.", "clean some {o} and put it in {r}."),
    "heat": ("put a hot {o} in {r}.", "heat some {o} and put it in {r}."),
    "cool": ("put a cool {o} in {r}.", "cool some {o} and put it in {r}."),
    "two": ("put two {o} in {r}.", "find two {o} and put them in {r}."),
}
"""ALFWorld's own."""
_TYPES = tuple(SENTENCES)


def number_in(task_id: str) -> int | None:
    found = re.fullmatch(r"fresh-(\d{1,12})", task_id)
    return int(found[1]) if found else None


def type_of_number(number: int) -> str:
    return _TYPES[number % len(_TYPES)]


def fresh_sha256(task_id: str, of_room: str) -> str:
    return hashlib.sha256(f"{task_id}/{of_room}".encode()).hexdigest()


class Rooms:
    def __init__(self, train: Sequence[Task]) -> None:
        self._games = {name: sorted((t for t in train if t.type == name), key=lambda t: t.id) for name in _TYPES}

    def task(self, number: int) -> Task:
        """Its path is that of the game whose room it takes."""
        name, task_id = type_of_number(number), f"fresh-{number}"
        if not self._games[name]:
            raise InputError(f"{FRESH} needs a train game of the type {name}. Fetch the games with: agent-eval data")
        room = Chance(f"room/{number}").one_of(self._games[name])
        return Task(task_id, FRESH, name, room.path, fresh_sha256(task_id, str(room.sha256)))


def fresh_game(task_id: str, grammar: str, problem: str) -> tuple[str, str]:
    """Another goal of the same type, and each object in a place that could hold it."""
    layout, chance = Layout(problem), Chance(task_id)
    if not (goals := _goals(layout)):
        raise WorldError(f"The room of {task_id} has no object for a goal of its type. Restore the train games.")
    layout.aim_at(*chance.one_of(goals))
    goal = layout.goal
    if len(wanted := layout.of_type(goal.object_type)) < goal.count:
        layout.add_like(wanted[0], goal.object_type)
    for thing in layout.lies:
        layout.move(thing, layout.usual_places(layout.type_of[thing]), chance)
    sentence = worded(chance.one_of(SENTENCES[type_of(goal)]), goal)
    return re.sub(r'(?<=Your task is to: )[^"]*', sentence, grammar), layout.problem()


def _goals(layout: Layout) -> list[tuple[str, str | None]]:
    """Each as an object's type and a receptacle's, such that the object has somewhere else to start from."""
    treatment = layout.goal.treatment
    able = layout.having(treatment.possible if treatment else "pickupable")
    types = sorted({layout.type_of[thing] for thing in layout.lies if thing in able})
    if layout.goal.lamp_type:
        return [(type_, None) for type_ in types]
    homes = {type_: sorted({layout.type_of[place] for place in layout.usual_places(type_)}) for type_ in types}
    return [(type_, home) for type_ in types for home in homes[type_] if len(homes[type_]) > 1]
