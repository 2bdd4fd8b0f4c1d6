"""Agents. The names in `__all__` are for your own, and are kept from release to release."""

from ..prompts.catalog import AGENT_TEMPLATES
from ..prompts.messages import Message, joined
from .agent import Agent, Decision, Turn
from .builtin.chunk import chunk
from .builtin.notes import notes
from .builtin.reflexion import reflexion
from .builtin.retry import retry
from .builtin.single import single
from .builtin.tools import tools
from .builtin.vote import vote
from .core import Reply
from .episode import Episode
from .kind import AgentKind, require_count
from .memory.core import Experience, Memory, Start
from .model import Model
from .settings import AgentSettings

__all__ = [
    "AGENT_TEMPLATES",
    "Agent",
    "AgentKind",
    "AgentSettings",
    "Decision",
    "Episode",
    "Experience",
    "Memory",
    "Message",
    "Model",
    "Reply",
    "Start",
    "Turn",
    "chunk",
    "joined",
    "notes",
    "reflexion",
    "require_count",
    "retry",
    "single",
    "tools",
    "vote",
]
