"""The episode loop. It names no environment and no back end."""

import hashlib
import time
from collections import deque
from typing import Protocol

from ..agents.core import Turn
from ..envs.core import Task
from ..envs.errors import AgentEvalError
from ..envs.process import EnvProcess
from ..prompts.variables import Round
from .plan import Plan
from .record.episodes import Episode, Step, failed_episode, make_step, scored_episode
from .record.folder import RunWriter


class Listener(Protocol):
    """Follows a run as it is played."""

    def step_played(self, task: Task, index: int, step: Step) -> None: ...

    def episode_ended(self, episode: Episode) -> None: ...


def sampling_seed(seed: int, task_id: str, repeat: int, step: int) -> int:
    """The same for one decision in every run, whatever the order of play. It has 31 bits, which any server takes."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{task_id}/{repeat}/{step}".encode()).digest()[:4]) >> 1


async def play_episode(
    plan: Plan, env: EnvProcess, task: Task, repeat: int, writer: RunWriter, listener: Listener
) -> tuple[Episode, AgentEvalError | None]:
    """Play one task to its end. If the server or the game fails, the episode has no score and comes with the error."""
    config = plan.config
    started_at = time.time()
    history: deque[Round] = deque(maxlen=config.history)
    steps: list[Step] = []
    try:
        observation = await env.reset(task)
        while True:
            index = len(steps)
            seed = sampling_seed(config.seed, task.id, repeat, index)
            turn = Turn(task, index, observation, tuple(history), seed)
            decision = await plan.agent.act(turn)
            transition = await env.step(decision.action)

            frame_file = writer.save_frame(task, repeat, index, observation.frame)
            steps.append(make_step(turn, decision, transition, frame_file))
            listener.step_played(task, index, steps[-1])
            if transition.ending or len(steps) == config.max_steps:
                return scored_episode(task, repeat, started_at, steps, transition), None

            history.append(Round(index, observation, steps[-1].reply or "", decision.action))
            observation = transition.observation
    except AgentEvalError as error:
        return failed_episode(task, repeat, started_at, steps, error), error
