"""The contract of a world, as a check that can be run."""

import io
import pickle
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .actions.phrases import normalise
from .contract import checked_env, checked_tasks
from .core import Frame, Observation, Task, Transition, World
from .errors import WorldError
from .latency.delays import told_variables
from .process import Worker
from .registry import build_world, make_world
from .settings import WorldSettings

_NO_COMMAND = "whistle a tune"


def check_world(world: type[World] | str, *, rounds: int = 30, **settings: Any) -> None:
    """Play a few episodes as a run would, and raise `WorldError` at the first thing that breaks the contract.

    A class that `--env` would refuse raises the same `InputError`.

    Args:
        world: A subclass of `World` from a module that can be imported, or a value of `--env`.
        rounds: The most that an episode lasts.
        settings: Those of `RunConfig` for a world, such as `seed=3` or `set={"width": 7}`.
    """
    if isinstance(world, str):
        made = make_world(WorldSettings(env=world, **settings))
    else:
        name = f"python:{getattr(world, '__module__', '')}:{getattr(world, '__qualname__', world)}"
        made = build_world(world, WorldSettings(env=name, **settings), f"The environment {name}")
    first, *others = _checked_tasks(made)
    _require(type(made).__module__ != "__main__", "A game's process cannot import __main__. Import the world by name.")
    try:
        pickle.dumps((made, first))
    except Exception as error:
        raise WorldError(f"A world and its tasks go to other processes, so they must be picklable: {error}") from None
    worker = Worker(partial(checked_env, made, watch=False, frames=True))
    try:
        player = _Player(made, worker.call, rounds)
        fresh = player.play(first, expert="asked")
        player.play(others[0] if others else first, expert="followed")
        for number, (then, now) in enumerate(zip(fresh, player.play(first), strict=False)):
            _require(
                then == now,
                f"Task {first.id} differs after {number} steps when it is played again with the same actions. Seed "
                "all chance from the task, start afresh in reset, and change nothing in expert_action.",
            )
    finally:
        worker.stop()


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WorldError(otherwise)


def _checked_tasks(world: World) -> list[Task]:
    tasks = checked_tasks(world)
    _require(
        tasks == checked_tasks(world), "tasks() gives another list each time. It should follow from the settings alone."
    )
    found = world.find(Task(tasks[0].id, tasks[0].split, sha256=tasks[0].sha256))
    _require(found == tasks[0], "find() should return a task as tasks() has it, from its id, split and hash.")
    return tasks


class _Player:
    def __init__(self, world: World, call: Callable[..., Any], rounds: int) -> None:
        self._whole, self._call = world, call
        self._rounds = min(rounds, world.settings.max_steps or rounds)
        self._images: dict[str, bytes] = {}

    def play(self, task: Task, expert: str | None = None) -> list[Transition]:
        """The first observation as a transition, and then each step's. Models also give no action, or nonsense."""
        self._world = self._whole.of_split(task.split)
        self._actions = self._world.actions
        opening = [] if expert == "followed" else [None] if self._actions.labels else [None, _NO_COMMAND]
        draw, played = random.Random(0), [Transition(self._call("reset", task), reward=0.0)]
        while len(played) <= self._rounds and played[-1].ending is None:
            self._check_observation(seen := played[-1].observation)
            advice = self._call("expert_action", 0) if expert else None
            _require(
                advice in (None, *seen.admissible) or not seen.admissible, f"The expert's {advice!r} is not admissible."
            )
            action = opening.pop(0) if opening else (expert == "followed" and advice) or seen.any_choice(draw)
            played.append(self._call("step", action, 0))
        if played[-1].ending or self._rounds == self._world.settings.max_steps:
            self._check_deciding_metric(played[1:])
        return played

    def _check_observation(self, seen: Observation) -> None:
        reader = self._actions.reader(seen.admissible)
        for action in seen.choices:
            _require(action in seen.admissible, f"{action!r} is among the choices, but is not admissible.")
            read = reader.marked(normalise(action))
            _require(read == action, f"The choice {action!r} is read as {read!r}. Spell it as World.actions does.")
        given = {*seen.variables, *(() if seen.tic is None else told_variables(0))}
        given |= {name for name, part in (("observation", seen.text), ("image", seen.frame)) if part is not None}
        missing = ", ".join(sorted(self._world.variables.keys() - given))
        _require(not missing, f"World.variables declares {missing}, which an observation lacks. Give it, or drop it.")
        unknown = ", ".join(sorted(given - {*self._world.variables, *self._world.optional_variables}))
        _require(not unknown, f"An observation has {unknown}, which no template can show. Add it to World.variables.")
        if seen.frame:
            self._check_frame(seen.frame)

    def _check_frame(self, frame: Frame) -> None:
        from PIL import Image

        try:
            pixels = Image.open(io.BytesIO(frame.data), formats=[frame.format]).tobytes()
        except (OSError, KeyError):
            raise WorldError(f"A frame's data is not a {frame.format} file. Use Frame.from_image.") from None
        same = self._images.setdefault(frame.pixels_sha256, pixels) == pixels
        _require(same, "Two different frames have one pixels_sha256. Use Frame.from_image.")

    def _check_deciding_metric(self, steps: Sequence[Transition]) -> None:
        decides = self._world.deciding_metric
        given = decides not in self._world.metrics or any(decides in step.metrics for step in steps)
        _require(given, f"No step gave {decides}, the deciding metric.")
