"""`retry:N`: when a reply has no admissible action, say why and ask again, without spending a round."""

from dataclasses import dataclass

from ...prompts.catalog import AGENT_TEMPLATES
from ..agent import Agent, Decision, Turn
from ..kind import AgentKind, require_count
from .single import single


def retry(more: int, of: AgentKind = single) -> AgentKind:
    """Asks `of` up to `more` further times. If none of its answers is admissible, the last is played."""
    require_count("retry", more, least=1)
    of.require_stateless("retry")
    return of.wrapped(
        lambda model, task, earlier: _Retry(of.make(model, task, earlier), more),
        templates={"retry": AGENT_TEMPLATES / "retry.jinja"},
        most_calls=of.most_calls * (1 + more),
    )


@dataclass
class _Retry:
    inner: Agent
    more: int

    async def act(self, turn: Turn) -> Decision:
        decision = await self.inner.act(turn)
        for _ in range(self.more):
            if decision.action and turn.observation.admits(decision.action) is not False:
                break
            said = [decision.reply.message] if decision.reply and not decision.reply.blank else []
            why = turn.template("retry", action=decision.action, parsed_by=decision.parsed_by)
            turn = turn.adding([*said, *why])
            decision = await self.inner.act(turn)
        return decision
