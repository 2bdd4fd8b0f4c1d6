"""Pacing an episode by the wall clock, so that the game runs while the player thinks."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, replace

from ...agents.agent import ABANDONED, Agent, Decision, Turn
from ...agents.episode import Episode
from ...agents.model import NotAsRecordedError
from ...envs.core import Transition
from ...envs.errors import ModelError
from ...envs.latency.clock import is_late
from ..output.replay.replayer import replay_episode
from .rollout import Rollout
from .steps import Delivery

_SLACK_TICS = 0.5
"""Times round up to whole tics, so under one tic of the harness's time cannot delay an action. Half of that lets a
game that always has an open frame keep up with the wall clock, and the other half is for handing over the answer."""


@dataclass
class _Round:
    """A frame that has been shown. It is recorded once it has its answer and the game has reached the next one."""

    turn: Turn
    lag_s: float
    answer: asyncio.Task[Decision]
    delivery: Delivery | None = None
    reward: float = 0.0
    tic_applied: int | None = None
    outcome: Transition | None = None


class RealtimeRollout(Rollout):
    """It asks the agent itself, because the next turn may come before the last is answered."""

    async def play(self, agent: Agent) -> Episode:
        if self._so_far.steps or self._so_far.unfinished_calls:
            raise NotAsRecordedError("A realtime episode cannot go on from where it stopped.")
        self._rounds: deque[_Round] = deque()
        self._unanswered: deque[_Round] = deque()
        turn = await self.reset()
        self._tic = self._last_applied = 0
        self._abandoned = False
        self._tics_per_s = self._setup.delays.latency.tics_per_s
        self._started = time.monotonic()
        try:
            while not self._ends_with(transition := await self._run_to_next_frame(self._show(turn, agent))):
                turn = await self._next_turn(transition.observation)
            while self._unanswered:  # They come too late to act, but they are decisions.
                await self._take_answers(timeout_s=None)
        finally:
            for abandoned in self._unanswered:
                abandoned.answer.cancel()
            await asyncio.gather(*(abandoned.answer for abandoned in self._unanswered), return_exceptions=True)
        self._finish(transition)
        if self._setup.config.expert_labels:  # A delay is known only once the game has moved on.
            moments = await replay_episode(self._game, self.task, self.episode, self._setup.delays.latency, True)
            for step, moment in zip(self.episode.steps, moments, strict=True):
                step.expert_action = moment.expert_action
        return self.episode

    def _show(self, turn: Turn, agent: Agent) -> _Round:
        lag_s = time.monotonic() - self._started - self._tic / self._tics_per_s
        shown = _Round(turn, lag_s, asyncio.create_task(agent.act(turn)))
        self._rounds.append(shown)
        self._unanswered.append(shown)
        return shown

    async def _run_to_next_frame(self, current: _Round) -> Transition:
        while current.outcome is None:
            await self._take_answers(timeout_s=max(self._time_of(self._tic + 1) - time.monotonic(), 0))
            if (tics := int((time.monotonic() - self._time_of(self._tic)) * self._tics_per_s)) > 0:
                transition = await self._game.run(tics)
                self._tic = transition.observation.tic or 0
                current.reward += transition.reward
                current.outcome = transition if transition.round_over else None
        self._record_finished()
        return current.outcome

    def _time_of(self, tic: int) -> float:
        """When the game may reach `tic`. It hangs back by the time that an open frame took to go out."""
        if self._abandoned:
            return time.monotonic() - 1
        lag_s = max((waiting.lag_s for waiting in self._unanswered), default=0)
        return self._started + tic / self._tics_per_s + max(lag_s - _SLACK_TICS / self._tics_per_s, 0)

    async def _take_answers(self, timeout_s: float | None) -> None:
        """Wait for the oldest open frame's answer, for `timeout_s` at most, and hand the game all that have come."""
        if self._unanswered:
            await asyncio.wait([self._unanswered[0].answer], timeout=timeout_s)
        else:
            await asyncio.sleep(timeout_s or 0)
        while self._unanswered and self._unanswered[0].answer.done():
            answered = self._unanswered.popleft()
            turn, decision = answered.turn, answered.answer.result()
            self._abandoned |= decision.parsed_by == ABANDONED
            self._require_playable(turn, decision.action)
            answered.delivery = tics, sticky, _ = self._delivery(turn, decision)._replace(lag_s=answered.lag_s)
            answered.tic_applied = await self._game.submit(sticky.action, tics)
            late = is_late(turn.observation.tic or 0, tics, answered.tic_applied, self._last_applied)
            self._last_applied = answered.tic_applied
            if late and any(call.retries for call in decision.calls):
                raise ModelError(
                    "A request had to be tried again while the game ran on, and that delay is not the model's. "
                    "Use --latency measured with a server that fails at times."
                )
        self._record_finished()

    def _record_finished(self) -> None:
        while self._rounds and (outcome := self._rounds[0].outcome) and (delivery := self._rounds[0].delivery):
            done = self._rounds.popleft()
            whole = replace(outcome, reward=done.reward, tic_applied=done.tic_applied)
            self._record(done.turn, done.answer.result(), whole, delivery, None)
