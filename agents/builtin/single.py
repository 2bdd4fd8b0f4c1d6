"""`single`: one request a round, and its reply is played."""

from collections.abc import Sequence

from ...envs.core import Task
from ..agent import Decision, Turn
from ..episode import Episode
from ..kind import AgentKind
from ..model import Model


class _Single:
    def __init__(self, model: Model, task: Task, earlier: Sequence[Episode]) -> None:
        self._model = model

    async def act(self, turn: Turn) -> Decision:
        return turn.read(await self._model.generate(turn.messages))


single = AgentKind(_Single, stateless=True)
