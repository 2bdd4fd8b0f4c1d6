"""The episode loop. It names no environment and no back end."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Protocol

from ...agents.agent import Agent, Decision, Turn
from ...agents.episode import Episode, Step
from ...agents.model import CallLog, decide
from ...envs.core import Frame
from ...envs.errors import ModelError
from ..record.journal import Unfinished
from .rollout import Rollout


async def play_episode(rollout: Rollout, agent: Agent) -> Episode:
    turn = await rollout.reset()
    while turn:
        turn = await rollout.step(await agent.act(turn))
    return rollout.episode


class EpisodeLog(CallLog, Protocol):
    """Where an episode's calls and steps go as they end."""

    @property
    def why_stop(self) -> str | None:
        """Why the episode should begin no further decision, if there is a reason."""
        ...

    def add_step(self, step: Step, frame: Frame | None) -> None: ...


class Share:
    peak = 1
    """The most requests that were in flight at once during this one."""


class Traffic:
    """Counts the requests that share the model, since they can lengthen each other's time."""

    def __init__(self) -> None:
        self._open: set[Share] = set()

    @contextmanager
    def sharing(self) -> Iterator[Share]:
        share = Share()
        self._open.add(share)
        count = len(self._open)
        for other in self._open:
            if other.peak < count:
                other.peak = count
        try:
            yield share
        finally:
            self._open.remove(share)


class ResumingAgent:
    """Goes on from an episode's record. It plays the recorded actions, and then those of the agent.

    An agent that has state is shown the recorded turns too, and its calls are answered from the record.
    """

    def __init__(
        self, agent: Agent, so_far: Unfinished, log: EpisodeLog, traffic: Traffic | None, *, stateless: bool
    ) -> None:
        self._agent = agent
        self._steps, self._calls = list(so_far.steps), list(so_far.unfinished_calls)
        self._log = log
        self._traffic = traffic
        self._stateless = stateless

    async def act(self, turn: Turn) -> Decision:
        if turn.step < len(self._steps):
            step = self._steps[turn.step]
            if not self._stateless:
                await decide(self._agent, turn, step.calls, only_on_record=True)
            return Decision(step.action)
        if self._log.why_stop:
            raise ModelError(self._log.why_stop)
        on_record, self._calls = self._calls, []
        with self._traffic.sharing() if self._traffic else nullcontext() as share:
            decision = await decide(self._agent, turn, on_record)
        if unused := sum(call.paid_tokens for call in on_record if call not in decision.calls):
            self._log.discard_tokens(unused)
        return replace(decision, in_flight=share.peak) if share else decision
