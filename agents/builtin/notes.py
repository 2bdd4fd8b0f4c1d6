"""`notes`: before each action the model rewrites its notes, which stand in for a long history."""

from dataclasses import dataclass

from ...prompts.catalog import AGENT_TEMPLATES
from ..agent import Agent, Decision, Turn
from ..kind import AgentKind
from ..model import Model
from .single import single


def notes(of: AgentKind = single) -> AgentKind:
    """The notes are a call of their own, so `of` answers under any parser and decoding as it would without them."""
    return of.wrapped(
        lambda model, task, earlier: _Notes(of.make(model, task, earlier), model),
        templates={name: AGENT_TEMPLATES / f"{name}.jinja" for name in ("take_notes", "notes")},
        stateless=False,
        most_calls=of.most_calls + 1,
    )


@dataclass
class _Notes:
    inner: Agent
    model: Model
    notes: str = ""
    last_action: str | None = None

    async def act(self, turn: Turn) -> Decision:
        asked = turn.adding(turn.template("take_notes", notes=self.notes, last_action=self.last_action))
        self.notes = await self.model.write(asked.messages, purpose="notes") or self.notes
        decision = await self.inner.act(turn.adding(turn.template("notes", notes=self.notes)) if self.notes else turn)
        self.last_action = decision.action
        return decision
