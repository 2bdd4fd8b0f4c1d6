"""The agents that a model can play as."""

from dataclasses import dataclass

from .builtin.single import Single
from .model import MakeAgent


@dataclass(frozen=True)
class AgentKind:
    make: MakeAgent
    trials: int = 1
    """How many episodes of one task it may play. It stops at a win."""
    stateless: bool = False
    """Whether each decision depends on its turn alone."""


SINGLE = AgentKind(Single, stateless=True)
