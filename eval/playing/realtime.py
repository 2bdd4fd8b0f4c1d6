"""Pacing an episode by the wall clock, so that the game runs while the player thinks."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, replace

from ...envs.core import Observation, Transition
from ...envs.errors import ModelError
from ...envs.latency.clock import is_late
from ...envs.latency.modes import TICS_PER_S
from ...envs.process import RemoteGame
from .play import Answer, Play

_SLACK_S = 0.5 / TICS_PER_S
"""Times round up to whole tics, so under one tic of the harness's time cannot delay an action. Half of that lets a
game that always has an open frame keep up with the wall clock, and the other half is for handing over the answer."""


@dataclass
class _Round:
    """A frame that has been shown. It is recorded once it has its answer and the game has reached the next one."""

    tic: int
    lag_s: float
    answer: asyncio.Task[Answer]
    reward: float = 0.0
    tic_applied: int | None = None
    outcome: Transition | None = None


class RealtimeEpisode:
    def __init__(self, play: Play, env: RemoteGame) -> None:
        self._play = play
        self._env = env
        self._rounds: deque[_Round] = deque()
        self._unanswered: deque[_Round] = deque()
        self._tic = self._last_applied = 0
        self._started = 0.0

    async def play(self) -> Transition:
        observation = await self._env.reset(self._play.task)
        self._started = time.monotonic()
        try:
            while True:
                transition = await self._run_to_next_frame(await self._show(observation))
                if self._play.ends_with(transition):
                    break
                observation = transition.observation
            while self._unanswered:  # They come too late to act, but they are decisions.
                await self._take_answers(timeout_s=None)
            return transition
        finally:
            for abandoned in self._unanswered:
                abandoned.answer.cancel()
            await asyncio.gather(*(abandoned.answer for abandoned in self._unanswered), return_exceptions=True)

    async def _show(self, observation: Observation) -> _Round:
        question = await self._play.pose(self._env, observation)
        lag_s = time.monotonic() - self._started - self._tic / TICS_PER_S
        shown = _Round(self._tic, lag_s, asyncio.create_task(self._play.ask(question)))
        self._rounds.append(shown)
        self._unanswered.append(shown)
        return shown

    async def _run_to_next_frame(self, current: _Round) -> Transition:
        while current.outcome is None:
            await self._take_answers(timeout_s=max(self._time_of(self._tic + 1) - time.monotonic(), 0))
            if (tics := int((time.monotonic() - self._time_of(self._tic)) * TICS_PER_S)) > 0:
                transition = await self._env.run(tics)
                self._tic = transition.observation.tic or 0
                current.reward += transition.reward
                current.outcome = transition if transition.round_over else None
        self._record_finished()
        return current.outcome

    def _time_of(self, tic: int) -> float:
        """When the game may reach `tic`. It hangs back by the time that an open frame took to go out."""
        lag_s = max((waiting.lag_s for waiting in self._unanswered), default=0)
        return self._started + tic / TICS_PER_S + max(lag_s - _SLACK_S, 0)

    async def _take_answers(self, timeout_s: float | None) -> None:
        """Wait for the oldest open frame's answer, for `timeout_s` at most, and hand the game all that have come."""
        if self._unanswered:
            await asyncio.wait([self._unanswered[0].answer], timeout=timeout_s)
        else:
            await asyncio.sleep(timeout_s or 0)
        while self._unanswered and self._unanswered[0].answer.done():
            answered = self._unanswered.popleft()
            answer = answered.answer.result()
            answered.tic_applied = await self._env.submit(answer.decision.action, answer.latency_tics)
            late = is_late(answered.tic, answer.latency_tics, answered.tic_applied, self._last_applied)
            self._last_applied = answered.tic_applied
            if late and answer.decision.reply and answer.decision.reply.retries:
                raise ModelError(
                    "A request had to be tried again while the game ran on, and that delay is not the model's. "
                    "Use --latency measured with a server that fails at times."
                )
        self._record_finished()

    def _record_finished(self) -> None:
        while self._rounds and (outcome := self._rounds[0].outcome) and self._rounds[0].tic_applied is not None:
            done = self._rounds.popleft()
            whole = replace(outcome, reward=done.reward, tic_applied=done.tic_applied)
            self._play.record(done.answer.result(), whole, done.lag_s)
