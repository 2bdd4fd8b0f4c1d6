"""The values that a template sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..envs.core import Observation, World
from .markup import ImageSlot


@dataclass(frozen=True)
class Round:
    """An earlier decision of the episode. `step` counts from 0."""

    step: int
    observation: Observation
    reply: str
    action: str | None


def round_fields(world: World) -> tuple[str, ...]:
    return ("step", *world.round_variables, "action", "reply")


def describe_variables(world: World) -> dict[str, str]:
    return {
        **world.variables,
        "admissible": "The actions on offer",
        "step": "Decisions made so far",
        "max_steps": "Decisions allowed",
        "history": f"The last --history rounds, oldest first, each with {', '.join(round_fields(world))}",
    }


def template_values(world: World, observation: Observation, step: int, history: Sequence[Round]) -> dict[str, Any]:
    """Plain data only: a template can reach no object of the harness through it."""
    rounds = []
    for past in history:
        seen = _seen(past.observation, past.step)
        kept = {name: seen[name] for name in world.round_variables}
        rounds.append({**kept, "step": past.step, "action": past.action or "", "reply": past.reply})
    return {
        **_seen(observation, step),
        "admissible": observation.choices,
        "step": step,
        "max_steps": world.settings.max_steps,
        "history": rounds,
    }


def _seen(observation: Observation, step: int) -> dict[str, Any]:
    values = dict(observation.variables)
    if observation.text is not None:
        values["observation"] = observation.text
    if observation.frame is not None:
        values["image"] = ImageSlot(step)
    return values
