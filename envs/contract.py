"""Checking the values of a user's world, once, where they enter. A run and `check_world` both go through this."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from . import user_code
from .core import Env, Frame, Observation, Task, Transition, World
from .errors import AgentEvalError, ContractError, InputError, WorldError, place_of, where_and_what
from .metrics import checked_metrics, reduced

Kind = tuple[Callable[[Any], bool], str]
"""A test, and what passes it."""


def _of(kind: Any, words: str) -> Kind:
    return lambda value: isinstance(value, kind), words


_TEXT, _MAYBE_TEXT, _MAYBE_WHOLE = (
    _of(str, "text"),
    _of(str | None, "text or None"),
    _of(Integral | None, "a whole number"),
)
_ACTIONS: Kind = (lambda v: isinstance(v, tuple | list) and all(isinstance(a, str) for a in v), "a tuple of texts")
_FIELDS: dict[type, dict[str, Kind]] = {
    Task: {"id": _TEXT, "split": _TEXT, "type": _MAYBE_TEXT, "sha256": _MAYBE_TEXT},
    Observation: {
        "admissible": _ACTIONS,
        "choices": _ACTIONS,
        "text": _MAYBE_TEXT,
        "frame": _of(Frame | None, "a Frame, as from Frame.from_image, or None"),
        "tic": _MAYBE_WHOLE,
        "variables": _of(Mapping, "a dict"),
    },
    Transition: {
        "observation": _of(Observation, "an Observation, even at the end"),
        "reward": _of(Real, "a finite number"),
        "ending": (lambda v: v is None or (isinstance(v, str) and v != ""), 'None, or at the end a word such as "won"'),
        "success": (lambda v: not isinstance(v, str) and getattr(v, "ndim", 0) == 0 and v in (0, 1), "True or False"),
        "tic_applied": _MAYBE_WHOLE,
        "dropped_frames": _MAYBE_WHOLE,
    },
}


def _require(world: World, method: Any, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise _slip(world, method, f"it should give {kind.__name__}(...), not {value!r:.80}")
    for name, (holds, wanted) in _FIELDS[kind].items():
        if not holds(field := getattr(value, name)):
            raise _slip(world, method, f"{kind.__name__}.{name} should be {wanted}, not {field!r:.80}")


def _slip(world: World, method: Any, what: str, error: type[WorldError] = ContractError) -> WorldError:
    return error(f"The environment {world.settings.env}, in {method.__name__}{place_of(method)}: {what}.")


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """For a call of the user's code in this process."""
    try:
        yield
    except AgentEvalError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} failed: {where_and_what(error)}") from error


def checked_tasks(world: World) -> list[Task]:
    """Records, seeds and comparisons know a task by its id alone."""
    if user_code.is_ours(type(world)):
        tasks = world.tasks()
    else:
        with blaming(f"The environment {world.settings.env}"):
            given: Any = world.tasks()
            tasks = list(given) if isinstance(given, Iterable) else []
        if not tasks:
            raise _slip(world, world.tasks, "it should give a list of at least one Task")
        for task in tasks:
            _require(world, world.tasks, task, Task)
    if twice := [task_id for task_id, count in Counter(task.id for task in tasks).items() if count > 1]:
        splits = " and ".join(dict.fromkeys(task.split for task in tasks if task.id == twice[0]))
        raise ContractError(
            f"{world.settings.env} has the task id {twice[0]!r} more than once, in {splits}. Give every task an id of "
            "its own, such as SPLIT/ID."
        )
    return tasks


def checked_env(world: World, *, watch: bool, frames: bool) -> Env:
    """Called in the game's process."""
    if user_code.is_ours(type(world)):
        return world.make_env(watch=watch, frames=frames)
    user_code.watch(type(world).__module__)
    return CheckedEnv(world, world.make_env(watch=watch, frames=frames))


class CheckedEnv:
    def __init__(self, world: World, env: Any) -> None:
        if lacking := [name for name in ("reset", "step") if not callable(getattr(env, name, None))]:
            raise _slip(world, world.make_env, f"it should give a game with a method {lacking[0]}, not {env!r:.80}")
        self._whole, self._env = world, env

    def reset(self, task: Task) -> Observation:
        self._world, self._steps = self._whole.of_split(task.split), list[tuple[float, dict[str, float]]]()
        return self._observation(self._env.reset, self._env.reset(task), goes_on=True)

    def step(self, action: str | None, latency_tics: int) -> Transition:
        return self._transition(self._env.step, self._env.step(action, latency_tics))

    def submit(self, action: str | None, latency_tics: int) -> int:
        return self._env.submit(action, latency_tics)

    def run(self, max_tics: int) -> Transition:
        return self._transition(self._env.run, self._env.run(max_tics))

    def expert_action(self, latency_tics: int) -> str | None:
        if not isinstance(action := self._env.expert_action(latency_tics), str | None):
            raise _slip(self._whole, self._env.expert_action, f"it should give text or None, not {action!r:.80}")
        return action

    def close(self) -> None:
        self._env.close()

    def files_read(self) -> set[str]:
        """Without those in this process's scratch folder."""
        files = user_code.files_of(type(self._whole).__module__)
        return {file for file in files if not Path(file).is_relative_to(Path.cwd())}

    def _observation(self, method: Any, seen: Any, goes_on: bool) -> Observation:
        _require(self._whole, method, seen, Observation)
        if goes_on and not seen.choices and (seen.admissible or self._world.actions.labels):
            raise _slip(self._whole, method, "an episode that goes on needs at least one action in choices")
        return replace(seen, admissible=tuple(seen.admissible), choices=tuple(seen.choices))

    def _transition(self, method: Any, step: Any) -> Transition:
        _require(self._whole, method, step, Transition)
        if not math.isfinite(step.reward):
            raise _slip(self._whole, method, f"a reward should be a finite number, not {step.reward}", WorldError)
        seen = self._observation(method, step.observation, goes_on=step.ending is None)
        self._steps.append((step.reward, checked_metrics(self._world.metrics, step) if step.round_over else {}))
        if step.ending or (method == self._env.step and len(self._steps) == self._world.settings.max_steps):
            self._require_within_ranges(method, whole=step.ending is not None)
        return replace(step, observation=seen, reward=float(step.reward), success=bool(step.success))

    def _require_within_ranges(self, method: Any, whole: bool) -> None:
        """Intervals and verdicts rely on them. An episode that a low --max-steps cut short may fall short of them."""
        world, (rewards, metrics) = self._world, zip(*self._steps, strict=True)
        totals = reduced(world.metrics, metrics) | {"return": math.fsum(rewards)}
        ranges = {name: metric.range for name, metric in world.metrics.items()} | {"return": world.return_range}
        short = not whole and len(rewards) < world.defaults["max_steps"]
        for name, value in totals.items():
            low, high = ends = tuple(ranges[name] or (value, value))
            if not min(ends + (0,) * short) - 1e-9 <= value <= max(ends + (0,) * short) + 1e-9:
                outside = f"an episode's {name} is {value:g}, outside its range of {low:g} to {high:g}. Widen that"
                raise _slip(self._whole, method, outside, WorldError)
