"""A privileged Deadly Corridor player that plans a few actions ahead with a model of Doom's physics.

Monsters stand still, die to one bullet and shoot only when they see the player's centre. The first pair sees the
start, so it has to be outdrawn. Each later pair is shot from a post where a corner of the monster shows past the wall
and the player is still unseen. Every cost below is in tics: the delay worth accepting to avoid the thing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .physics import (
    ACTION_COUNT,
    ATTACK,
    MAX_Y,
    MIN_X,
    MONSTER_RADIUS,
    MOVE_FORWARD,
    TURN_STRIDE,
    Floats,
    Gun,
    Poses,
    Shot,
    Vectors,
    aim_margin,
    cover_depth,
    mouth_x,
)
from .scene import Monster, Scene, Species

ALL_MOTIONS = np.arange(0, ACTION_COUNT, 2)
TURNS = np.arange(0, ACTION_COUNT, TURN_STRIDE)
TURNS_AND_ADVANCES = np.concatenate([TURNS, TURNS + MOVE_FORWARD])
# The choices at each step of a plan. Later steps have fewer, to keep the search small.
PLAN_CHOICES = (ALL_MOTIONS, TURNS_AND_ADVANCES, TURNS, TURNS)
# Short holds are grouped into steps of up to this length, so that a plan still spans a shot.
STEP_TICS = 4

KILL_ORDER = (Species.CHAINGUN_GUY, Species.SHOTGUN_GUY, Species.ZOMBIEMAN)
# A monster this far behind the player is left alive.
PASSED_UNITS = 100.0
# From this far down the corridor the wall hides the centre of a monster but not its inner corner.
POST_RANGE_UNITS = 420.0
# The vest is at x = 1312. Heading for a point beyond it keeps the player at full speed.
PAST_THE_VEST = 1500 + 0j

# Scales of the sideways error in predicting a bullet: when unseen, when open to hits, and added by refiring.
AIM_ERROR_UNITS = 0.7
KNOCKBACK_ERROR_UNITS = 4.0
SCATTER_RAD = 0.025
COVER_MARGIN_UNITS = 2.0

# A plan with no kill costs its length plus HOLD_FIRE_TICS, and a miss costs MISS_TICS on top of that.
HOLD_FIRE_TICS = 55.0
MISS_TICS = 27.5
SEEN_TICS = 20.0
# Being seen by the monster about to be shot matters less: it needs 10 tics to aim.
SEEN_BY_TARGET_TICS = 4.0
TRAVEL_TICS_PER_UNIT = 0.1
HEADING_TICS_PER_RAD = 4.0


@dataclass(frozen=True)
class _Outlook:
    """What is expected to hold when the new action lands. `monsters` are in the order to kill them."""

    pose: Poses
    gun: Gun
    monsters: list[complex]


def choose(scene: Scene, recent: Sequence[int], pending: Sequence[int], hold_tics: int) -> int:
    """Return the id of the action to take. The result depends only on the arguments.

    `recent` holds the action applied on each tic before the scene, latest last. `pending` holds the action for each tic
    until the new one lands, and `hold_tics` is how long the new one is expected to be held.
    """
    if hold_tics < 1:
        raise ValueError(f"hold_tics must be at least 1, not {hold_tics}")
    if not all(0 <= action < ACTION_COUNT for action in (*recent, *pending)):
        raise ValueError(f"action ids must be from 0 to {ACTION_COUNT - 1}")
    return _search(_look_ahead(scene, recent, pending, hold_tics), hold_tics)


def _look_ahead(scene: Scene, recent: Sequence[int], pending: Sequence[int], hold_tics: int) -> _Outlook:
    """Play out the pending actions, counting as dead any monster that their bullets will probably hit."""
    pose, gun = Poses.observed(scene, recent), Gun.observed(scene, recent, hold_tics)
    monsters = _targets(scene)
    for action in pending:
        actions = np.array([action])
        gun = gun.after([action], pose.tic)
        if gun.shot is not None and gun.shot.tic == pose.tic:
            origin, direction = pose.line_of_fire(actions, 0)
            monsters = [monster for monster in monsters if _hit_chance(gun.shot, origin, direction, monster)[0] < 0.5]
        pose = pose.after(actions, 1)
    return _Outlook(pose, gun, monsters)


def _targets(scene: Scene) -> list[complex]:
    """The monsters worth shooting: nearest bay first, and within a bay the most dangerous first."""
    if scene.ammo == 0:
        return []

    def rank(monster: Monster) -> tuple[float, int]:
        return mouth_x(monster.position), KILL_ORDER.index(monster.species)

    ahead = (monster for monster in scene.monsters if monster.position.real > scene.position.real - PASSED_UNITS)
    return [monster.position for monster in sorted(ahead, key=rank)]


def _search(outlook: _Outlook, hold_tics: int) -> int:
    """Score every plan and return the first action of the cheapest.

    A plan is one motion per step and at most one shot at the first monster. Each array has an element per plan so far.
    """
    poses, monsters = outlook.pose, outlook.monsters
    landing_tic = poses.tic
    step_tics = hold_tics * max(STEP_TICS // hold_tics, 1)
    no_kill_tics = step_tics * len(PLAN_CHOICES) + HOLD_FIRE_TICS
    shot_now, shots = _possible_shots(outlook, hold_tics, step_tics)
    watchers = _watchers(outlook)

    path_tics = np.zeros(1)
    kill_tics = np.full(1, no_kill_tics)
    attacks = np.zeros(1, np.bool_)
    for choices in PLAN_CHOICES:
        count = len(choices)
        actions = np.tile(choices, len(path_tics))
        poses = poses.repeat(count)
        path_tics, kill_tics, attacks = path_tics.repeat(count), kill_tics.repeat(count), attacks.repeat(count)
        for shot in shots:
            if poses.tic <= shot.tic < poses.tic + step_tics:
                chance = _hit_chance(shot, *poses.line_of_fire(actions, shot.tic - poses.tic), monsters[0])
                cost_tics = chance * (shot.tic - landing_tic) + (1 - chance) * (no_kill_tics + MISS_TICS)
                attacks[cost_tics < kill_tics] = shot == shot_now
                kill_tics = np.minimum(kill_tics, cost_tics)
        poses = poses.after(actions, step_tics)
        path_tics += _exposure_tics(poses.position, watchers) + _heading_tics(poses, monsters)

    rest = poses.resting_position()
    travel_tics = TRAVEL_TICS_PER_UNIT * np.abs(_destination(monsters) - rest)
    total_tics = kill_tics + path_tics + travel_tics + _exposure_tics(rest, watchers)
    best = int(total_tics.argmin())
    motion = int(ALL_MOTIONS[best * len(ALL_MOTIONS) // len(total_tics)])
    return motion + ATTACK if attacks[best] else motion


def _possible_shots(outlook: _Outlook, hold_tics: int, step_tics: int) -> tuple[Shot | None, list[Shot]]:
    """The shot that attacking with the new action would start, and all the shots that a plan may count on."""
    if not outlook.monsters:
        return None, []
    gun = outlook.gun
    under_fire = any(cover_depth(outlook.pose.position, monster)[0] < 0 for monster in outlook.monsters[:2])
    by_step: list[Shot | None] = []
    for step in range(len(PLAN_CHOICES)):
        tic = outlook.pose.tic + step * step_tics
        # A trigger pulled early fires when the weapon recovers, a tic known only roughly: too vague for a narrow gap.
        by_step.append(gun.shot_if_held(tic, hold_tics) if under_fire or tic >= gun.ready_tic else None)
    return by_step[0], [shot for shot in (gun.shot, *by_step) if shot is not None]


def _hit_chance(shot: Shot, origins: Vectors, directions: Vectors, monster: complex) -> Floats:
    """A smooth estimate of the chance that each bullet hits, given the errors in predicting it."""
    error_units = np.where(cover_depth(origins, monster) < 0, KNOCKBACK_ERROR_UNITS, AIM_ERROR_UNITS)
    if shot.scatters:
        error_units = error_units + SCATTER_RAD * np.abs(monster - origins)
    return 0.5 + 0.5 * np.tanh(aim_margin(origins, directions, monster) / (2 * error_units))


def _watchers(outlook: _Outlook) -> list[tuple[complex, float]]:
    """The nearest two monsters that there is cover from, each with the cost of a step in its sight."""
    return [
        (monster, SEEN_BY_TARGET_TICS if rank == 0 else SEEN_TICS)
        for rank, monster in enumerate(outlook.monsters)
        if mouth_x(monster) > outlook.pose.position[0].real
    ][:2]


def _exposure_tics(positions: Vectors, watchers: Sequence[tuple[complex, float]]) -> Floats:
    """The cost of standing where the watchers can see, or nearly."""
    cost_tics = np.zeros(len(positions))
    for watcher, seen_tics in watchers:
        cost_tics += seen_tics * (cover_depth(positions, watcher) < COVER_MARGIN_UNITS)
    return cost_tics


def _heading_tics(poses: Poses, monsters: Sequence[complex]) -> Floats:
    """The cost of facing away from the first monster's inner edge, or with no monsters from the corridor's end."""
    facing = poses.facing
    if monsters:
        edge = monsters[0] - 1j * math.copysign(MONSTER_RADIUS / 2, monsters[0].imag)
        facing = facing * (edge - poses.position).conj()
    return HEADING_TICS_PER_RAD * np.abs(np.angle(facing))


def _destination(monsters: Sequence[complex]) -> complex:
    """The post to shoot the first monster from, or with no monsters the vest."""
    if not monsters:
        return PAST_THE_VEST
    # Pressing against the far wall fixes y exactly, which a tap of strafe is too coarse to do.
    return complex(max(monsters[0].real - POST_RANGE_UNITS, MIN_X), -math.copysign(MAX_Y, monsters[0].imag))
