"""`vote:N`: sample N replies at once, and play the commonest action."""

import asyncio
import random
from dataclasses import dataclass
from statistics import multimode

from ...envs.errors import InputError
from ..agent import Agent, Decision, Turn
from ..kind import AgentKind, require_count
from ..settings import AgentSettings
from .single import single


def vote(voters: int, of: AgentKind = single) -> AgentKind:
    """Asks `of` that many times. A reply with no action has no vote, and the turn's seed breaks a tie."""
    require_count("vote", voters, least=2)
    of.require_stateless("vote")
    return of.wrapped(
        lambda model, task, earlier: _Vote(of.make(model, task, earlier), voters),
        checks=[_require_sampling],
        most_calls=of.most_calls * voters,
    )


@dataclass
class _Vote:
    inner: Agent
    voters: int

    async def act(self, turn: Turn) -> Decision:
        votes = await asyncio.gather(*(self.inner.act(turn) for _ in range(self.voters)))
        # Sorted, so that the outcome does not depend on which reply came first.
        votes = sorted(votes, key=lambda vote: (vote.action or "", vote.reply.text if vote.reply else ""))
        commonest = multimode(vote.action for vote in votes if vote.action) or [votes[0].action]
        action = random.Random(turn.seed).choice(commonest)
        return next(vote for vote in votes if vote.action == action)


def _require_sampling(settings: AgentSettings) -> None:
    if settings.temperature == 0 and "temperature" not in settings.omit:
        raise InputError("At temperature 0 all replies are the same, so vote has no effect. Add --temperature 0.7.")
    if settings.decode == "score" and not settings.reasoning:
        raise InputError("--decode score gives the same action each time, so vote has no effect. Add --reasoning.")
