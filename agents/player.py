"""Whoever plays a run: a model with its agent, a baseline or a policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from ..envs.built_in import PLAYERS
from ..envs.core import Task
from ..envs.errors import AgentEvalError, SettingError, where_and_what
from .agent import Agent
from .core import PlayerInfo
from .episode import Episode
from .kind import AgentKind
from .memory.core import Memory
from .model import CallLog, Model, ModelSetup
from .reply_checks import ReplyChecks

BASELINES = {
    "random": "Draws evenly from the actions on offer",
    "expert": "Privileged: reads the hidden state, and shows what is possible",
    "tape": "Plays one recording of the expert blind, and shows what can be won without looking",
    **PLAYERS,
    "constant:LABEL": "Plays one action, such as constant:MOVE_FORWARD",
    "script:FILE": "Plays one action a line, round and round; a .json file maps task ids to lists",
}


def player_kind(model: str) -> Literal["baseline", "python", "model"]:
    """For a value of `--model`."""
    name, colon, _ = model.strip().lower().partition(":")
    if name in ("constant", "script") or (name in BASELINES and not colon):
        return "baseline"
    return "python" if name.strip() == "python" else "model"


class Seat(NamedTuple):
    """What a player is given for one episode."""

    slot: int
    """Counted from 0. Each has one episode in flight at a time."""
    task: Task
    earlier: Sequence[Episode]
    """The task's earlier trials."""
    checks: ReplyChecks
    memory: Memory | None = None
    place: int | None = None
    """In its stream, where that learns online."""


@dataclass(frozen=True)
class Player:
    info: PlayerInfo
    agent: Callable[[Seat, CallLog], Agent]
    """Gives the agent of one episode."""
    concurrency: int
    """Episodes in flight that suit it."""
    stateless: bool = False
    """Whether each decision depends on its turn alone, so that it need not be shown a resumed episode's past."""

    @classmethod
    def of_model(cls, setup: ModelSetup, kind: AgentKind) -> Self:
        def agent(seat: Seat, log: CallLog) -> Agent:
            try:
                return kind.make(Model(setup, seat.checks, log, seat.slot), seat.task, seat.earlier)
            except AgentEvalError:
                raise
            except (Exception, SystemExit) as error:
                raise SettingError(f"The agent failed: {where_and_what(error)}") from error

        return cls(setup.backend.info, agent, setup.backend.concurrency, kind.stateless)
