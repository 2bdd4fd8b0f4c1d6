"""Flappy Bird in words, and its expert. The figures are those of flappy-bird-gymnasium 0.4."""

from collections.abc import Mapping, Sequence
from typing import Any

from .env import GymEnv

_BIRD_LEFT, _BIRD_WIDTH, _BIRD_HEIGHT = 57, 34, 24
_PIPE_WIDTH, _PIPE_HEIGHT, _PIPE_SPEED = 52, 320, 4
_FLAP_SPEED, _FASTEST_FALL, _GROUND = -9, 10, 403
_CLEARANCE = 14
"""Above the lower pipe. A flap from there stays as far below the upper one."""
_HORIZON_TICS = 72

Gap = tuple[float, float, float]
"""The left edge of a pair of pipes, and the top and the bottom of the gap between them."""


class FlappyEnv(GymEnv):
    def describe(self) -> tuple[str, Mapping[str, Any]]:
        y, speed, gaps = self._state()
        left, top, bottom = _next_gap(gaps, 0)
        offset, ahead = (top + bottom - _BIRD_HEIGHT) / 2 - y, left - _BIRD_LEFT - _BIRD_WIDTH
        where = f"{ahead:.0f} pixels ahead" if ahead > 0 else "around it"
        return (
            f"The bird is {abs(offset):.0f} pixels {'above' if offset > 0 else 'below'} the middle of the next gap, "
            f"and is {'rising' if speed < 0 else 'falling'}. The pipes are {where}."
        ), {}

    def expert_action(self, latency_tics: int) -> str:
        y, speed, gaps = self._state()
        for action in self.clock.forecast(latency_tics):
            y, speed = _moved(y, speed, action == "FLAP")
        flaps = _search(gaps, latency_tics, y, speed, self.clock.tics_between_frames(latency_tics))
        return "FLAP" if flaps else "NOOP"

    def _state(self) -> tuple[float, int, list[Gap]]:
        game = self.game.unwrapped
        pipes = zip(game._upper_pipes, game._lower_pipes, strict=True)
        return (
            game._player_y,
            game._player_vel_y,
            sorted((up["x"], up["y"] + _PIPE_HEIGHT, low["y"]) for up, low in pipes),
        )


def _moved(y: float, speed: int, flap: bool) -> tuple[float, int]:
    speed = _FLAP_SPEED if flap else min(speed + 1, _FASTEST_FALL)
    return y + speed, speed


def _next_gap(gaps: Sequence[Gap], tic: int) -> Gap:
    return next((gap for gap in gaps if gap[0] - _PIPE_SPEED * tic + _PIPE_WIDTH > _BIRD_LEFT - 1), gaps[-1])


def _search(gaps: Sequence[Gap], start: int, y: float, speed: int, hold_tics: int) -> bool:
    """Whether to flap at the tic `start`. It flaps just above the lower pipe, unless only the other choice survives."""
    fatal = set()

    def choices(tic: int, y: float, speed: int) -> tuple[bool, bool]:
        low = y + _BIRD_HEIGHT + max(speed + 1, 0) * hold_tics > _next_gap(gaps, tic)[2] - _CLEARANCE
        return low, not low

    def survives(tic: int, y: float, speed: int, flap: bool) -> bool:
        for held in range(hold_tics):
            tic, (y, speed) = tic + 1, _moved(y, speed, flap and not held)
            left, top, bottom = _next_gap(gaps, tic)
            between = left - _PIPE_SPEED * tic < _BIRD_LEFT + _BIRD_WIDTH + 1
            if not (top if between else 0) <= y <= (bottom if between else _GROUND - 1) - _BIRD_HEIGHT:
                return False
        if tic >= start + _HORIZON_TICS:
            return True
        if (tic, y, speed) not in fatal and any(survives(tic, y, speed, each) for each in choices(tic, y, speed)):
            return True
        fatal.add((tic, y, speed))
        return False

    usual, other = choices(start, y, speed)
    return other if not survives(start, y, speed, usual) and survives(start, y, speed, other) else usual
