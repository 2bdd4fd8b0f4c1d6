"""The hidden state of a Deadly Corridor game, as the expert sees it.

Points and vectors are complex numbers, x + yj, in map units. The corridor runs along +x, and +y is to its left.
"""

import math
from dataclasses import dataclass
from enum import Enum

from vizdoom import DoomGame, GameVariable


class Species(Enum):
    """The scenario's monsters, by Doom class name. A corpse is listed under another name."""

    ZOMBIEMAN = "Zombieman"
    SHOTGUN_GUY = "ShotgunGuy"
    CHAINGUN_GUY = "ChaingunGuy"


@dataclass(frozen=True)
class Monster:
    """A living monster."""

    species: Species
    position: complex


@dataclass(frozen=True)
class Scene:
    """The player and the living monsters just before tic `tic` runs, counting from 0."""

    tic: int
    position: complex
    velocity_per_tic: complex
    heading_rad: float
    weapon_slot: int
    weapon_ready: bool
    ammo: int
    monsters: tuple[Monster, ...]


def prepare(game: DoomGame) -> None:
    """Enable what `read_scene` needs. Call it before `game.init()`."""
    game.set_objects_info_enabled(True)


def read_scene(game: DoomGame) -> Scene:
    """Read the scene without changing the game. Raise ValueError if the episode is over or `prepare` was skipped."""
    state = game.get_state()
    if state is None:
        raise ValueError("there is no scene to read: the episode has ended")
    if not state.objects:
        raise ValueError("the game lists no objects: call prepare(game) before game.init()")
    read = game.get_game_variable
    names = {species.value for species in Species}
    return Scene(
        tic=game.get_episode_time() - game.get_episode_start_time(),
        position=complex(read(GameVariable.POSITION_X), read(GameVariable.POSITION_Y)),
        velocity_per_tic=complex(read(GameVariable.VELOCITY_X), read(GameVariable.VELOCITY_Y)),
        heading_rad=math.radians(read(GameVariable.ANGLE)),
        weapon_slot=int(read(GameVariable.SELECTED_WEAPON)),
        weapon_ready=bool(read(GameVariable.ATTACK_READY)),
        ammo=int(read(GameVariable.SELECTED_WEAPON_AMMO)),
        monsters=tuple(
            Monster(Species(thing.name), complex(thing.position_x, thing.position_y))
            for thing in state.objects
            if thing.name in names
        ),
    )
