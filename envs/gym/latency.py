"""Latency as a Gymnasium wrapper."""

from collections.abc import Sequence
from typing import Any

import gymnasium

from ..errors import InputError
from ..latency.clock import ActionClock, Capacity, dropped_frames
from ..latency.delays import Delays
from ..latency.modes import Latency, parse_latency
from ..settings import RealTimeSettings


class ActionLatency(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Turns an environment whose step is one tic into one whose step is one delayed decision.

    `latency` is a value of `--latency` that needs no stopwatch, or a list of tics to draw from for each decision.
    `info` gains the frame's `tic`, the `latency` that the player is told, `tic_applied` and `dropped_frames`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        latency: int | str | Sequence[int] = 0,
        *,
        frame_skip: int = 4,
        capacity: Capacity = "unlimited",
        told_latency: int | str | None = None,
        idle_action: Any = 0,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            latency=latency,
            frame_skip=frame_skip,
            capacity=capacity,
            told_latency=told_latency,
            idle_action=idle_action,
        )
        gymnasium.Wrapper.__init__(self, env)
        checked = RealTimeSettings(frame_skip=frame_skip, capacity=capacity, told_latency=told_latency)
        self._delays = Delays(
            _drawn_latency(latency),
            None if told_latency is None else parse_latency(checked.told_latency or 0).fixed_tics,
        )
        self._frame_skip = frame_skip
        self._capacity: Capacity = checked.capacity or "unlimited"
        self._idle_action = idle_action
        self._playing = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        task_id = info["task"] if "task" in info else str(self.np_random.integers(2**63))
        self._episode = self._delays.episode(task_id, repeat=0)
        self._clock = ActionClock(self._frame_skip, self._capacity, self._idle_action)
        self._playing = True
        return observation, info | self._next_frame()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No episode is being played. Call reset first.")
        if not self.action_space.contains(action):  # Left to the game, it would fail some steps later.
            raise InputError(f"{action!r} is not in {self.action_space}.")
        tic_applied = self._clock.submit(action, self._latency_tics)
        tics = []
        for held in self._clock.advance():
            tics.append(self.env.step(held))
            if any(tics[-1][2:4]):
                break
        observation, _, terminated, truncated, info = tics[-1]
        self._playing = not (terminated or truncated)
        timing = {"tic_applied": tic_applied, "dropped_frames": dropped_frames(len(tics), self._frame_skip)}
        reward = sum(float(tic[1]) for tic in tics)
        return observation, reward, terminated, truncated, info | timing | self._next_frame()

    def _next_frame(self) -> dict[str, int]:
        self._latency_tics = self._episode.expect(self._clock.tic)
        return {"tic": self._clock.tic, "latency": self._episode.tell(self._latency_tics)}


def _drawn_latency(given: int | str | Sequence[int]) -> Latency:
    try:
        if isinstance(given, Sequence) and not isinstance(given, str):
            return Latency("recorded", tuple(sorted(parse_latency(f"mixed:{','.join(map(str, given))}").values)))
        latency = parse_latency(given)
    except ValueError as error:
        raise InputError(f"latency {error}.") from None
    if latency.is_the_players or latency.run:
        raise InputError(f"A wrapper cannot use {latency.mode} latency. Pass a run's times as a list of tics.")
    return latency
