"""The lines of `episodes.jsonl`. `docs/run-folder.md` describes each field."""

import math
import time
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from ...agents.core import Decision, Reply, Turn
from ...envs.core import Task, Transition
from ...prompts.messages import Message, Role


class FrameOf(BaseModel):
    """Stands in a request for the frame of a step."""

    step: int


class RecordedMessage(BaseModel):
    role: Role
    parts: list[str | FrameOf]


class Step(BaseModel):
    observation: str | None
    admissible: tuple[str, ...] | None
    frame: str | None
    frame_sha256: str | None
    request: list[RecordedMessage] | None
    seed: int
    reply: str | None
    reasoning: str | None
    tool_calls: tuple[str, ...]
    action: str | None
    parsed_by: str
    action_admissible: bool | None
    expert_action: str | None
    reward: float
    finish_reason: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    served_model: str | None
    model_s: float | None
    retries: int
    tic_observed: int | None
    tic_applied: int | None
    latency_tics: int | None
    told_latency_tics: int | None
    dropped_frames: int | None
    in_flight: int | None
    lag_s: float | None
    scores: dict[str, float] | None = None
    server: int | None = None
    from_cache: bool = False

    @property
    def delay_tics(self) -> int:
        """From the frame to its action taking effect, with any hold-up. A text world has none."""
        return (self.tic_applied or 0) - (self.tic_observed or 0)

    @property
    def paid_tokens(self) -> int:
        return 0 if self.from_cache else (self.prompt_tokens or 0) + (self.completion_tokens or 0)


class Episode(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    task: str
    split: str
    repeat: int
    task_type: str | None
    game_sha256: str | None
    privileged: bool
    status: Literal["ok", "error"]
    error: str | None = None
    success: bool | None = None
    return_: float | None = Field(default=None, validation_alias="return", serialization_alias="return")
    rounds: int
    ending: str | None = None
    tics: int | None = None
    kills: int | None = None
    cost: float | None = None
    latency_tics: float | None = None
    dropped_frames: int | None = None
    max_lag_s: float | None = None
    last_observation: str | None = None
    started_at: float
    ended_at: float
    steps: list[Step]

    @property
    def recorded_task(self) -> Task:
        return Task(self.task, self.split, sha256=self.game_sha256)


class Timing(NamedTuple):
    latency_tics: int
    in_flight: int | None
    lag_s: float | None


def make_step(
    turn: Turn,
    decision: Decision,
    transition: Transition,
    timing: Timing,
    expert_action: str | None,
    frame_file: str | None,
) -> Step:
    seen, reply = turn.observation, decision.reply or Reply("")
    return Step(
        observation=seen.text,
        admissible=None if seen.text is None else seen.admissible,
        frame=frame_file,
        frame_sha256=seen.frame.pixels_sha256 if seen.frame else None,
        request=None if decision.request is None else [_recorded(message) for message in decision.request],
        seed=turn.seed,
        reply=reply.text if decision.reply else None,
        reasoning=decision.reasoning,
        tool_calls=reply.tool_calls,
        action=decision.action,
        parsed_by=decision.parsed_by,
        action_admissible=None if decision.action is None else decision.action.strip() in seen.admissible,
        expert_action=expert_action,
        reward=transition.reward,
        finish_reason=reply.finish_reason,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        cached_tokens=reply.cached_tokens,
        served_model=reply.served_model,
        model_s=decision.model_s,
        retries=reply.retries,
        tic_observed=seen.tic,
        tic_applied=transition.tic_applied,
        latency_tics=None if seen.tic is None else timing.latency_tics,
        told_latency_tics=seen.variables.get("latency"),
        dropped_frames=transition.dropped_frames,
        in_flight=timing.in_flight,
        lag_s=timing.lag_s,
        scores=None if reply.scores is None else dict(reply.scores),
        server=reply.server,
        from_cache=reply.from_cache,
    )


def scored_episode(
    task: Task, repeat: int, privileged: bool, started_at: float, steps: list[Step], last: Transition
) -> Episode:
    delays = [step.delay_tics for step in steps if step.tic_observed is not None]
    return Episode(
        **_identity(task, repeat, privileged, started_at, steps),
        status="ok",
        success=last.success,
        return_=math.fsum(step.reward for step in steps),
        ending=last.ending or "step_cap",
        tics=last.observation.tic,
        kills=last.kills,
        cost=last.cost,
        latency_tics=fmean(delays) if delays else None,
        dropped_frames=sum(step.dropped_frames or 0 for step in steps) if delays else None,
        max_lag_s=max((step.lag_s for step in steps if step.lag_s is not None), default=None),
        last_observation=last.observation.text,
    )


def failed_episode(
    task: Task, repeat: int, privileged: bool, started_at: float, steps: list[Step], error: Exception
) -> Episode:
    return Episode(**_identity(task, repeat, privileged, started_at, steps), status="error", error=str(error))


def _identity(task: Task, repeat: int, privileged: bool, started_at: float, steps: list[Step]) -> dict[str, Any]:
    return {
        "task": task.id,
        "split": task.split,
        "repeat": repeat,
        "task_type": task.type,
        "game_sha256": task.sha256,
        "privileged": privileged,
        "rounds": len(steps),
        "started_at": started_at,
        "ended_at": time.time(),
        "steps": steps,
    }


def _recorded(message: Message) -> RecordedMessage:
    parts = [part if isinstance(part, str) else FrameOf(step=part.step) for part in message.parts]
    return RecordedMessage(role=message.role, parts=parts)
