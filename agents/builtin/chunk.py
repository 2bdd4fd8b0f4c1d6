"""`chunk:N`: ask for up to N actions, and play them in turn."""

from dataclasses import dataclass, field
from itertools import takewhile

from ...envs.errors import InputError
from ...prompts.catalog import AGENT_TEMPLATES
from ..agent import Agent, Decision, Turn
from ..kind import AgentKind, require_count
from ..settings import AgentSettings
from .single import single


def chunk(size: int, of: AgentKind = single) -> AgentKind:
    """`of` decides the first action. The further `<action>` tags of its reply follow, up to one that is unreadable."""
    require_count("chunk", size, least=2)
    if of.uses_tools:
        raise InputError("chunk reads its actions from <action> tags, so it cannot wrap an agent that calls tools.")
    return of.wrapped(
        lambda model, task, earlier: _Chunk(of.make(model, task, earlier), size),
        templates={"chunk": AGENT_TEMPLATES / "chunk.jinja"},
        checks=[_require_room_for_several],
        stateless=False,
    )


@dataclass
class _Chunk:
    inner: Agent
    size: int
    planned: list[str | None] = field(default_factory=list)

    async def act(self, turn: Turn) -> Decision:
        if self.planned:
            return Decision(self.planned.pop(0), planned=True)
        first = await self.inner.act(turn.adding(turn.template("chunk", size=self.size)))
        actions = list(takewhile(bool, turn.read_each(first.reply))) if first.reply else []
        if actions[:1] == [first.action]:
            self.planned = actions[1 : self.size]
        return first


def _require_room_for_several(settings: AgentSettings) -> None:
    if settings.decode != "free":
        raise InputError(f"--decode {settings.decode} gives one action a reply, and chunk needs several. Leave it out.")
    if stop := settings.stop_in_closing_tag:
        raise InputError(f"--stop {stop!r} ends a reply at its first action, and chunk needs several. Leave it out.")
