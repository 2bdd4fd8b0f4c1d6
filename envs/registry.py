"""The names that `--env` takes."""

from typing import NamedTuple

from .alfworld.world import Alfworld
from .core import World
from .doom.world import DeadlyCorridor
from .errors import InputError, did_you_mean
from .settings import WorldSettings


class Entry(NamedTuple):
    world: type[World]
    description: str


ENVS = {
    "deadly_corridor": Entry(DeadlyCorridor, "ViZDoom: fight down a corridor to the vest, from frames"),
    "alfworld": Entry(Alfworld, "ALFWorld: the seen, unseen and hard splits, 395 text games"),
    "alfworld_seen": Entry(Alfworld, "140 games in rooms that also occur in train"),
    "alfworld_unseen": Entry(Alfworld, "134 games in new rooms"),
    "alfworld_hard": Entry(Alfworld, "121 train games from TCOD's hard list"),
    "alfworld_train": Entry(Alfworld, "3553 games"),
    "alfworld_demo": Entry(Alfworld, "Six small games that come with agent-eval; not a benchmark"),
}


def make_world(settings: WorldSettings) -> World:
    name = settings.env.strip().lower().replace("-", "_")
    if name not in ENVS:
        raise InputError(f"Unknown environment {settings.env!r}.{did_you_mean(name, ENVS)} Known: {', '.join(ENVS)}.")
    return ENVS[name].world(settings.model_copy(update={"env": name}))
