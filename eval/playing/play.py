"""The bookkeeping of one episode: what the player is shown, and what is written down."""

import hashlib
import time
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass

from ...agents.core import Agent, Decision, Turn
from ...envs.core import Observation, Task, Transition
from ...envs.errors import FatalModelError, ModelError
from ...envs.latency.delays import Delays, with_told_latency
from ...envs.process import RemoteGame
from ...prompts.variables import Round
from ..config import RunConfig
from ..record.episodes import Episode, Step, Timing, failed_episode, make_step, scored_episode
from ..record.folder import frames_folder
from .hosts.core import OnStep
from .traffic import Traffic


@dataclass(frozen=True)
class Table:
    """What all episodes of a run share."""

    config: RunConfig
    agent: Agent
    delays: Delays
    traffic: Traffic
    served_model: str | None
    """The name that replies must carry, where a run is resumed."""


def sampling_seed(seed: int, task_id: str, repeat: int, step: int) -> int:
    """The same for one decision in every run, whatever the order of play. It has 31 bits, which any server takes."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{task_id}/{repeat}/{step}".encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Question:
    turn: Turn
    expected_tics: int
    expert_action: str | None


@dataclass(frozen=True)
class Answer:
    question: Question
    decision: Decision
    latency_tics: int
    in_flight: int | None


class Play:
    def __init__(self, table: Table, slot: int, task: Task, repeat: int, on_step: OnStep) -> None:
        self.task = task
        self._table = table
        self._repeat = repeat
        self._slot = slot
        self._on_step = on_step
        self._delays = table.delays.episode(task.id, repeat)
        self._started_at = time.time()
        self._history: deque[Round] = deque(maxlen=table.config.history)
        self._steps: list[Step] = []
        self._asked = 0
        self._why_stop: str | None = None

    def ends_with(self, transition: Transition) -> bool:
        return transition.ending is not None or self._asked == self._table.config.max_steps

    async def pose(self, env: RemoteGame, observation: Observation) -> Question:
        """Turn the game's current observation into the next turn."""
        if self._why_stop:
            raise ModelError(self._why_stop)
        config, privileged = self._table.config, self._table.agent.info.privileged
        expected_tics = self._delays.expect(observation.tic or 0)
        told_tics = self._delays.tell(expected_tics)
        observation = with_told_latency(observation, told_tics)
        expert_action = None
        if privileged or config.expert_labels:
            # As a player the expert is misled like any other. As a teacher it knows the true delay.
            expert_action = await env.expert_action(told_tics if privileged else expected_tics)
        seed = sampling_seed(config.seed, self.task.id, self._repeat, self._asked)
        hint = expert_action if privileged else None
        turn = Turn(self.task, self._repeat, self._asked, observation, tuple(self._history), seed, hint, self._slot)
        self._asked += 1
        return Question(turn, expected_tics, expert_action if config.expert_labels else None)

    async def ask(self, question: Question) -> Answer:
        with self._table.traffic.request() if self._table.delays.latency.timed else nullcontext() as request:
            decision = await self._table.agent.act(question.turn)
        before, now = self._table.served_model, decision.reply and decision.reply.served_model
        if before and now and now != before:
            raise FatalModelError(f"The server answers as {now!r}, but {before!r} began this run. Serve that model.")
        latency_tics = self._delays.settle(question.expected_tics, decision.model_s or 0)
        return Answer(question, decision, latency_tics, request.peak if request else None)

    def record(self, answer: Answer, transition: Transition, lag_s: float | None = None) -> None:
        turn, decision = answer.question.turn, answer.decision
        frame = turn.observation.frame if self._table.config.frames else None
        frame_file = frame and f"{frames_folder(self.task.id, self._repeat)}/{turn.step:04d}.{frame.format}"
        timing = Timing(answer.latency_tics, answer.in_flight, lag_s)
        step = make_step(turn, decision, transition, timing, answer.question.expert_action, frame_file)
        self._steps.append(step)
        self._history.append(Round(turn.step, turn.observation, step.reply or "", decision.action))
        self._why_stop = self._on_step(turn.step, step, frame)

    def episode(self, outcome: Transition | Exception) -> Episode:
        common = (self.task, self._repeat, self._table.agent.info.privileged, self._started_at, self._steps)
        return failed_episode(*common, outcome) if isinstance(outcome, Exception) else scored_episode(*common, outcome)
