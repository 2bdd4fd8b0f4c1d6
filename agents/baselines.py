"""Players that need no model."""

import asyncio
import hashlib
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import StrictInt, TypeAdapter, ValidationError

from ..envs.actions import ActionSpace
from ..envs.built_in import PLAYERS
from ..envs.core import ScriptedPlayer, Task, World
from ..envs.errors import InputError, did_you_mean
from ..envs.process import EnvProcess, cores
from ..envs.user_files import read_lines, read_text
from .agent import Agent, Decision, Turn
from .core import PlayerInfo
from .player import Player

Script = Sequence[str | None]


def _baseline(name: str, make: Callable[[], Agent], stateless: bool = False, **info: Any) -> Player:
    return Player(PlayerInfo(id=name, backend="baseline", **info), lambda *_: make(), min(cores(), 8), stateless)


class _Choosing(NamedTuple):
    choose: Callable[[Turn], str | None]

    async def act(self, turn: Turn) -> Decision:
        return Decision(self.choose(turn), parsed_by="baseline")


def _choosing(name: str, choose: Callable[[Turn], str | None], **info: Any) -> Player:
    return _baseline(name, lambda: _Choosing(choose), stateless=True, **info)


class _FollowingAdvice:
    def __init__(self, player: ScriptedPlayer) -> None:
        self._player = player
        self._played: str | None = None

    async def act(self, turn: Turn) -> Decision:
        self._played, reason = self._player.advise(self._played, turn.observation)
        return Decision(self._played, parsed_by="baseline", reasoning=reason)


@dataclass
class _Tape:
    """The episodes of a run share a recording for each split, and for each latency that is told at their start."""

    world: World
    recordings: dict[tuple[str, int], Script]
    recording: asyncio.Lock
    actions: Script = ()

    async def act(self, turn: Turn) -> Decision:
        world = self.world.of_split(turn.task.split)
        assert world.tape
        if turn.step == 0:
            key = (turn.task.split, turn.observation.variables.get("latency", 0))
            async with self.recording:
                self.actions = self.recordings[key] = self.recordings.get(key) or await _record(world, key[1])
        return Decision(self.actions[turn.step] if turn.step < len(self.actions) else world.tape.then, "baseline")


async def _record(world: World, latency_tics: int) -> list[str | None]:
    """No decision is ignored here, whatever `--sticky` does to the run."""
    assert world.tape and world.settings.max_steps
    actions = []
    async with EnvProcess(world, frames=False) as game:
        await game.reset(world.tape.task)
        for _ in range(world.settings.max_steps):
            actions.append(await game.expert_action(latency_tics))
            if (await game.step(actions[-1], latency_tics)).ending:
                break
    return actions


def scripted_player(name: str, world: World) -> Callable[[], ScriptedPlayer]:
    if name not in world.scripted_players:
        raise InputError(f"The {name} cannot play {world.settings.env} with these settings. Use the expert.")
    return world.scripted_players[name]


def require_expert(world: World, tasks: Iterable[Task], wanted_by: str) -> None:
    if lacking := [split for split in dict.fromkeys(t.split for t in tasks) if not world.of_split(split).has_expert]:
        raise InputError(
            f"{wanted_by} needs an expert, and there is none for {', '.join(lacking)}. Choose another --env; "
            "--baselines plays whichever experts there are."
        )


def make_baseline(name: str, world: World, tasks: Sequence[Task]) -> Player:
    """The one that `--model` names."""
    baseline, _, argument = name.strip().partition(":")
    baseline, argument = baseline.lower(), argument.strip()
    spaces = {task.split: world.of_split(task.split).actions for task in tasks}
    if baseline in PLAYERS:
        make = scripted_player(baseline, world)
        return _baseline(baseline, lambda: _FollowingAdvice(make()))
    if baseline == "random":
        return _choosing(baseline, lambda turn: turn.observation.any_choice(random.Random(turn.seed)))
    if baseline == "expert":
        require_expert(world, tasks, "--model expert")
        return _choosing(baseline, lambda turn: turn.expert_action, privileged=True)
    if baseline == "tape":
        if lacking := [split for split in spaces if not world.of_split(split).tape]:
            raise InputError(f"There is no tape for {', '.join(lacking)}. Choose another --model or --env.")
        if world.latency.mode == "realtime":
            raise InputError("The game would run on while the tape is recorded. Give --latency in tics.")
        return _baseline(baseline, partial(_Tape, world, {}, asyncio.Lock()))
    if not argument:
        labels = world.actions.labels
        example = f"constant:{labels[0] if labels else 'look'}" if baseline == "constant" else "script:actions.txt"
        raise InputError(f"--model {baseline} needs something after a colon, as in --model {example}.")
    if baseline == "constant":
        actions = {split: _action(argument, space, "--model") for split, space in spaces.items()}
        return _choosing(f"constant:{actions[tasks[0].split]}", lambda turn: actions[turn.task.split])
    scripts = _read_scripts(Path(argument), spaces, tasks)
    revision = hashlib.sha256(read_text(Path(argument), "script").encode()).hexdigest()
    return _choosing(
        f"script:{argument}", lambda turn: (own := scripts[turn.task.id])[turn.step % len(own)], revision=revision
    )


def _action(text: str, space: ActionSpace, where: str) -> str:
    if (label := space.label(text)) is not None:
        return label
    nearest = "" if "+" in text else did_you_mean(text, (label for label in space.labels if "+" not in label))
    raise InputError(
        f"{where}: {text!r} is not one of the {len(space.labels)} actions.{nearest} Use {space.description}."
    )


def _read_scripts(file: Path, spaces: Mapping[str, ActionSpace], tasks: Sequence[Task]) -> dict[str, Script]:
    if file.suffix.lower() != ".json":
        lines = read_lines(file, "script")
        of_split = {
            split: [_action(line, space, f"{file}, line {number}") for number, line in lines]
            for split, space in spaces.items()
        }
        return {task.id: of_split[task.split] for task in tasks}
    try:
        listed = TypeAdapter(dict[str, list[str | StrictInt | None]]).validate_json(read_text(file, "script"))
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f", at {part!r}" for part in problem["loc"][:1])
        raise InputError(f"{file}{place}: {problem['msg']}. It should map each task id to a list of actions.") from None
    listed = {task_id.strip(): actions for task_id, actions in listed.items()}
    if missing := [task.id for task in tasks if not listed.get(task.id)]:
        raise InputError(
            f"{file} has no actions for {len(missing)} of the {len(tasks)} tasks, such as {missing[0]!r}. "
            "Add them, or choose the tasks with --episodes, --seed or --games."
        )
    return {
        task.id: [
            None if action is None else _action(str(action), spaces[task.split], f"{file}, task {task.id}")
            for action in listed[task.id]
        ]
        for task in tasks
    }
