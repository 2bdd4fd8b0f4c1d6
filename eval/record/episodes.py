"""Making the lines of `episodes.jsonl` from what was played."""

import math
import time
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

from ...agents.agent import Decision
from ...agents.core import Reply
from ...agents.episode import Episode, FrameOf, RecordedMessage, Step, recorded, reply_fields
from ...agents.model import summed
from ...agents.parsing.published import THOUGHT
from ...envs.core import Observation, Task, Transition
from ...envs.errors import AgentEvalError
from ...envs.latency.sticky import Outcome
from ...envs.metrics import Metric, metric_fields, reduced
from .journal import Unfinished
from .manifest import FORMAT_VERSION

__all__ = ["Episode", "FrameOf", "RecordedMessage", "Step", "failed_episode", "make_step", "scored_episode"]


class Delivery(NamedTuple):
    """How a decision reached the game."""

    latency_tics: int
    sticky: Outcome
    lag_s: float | None = None


def make_step(
    seen: Observation,
    seed: int,
    decision: Decision,
    transition: Transition,
    delivery: Delivery,
    expert_action: str | None,
    frame_file: str | None,
) -> Step:
    command = None if decision.parsed_by == THOUGHT else decision.action
    return Step.model_validate(
        {
            **(reply_fields(decision.reply) if decision.reply else reply_fields(Reply("")) | {"reply": None}),
            **(summed(decision.calls) if decision.calls else {}),
            "calls": list(decision.calls),
            "observation": seen.text,
            "admissible": None if seen.text is None else seen.admissible,
            "frame": frame_file,
            "frame_sha256": seen.frame.pixels_sha256 if seen.frame else None,
            "request": None if decision.request is None else recorded(decision.request),
            "seed": seed,
            "reasoning": decision.reasoning,
            "action": decision.action,
            "parsed_by": decision.parsed_by,
            "action_admissible": None if command is None else command.strip() in seen.admissible,
            "ignored": delivery.sticky.ignored,
            "kept_action": delivery.sticky.action if delivery.sticky.ignored else None,
            "expert_action": expert_action,
            "reward": transition.reward,
            "metrics": transition.metrics,
            "model_s": decision.model_s,
            "tic_observed": seen.tic,
            "tic_applied": transition.tic_applied,
            "latency_tics": None if seen.tic is None else delivery.latency_tics,
            "told_latency_tics": seen.variables.get("latency"),
            "dropped_frames": transition.dropped_frames,
            "in_flight": decision.in_flight,
            "lag_s": delivery.lag_s,
        }
    )


def scored_episode(
    task: Task, privileged: bool, played: Unfinished, last: Transition, metrics: Mapping[str, Metric]
) -> Episode:
    steps = played.steps
    delays = [step.delay_tics for step in steps if step.tic_observed is not None]
    return Episode(
        **_identity(task, privileged, played),
        status="ok",
        success=last.success,
        return_=math.fsum(step.reward for step in steps),
        ending=last.ending or "step_cap",
        tics=last.observation.tic,
        **metric_fields(last),
        metrics=reduced(metrics, (step.metrics for step in steps)),
        latency_tics=fmean(delays) if delays else None,
        dropped_frames=sum(step.dropped_frames or 0 for step in steps) if delays else None,
        max_lag_s=max((step.lag_s for step in steps if step.lag_s is not None), default=None),
        last_observation=last.observation.text,
    )


def failed_episode(task: Task, privileged: bool, played: Unfinished, error: AgentEvalError) -> Episode:
    return Episode(**_identity(task, privileged, played), status="error", error=str(error), error_repeats=error.repeats)


def _identity(task: Task, privileged: bool, played: Unfinished) -> dict[str, Any]:
    return {
        **dict(played),
        "format_version": FORMAT_VERSION,
        "split": task.split,
        "task_type": task.type,
        "game_sha256": task.sha256,
        "privileged": privileged,
        "rounds": len(played.steps),
        "ended_at": time.time(),
    }
