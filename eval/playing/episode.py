"""The episode loop. It names no environment and no back end."""

from contextlib import nullcontext
from dataclasses import replace

from ...agents.agent import Agent, Decision, Turn
from ...agents.episode import Episode
from ...agents.model import decide
from ...envs.errors import ModelError
from ..record.journal import Unfinished
from .hosts.core import EpisodeLog
from .rollout import Rollout
from .traffic import Traffic


async def play_episode(rollout: Rollout, agent: Agent) -> Episode:
    turn = await rollout.reset()
    while turn:
        turn = await rollout.step(await agent.act(turn))
    return rollout.episode


class ContinuingAgent:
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
