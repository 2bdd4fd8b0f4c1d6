"""The values that a template sees."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..envs.core import Frame, Observation, World
from .conversation import Round
from .markup import ImageSlot


class Derived(NamedTuple):
    """A variable that is made of the others, in worlds that have the one that it `needs`."""

    meaning: str
    needs: str
    value: Callable[[Mapping[str, Any]], Any]


def _quoted_commands(values: Mapping[str, Any]) -> str:
    return "\n ".join(f"'{command}'" for command in values["admissible"])


def _bracketed_rounds(values: Mapping[str, Any], shown: Callable[[str], str] = str) -> str:
    rounds = ((past["step"] + 1, shown(past.get("observation", "")), past["action"]) for past in values["history"])
    return "\n".join(f"[Observation {n}: '{seen}', Action {n}: '{action}']" for n, seen, action in rounds)


PUBLISHED_FIELDS = {
    "task_description": Derived("The same as task", "task", lambda values: values["task"]),
    "current_observation": Derived("The same as observation", "observation", lambda values: values["observation"]),
    "admissible_actions": Derived("The actions on offer, in quotes, one a line", "observation", _quoted_commands),
    "action_history": Derived("The rounds of history, in brackets, one a line", "observation", _bracketed_rounds),
    "history_length": Derived("How many rounds that is", "observation", lambda values: len(values["history"])),
    "step_count": Derived("The same as step", "observation", lambda values: values["step"]),
    "current_step": Derived("step + 1", "observation", lambda values: values["step"] + 1),
    "stripped_observation": Derived(
        "observation with no white space at its ends", "observation", lambda values: values["observation"].strip()
    ),
    "stripped_history": Derived(
        "action_history with such observations", "observation", lambda values: _bracketed_rounds(values, str.strip)
    ),
}
"""As verl-agent fills them. TCOD differs only in stripping, as the last two do."""

_OF_THE_EPISODE = {
    "task_type": "The task's type, or empty",
    "repeat": "Which play of the task this is, from 0",
    "examples": "The texts that --examples has for the task's type",
    "example_turns": "The turns of the first chat that it has for that type",
    "memories": "The texts that --memory returned. A template that uses neither this nor the next gets them first",
    "memory": "The same as one text, under a heading",
    "reflections": "With --agent react_reflexion: the last three",
    "lost_trial": "With that agent, when it asks for a reflection: each action with its answer",
}


def round_fields(world: World) -> tuple[str, ...]:
    return ("step", *world.round_variables, "action", "reply")


def describe_variables(world: World) -> dict[str, str]:
    return reserved_variables(world) | optional_variables(world)


def optional_variables(world: World) -> dict[str, str]:
    """Those whose names a template or `--var` may take for values of its own."""
    fields = {name: field.meaning for name, field in PUBLISHED_FIELDS.items() if field.needs in world.variables}
    others = {name: meaning for name, meaning in (_OF_THE_EPISODE | fields).items() if name not in world.variables}
    return {**world.optional_variables, **others}


def reserved_variables(world: World) -> dict[str, str]:
    return {
        **world.variables,
        "admissible": "The actions on offer",
        "step": "Decisions made so far",
        "max_steps": "Decisions allowed",
        "history": f"The last --history rounds, oldest first, each with {', '.join(round_fields(world))}",
    }


def template_values(
    world: World, observation: Observation, step: int, history: Sequence[Round], used: Collection[str]
) -> dict[str, Any]:
    """Plain data only: a template can reach no object of the harness through it. `used` are the variables it names."""
    rounds, view = [], world.settings.observation
    for past in history:
        seen = _seen(past.observation, past.step, view, text_in_image=True)
        kept = {name: seen[name] for name in world.round_variables}
        rounds.append({**kept, "step": past.step, "action": past.action or "", "reply": past.reply})
    return {
        **_seen(observation, step, view, text_in_image=not any(name in used for name in world.text_variables)),
        "admissible": observation.choices,
        "step": step,
        "max_steps": world.settings.max_steps,
        "history": rounds,
    }


def frames_of(observation: Observation, step: int, history: Sequence[Round]) -> dict[int, Frame]:
    """By step."""
    seen = [(past.step, past.observation) for past in history] + [(step, observation)]
    return {index: shown.frame for index, shown in seen if shown.frame}


def _seen(observation: Observation, step: int, view: str | None, *, text_in_image: bool) -> dict[str, Any]:
    """`view` is the value of `--observation`. The same template serves all three, so that they can be compared."""
    values = dict(observation.variables)
    if observation.text is not None:
        values["observation"] = observation.text
    if observation.frame is not None:
        values["image"] = ImageSlot(step)
    if view in ("text", "both"):
        parts = (view == "both" and values["image"], text_in_image and observation.text)
        values["image"] = "\n".join(str(part) for part in parts if part)
    return values
