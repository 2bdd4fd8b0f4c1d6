"""Predicts the player's movement, the weapon's timing and lines of fire in Deadly Corridor.

Action ids are `18*turn + 6*move + 2*strafe + attack`. Points and vectors are complex numbers in map units.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from .scene import Scene

Floats = NDArray[np.float64]
Vectors = NDArray[np.complex128]
Ints = NDArray[np.intp]

ACTION_COUNT = 54
TURN_STRIDE = 18
MOVE_FORWARD = 6
ATTACK = 1

# An episode opens with the player frozen and the pistol still being raised.
FIRST_MOVE_TIC = 7
FIRST_TRIGGER_TIC = 15

# Each tic adds the thrust to the velocity, moves the player, and then multiplies the velocity by the friction.
FRICTION = 29 / 32
FORWARD_THRUST = 25 / 32
STRAFE_THRUST = 24 / 32
# Turning runs at half rate until a turn key has been down this long. Swapping left for right keeps the count.
SLOW_TURN_TICS = 5
TURN_RAD_PER_TIC = math.tau * 640 / 65536

# The range of the player's centre. Invisible fences keep it out of the bays where the monsters stand. The far wall
# needs no limit, because the vest ends the episode first.
MIN_X = -16.0
MAX_Y = 16.0
# The corridor narrows to a neck before the second and third bays. These are the necks' far ends.
MOUTHS_X = (448.0, 864.0)
MOUTH_HALF_WIDTH = 32.0
MONSTER_RADIUS = 20.0


@dataclass(frozen=True)
class Poses:
    """Alternative states of the player just before tic `tic`, one per array element. `facing` is a unit vector."""

    tic: int
    position: Vectors
    velocity_per_tic: Vectors
    facing: Vectors
    turn_held_tics: Ints

    @staticmethod
    def observed(scene: Scene, recent: Sequence[int]) -> "Poses":
        """The single pose of a scene that followed the `recent` actions."""
        held_tics = 0
        for action in recent:
            held_tics = min(held_tics + 1, SLOW_TURN_TICS) if action >= TURN_STRIDE else 0
        return Poses(
            scene.tic,
            np.array([scene.position], np.complex128),
            np.array([scene.velocity_per_tic], np.complex128),
            np.array([cmath.rect(1, scene.heading_rad)]),
            np.array([held_tics]),
        )

    def repeat(self, count: int) -> "Poses":
        """Each pose `count` times in a row."""
        return Poses(
            self.tic,
            self.position.repeat(count),
            self.velocity_per_tic.repeat(count),
            self.facing.repeat(count),
            self.turn_held_tics.repeat(count),
        )

    def after(self, actions: Ints, tics: int) -> "Poses":
        """The poses after each has held its action for `tics`. Knockback from hits is not predicted."""
        shift, boost, rotation, held_tics = _action_effects(tics, max(FIRST_MOVE_TIC - self.tic, 0))
        row = self.turn_held_tics * ACTION_COUNT + actions
        decay = FRICTION**tics
        free = self.position + self.velocity_per_tic * ((1 - decay) / (1 - FRICTION)) + self.facing * shift[row]
        position = confine(free)
        velocity = self.velocity_per_tic * decay + self.facing * boost[row]
        velocity.real[position.real != free.real] = 0
        velocity.imag[position.imag != free.imag] = 0
        return Poses(self.tic + tics, position, velocity, self.facing * rotation[row], held_tics[row])

    def line_of_fire(self, actions: Ints, tics: int) -> tuple[Vectors, Vectors]:
        """Origin and direction of a bullet that leaves `tics` from now while `actions` are held."""
        # Within a tic Doom turns the player, then fires, then moves the player.
        _, _, rotation, _ = _action_effects(tics + 1, max(FIRST_MOVE_TIC - self.tic, 0))
        origin = self.after(actions, tics).position if tics else self.position
        return origin, self.facing * rotation[self.turn_held_tics * ACTION_COUNT + actions]

    def resting_position(self) -> Vectors:
        """Where the player would coast to a stop."""
        return confine(self.position + self.velocity_per_tic / (1 - FRICTION))


def confine(points: Vectors) -> Vectors:
    """The nearest points that the player can reach."""
    confined = np.empty_like(points)
    confined.real = np.maximum(points.real, MIN_X)
    confined.imag = np.minimum(np.maximum(points.imag, -MAX_Y), MAX_Y)
    return confined


@lru_cache(maxsize=512)
def _action_effects(tics: int, frozen_tics: int) -> tuple[Vectors, Vectors, Vectors, Ints]:
    """Shift, velocity, facing and turn count after holding an action from rest, facing +x, with no walls.

    Each array is indexed by `turn_held_tics * ACTION_COUNT + action`.
    """
    held_tics, actions = np.divmod(np.arange((SLOW_TURN_TICS + 1) * ACTION_COUNT), ACTION_COUNT)
    sign = np.array([0, 1, -1])
    turn = sign[actions // TURN_STRIDE]
    thrust = FORWARD_THRUST * sign[actions // MOVE_FORWARD % 3] + 1j * STRAFE_THRUST * sign[actions // 2 % 3]
    shift = np.zeros(len(actions), np.complex128)
    velocity = np.zeros_like(shift)
    facing = np.ones_like(shift)
    for tic in range(tics):
        if tic >= frozen_tics:
            facing *= np.exp(1j * TURN_RAD_PER_TIC * turn * np.where(held_tics < SLOW_TURN_TICS, 0.5, 1))
            velocity += facing * thrust
            shift += velocity
            velocity *= FRICTION
        held_tics = np.where(turn != 0, np.minimum(held_tics + 1, SLOW_TURN_TICS), 0)
    return shift, velocity, facing, held_tics


def mouth_x(monster: complex) -> float:
    """The x of the last mouth before a monster, or MIN_X for the first pair, which has no mouth."""
    return max((x for x in MOUTHS_X if x < monster.real), default=MIN_X)


def cover_depth(positions: Vectors, monster: complex) -> Floats:
    """How far outside its mouth a monster's line of sight to each position falls; negative where it can see.

    Sight runs from centre to centre. Positions past the mouth count as seen.
    """
    to_mouth = np.maximum(mouth_x(monster) - positions.real, 0)
    fraction = to_mouth / np.maximum(monster.real - positions.real, 1)
    return np.abs(positions.imag + (monster.imag - positions.imag) * fraction) - MOUTH_HALF_WIDTH


def aim_margin(origins: Vectors, directions: Vectors, monster: complex) -> Floats:
    """How far each bullet could shift sideways and still hit the monster; negative for a miss.

    Bullets hit a monster's square bounding box, whose corner shows before its centre does.
    """
    offset = (monster - origins) * directions.conj()
    half_width = MONSTER_RADIUS * (np.abs(directions.real) + np.abs(directions.imag))
    on_body = np.minimum(half_width - np.abs(offset.imag), offset.real)
    to_mouth = np.maximum(mouth_x(monster) - origins.real, 0)
    y_at_mouth = origins.imag + to_mouth * directions.imag / np.maximum(directions.real, 1e-6)
    return np.minimum(on_body, np.where(to_mouth > 0, MOUTH_HALF_WIDTH - np.abs(y_at_mouth), np.inf))


@dataclass(frozen=True)
class Weapon:
    """Tics from the start of a shot to its bullet, to the check for a held trigger, and to being ready again."""

    bullet_tics: int
    refire_tics: int
    ready_tics: int


PISTOL = Weapon(bullet_tics=4, refire_tics=14, ready_tics=19)
# Monsters drop the shotgun and the chaingun, and the player switches to one on touching it.
WEAPONS_BY_SLOT = {2: PISTOL, 3: Weapon(3, 37, 44), 4: Weapon(0, 8, 8)}


@dataclass(frozen=True)
class Shot:
    """A bullet that leaves on `tic`. One fired by keeping the trigger down scatters; others fly straight."""

    tic: int
    scatters: bool


@dataclass(frozen=True)
class Gun:
    """The state of the weapon in hand. `shot` is the last one started, whose bullet may be still to come."""

    weapon: Weapon
    ready_tic: int
    shot: Shot | None = None

    @staticmethod
    def observed(scene: Scene, recent: Sequence[int], hold_tics: int) -> "Gun":
        """Estimate the state. Doom reports only whether the weapon is ready, so the rest comes from `recent`."""
        weapon = WEAPONS_BY_SLOT.get(scene.weapon_slot, PISTOL)
        if scene.weapon_ready:
            return Gun(weapon, scene.tic)
        # A pull that the start of the history cuts short is taken to have lasted one whole hold.
        seen_tics = len(list(takewhile(lambda action: action & ATTACK, recent)))
        history = [ATTACK] * (-seen_tics % hold_tics) + list(recent)
        gun = Gun(weapon, FIRST_TRIGGER_TIC).after(history, scene.tic - len(history))
        if gun.ready_tic >= scene.tic:
            return gun
        # The shot that keeps the weapon busy began before the history does, so assume it began as late as it could.
        return Gun(weapon, scene.tic + max(weapon.ready_tics - len(recent) - 1, 0))

    def after(self, actions: Sequence[int], first_tic: int) -> "Gun":
        """The state after one action per tic from `first_tic`."""
        gun, weapon = self, self.weapon
        for tic, action in enumerate(actions, first_tic):
            if action & ATTACK:
                refires = gun.shot is not None and tic == gun.shot.tic - weapon.bullet_tics + weapon.refire_tics
                if refires or tic >= gun.ready_tic:
                    gun = Gun(weapon, tic + weapon.ready_tics, Shot(tic + weapon.bullet_tics, refires))
        return gun

    def shot_if_held(self, first_tic: int, tics: int) -> Shot | None:
        """The first shot that holding the trigger for `tics` from `first_tic` would start."""
        for tic in range(first_tic, first_tic + tics):
            shot = self.after([ATTACK], tic).shot
            if shot != self.shot:
                return shot
        return None
