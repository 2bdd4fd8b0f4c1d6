"""One player from outside. The harness asks it as it would a model, and it answers with its next message."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...agents.agent import ABANDONED, Decision, Turn
from ...agents.core import PlayerInfo, Reply, Request
from ...agents.episode import Episode, Step
from ...agents.model import Model
from ...envs.errors import AgentEvalError, InputError
from ...envs.settings import SURROGATE

MAX_REPLY_CHARACTERS = 32_000


@dataclass(frozen=True)
class View:
    """What a guest is told: a turn to answer, or how its episode has ended."""

    turn: Turn | None
    episode: Episode | None
    reward: float
    """Since the view before it. In evaluation the whole return comes at the end, since a model sees no rewards."""
    episodes_left: int | None
    """That nobody has begun. `None` in training."""

    @property
    def outcome(self) -> str:
        assert self.episode
        said = {True: " You won.", False: " You lost.", None: ""}[self.episode.success]
        left = "" if self.episodes_left is None else f" Episodes left: {self.episodes_left}."
        return f"The episode is over.{said} Return: {self.episode.return_:g}.{left}"


class _LeftError(Exception):
    """The guest will not answer."""


class Sitting:
    """One episode of a guest. It is that episode's back end and its agent."""

    concurrency = 1

    def __init__(self, info: PlayerInfo, idle_s: float) -> None:
        self.info, self._idle_s = info, idle_s
        self.model: Model | None = None
        self.steps: Sequence[Step] = ()
        self.abandoned = False
        self.news = asyncio.Queue[Turn | Episode | AgentEvalError]()
        self._answer: asyncio.Future[str | None] | None = None
        self._paid = 0.0

    async def act(self, turn: Turn) -> Decision:
        """Once it is abandoned the game is played out with no actions, so that leaving spares no penalty."""
        assert self.model
        self._turn = turn
        with suppress(_LeftError):
            return turn.read(await self.model.generate(turn.messages))
        return Decision(None, ABANDONED)

    async def complete(self, request: Request) -> Reply:
        loop, shown = asyncio.get_running_loop(), time.perf_counter()
        if self.abandoned:
            raise _LeftError
        self._answer = loop.create_future()
        self.news.put_nowait(self._turn)
        timer = loop.call_later(self._idle_s, self.abandon)
        try:
            text = await self._answer
        finally:
            timer.cancel()
        if text is None:
            raise _LeftError
        return Reply(SURROGATE.sub("\ufffd", text), model_s=time.perf_counter() - shown)

    def answer(self, text: str) -> None:
        if len(text) > MAX_REPLY_CHARACTERS:
            raise InputError(f"An action may have {MAX_REPLY_CHARACTERS:,} characters. Send a shorter one.")
        if self.abandoned:
            raise InputError(f"The episode was lost after {self._idle_s:g} s without an action. Start another.")
        if self._answer and not self._answer.done():
            self._answer.set_result(text)

    def abandon(self) -> None:
        self.abandoned = True
        if self._answer and not self._answer.done():
            self._answer.set_result(None)

    def new_reward(self) -> float:
        before, self._paid = self._paid, math.fsum(step.reward for step in self.steps)
        return self._paid - before
