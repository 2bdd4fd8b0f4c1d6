"""Making the lines of `episodes.jsonl` from what was played."""

import math
import time
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ...agents.agent import Decision
from ...agents.core import Reply, total_tokens
from ...agents.episode import Call, Episode, Step, reply_fields
from ...agents.parsing.published import THOUGHT
from ...envs.core import Observation, Task, Transition
from ...envs.errors import AgentEvalError
from ...envs.latency.sticky import Outcome
from ...envs.metrics import Metric, reduced
from ..record.journal import Unfinished
from ..record.manifest import FORMAT_VERSION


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
    request = None if decision.request is None else [message.recorded for message in decision.request]
    asked = {"request": request, "seed": seed, **reply_fields(decision.reply or Reply(""))}
    calls = list(decision.calls)
    if decision.reply and not calls:  # The user's own code has asked the model.
        calls = [Call.model_validate({**asked, "purpose": "act"})]
    return Step.model_validate(
        {
            **asked,
            **({} if decision.reply else {"reply": None}),
            **(_summed(calls) if calls else {}),
            "calls": calls,
            "observation": seen.text,
            "admissible": None if seen.text is None else seen.admissible,
            "frame": frame_file,
            "frame_sha256": seen.frame.pixels_sha256 if seen.frame else None,
            "reasoning": decision.reasoning,
            "action": decision.action,
            "parsed_by": decision.parsed_by,
            "action_admissible": seen.admits(command),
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


def _summed(calls: Sequence[Call]) -> dict[str, object]:
    counts = ("prompt_tokens", "completion_tokens", "reasoning_tokens", "cached_tokens")
    return {
        **{name: total_tokens(getattr(call, name) for call in calls) for name in counts},
        "retries": sum(call.retries for call in calls),
        "from_cache": all(call.from_cache for call in calls),
    }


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
        ending=last.ending,
        tics=last.observation.tic,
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
