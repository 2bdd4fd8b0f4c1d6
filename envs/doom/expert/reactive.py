"""A Deadly Corridor player that acts only on what is plain in the frame, so that a student can copy it.

It shoots the nearest monster that is in view, and otherwise walks down the corridor. It allows for the turns that are
on their way, and ignores its speed and the state of its gun. The numbers were tuned on seeds from 100000 on.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

from .motion import Pose
from .physics import ATTACK, MOUTH_HALF_WIDTH, MOVE_FORWARD, TURN_STRIDE, mouth_x
from .planner import KILL_ORDER
from .scene import Monster, Scene

_STRAFE_STRIDE = 2
_HALF_VIEW_DEG = 45
_HALF_SPRITE_UNITS = 18
_FARTHEST_UNITS = 600
_LEAST_WIDTH_DEG = 2.5
"""A narrower strip of a monster is a few pixels, and counts as unseen."""

_OFF_COURSE_DEG = 7.5
_TURN_DEG = 5.5
"""One decision turns by 7 degrees or more, so a smaller error is mended by a step aside."""
_STEP_ASIDE_DEG = 3.5
_FIRE_DEG = 15


class _Target(NamedTuple):
    """The least is shot first."""

    x: float
    danger_rank: int
    bearing_deg: float


def choose(scene: Scene, recent: Sequence[int], pending: Sequence[int], hold_tics: int) -> int:
    """As `planner.choose`."""
    heading_deg = _degrees(Pose.observed(scene, recent).after(pending).facing)
    target = min(filter(None, (_in_view(scene, monster) for monster in scene.monsters)), default=None)
    if target is None:
        return MOVE_FORWARD + TURN_STRIDE * _side(-heading_deg, _OFF_COURSE_DEG)
    error_deg = target.bearing_deg - heading_deg
    aim = TURN_STRIDE * _side(error_deg, _TURN_DEG) or _STRAFE_STRIDE * _side(error_deg, _STEP_ASIDE_DEG)
    return aim + ATTACK * (abs(error_deg) < _FIRE_DEG)


def _in_view(scene: Scene, monster: Monster) -> _Target | None:
    """Its bearing is that of the middle of what the walls leave of it."""
    offset = monster.position - scene.position
    if abs(offset) > _FARTHEST_UNITS or abs(_degrees(offset / cmath.rect(1, scene.heading_rad))) > _HALF_VIEW_DEG:
        return None
    half_deg = _degrees(complex(abs(offset), _HALF_SPRITE_UNITS))
    right_deg, left_deg = _degrees(offset) - half_deg, _degrees(offset) + half_deg
    if (mouth := mouth_x(monster.position)) > max(scene.position.real, 0):
        right_deg = max(right_deg, _degrees(complex(mouth, -MOUTH_HALF_WIDTH) - scene.position))
        left_deg = min(left_deg, _degrees(complex(mouth, MOUTH_HALF_WIDTH) - scene.position))
    if left_deg - right_deg < _LEAST_WIDTH_DEG:
        return None
    return _Target(monster.position.real, KILL_ORDER.index(monster.species), (left_deg + right_deg) / 2)


def _side(error_deg: float, tolerance_deg: float) -> int:
    """As in an action's id: 1 is left and 2 is right."""
    return 0 if abs(error_deg) < tolerance_deg else 1 if error_deg > 0 else 2


def _degrees(vector: complex) -> float:
    return math.degrees(cmath.phase(vector))
