"""Players that need no model."""

import hashlib
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import StrictInt, TypeAdapter, ValidationError

from ..envs.actions import ActionSpace
from ..envs.core import ScriptedPlayer, Task, World
from ..envs.errors import InputError, did_you_mean
from ..envs.latency.modes import parse_latency
from ..envs.process import cores
from ..envs.registry import actions_of
from ..envs.user_files import read_lines, read_text
from .agent import Agent, Decision, Player, Turn
from .core import PlayerInfo
from .tape import TapePlayer

BASELINES = {
    "random": "Draws evenly from the actions on offer",
    "expert": "Privileged: reads the hidden state, and shows what is possible",
    "tape": "Doom: plays one recording of the expert blind, and shows what can be won without looking",
    "explorer": "ALFWorld: searches the room from the text alone, and gives a reason for each move",
    "constant:LABEL": "Plays one action, such as constant:MOVE_FORWARD",
    "script:FILE": "Plays one action a line, round and round; a .json file maps task ids to lists",
}

Script = Sequence[str | None]


class Baseline:
    def __init__(self, info: PlayerInfo, choose: Callable[[Turn], str | None]) -> None:
        self.info = info
        self.concurrency = min(cores(), 8)
        self._choose = choose

    async def act(self, turn: Turn) -> Decision:
        return Decision(self._choose(turn), parsed_by="baseline")


class Scripted:
    """A baseline that the world brings. It remembers what it has seen, so each episode gets an agent of its own."""

    def __init__(self, name: str, make: Callable[[], ScriptedPlayer]) -> None:
        self.info = PlayerInfo(id=name, backend="baseline")
        self.concurrency = min(cores(), 8)
        self._make = make

    def new_agent(self) -> Agent:
        return _FollowingAdvice(self._make())


class _FollowingAdvice:
    def __init__(self, player: ScriptedPlayer) -> None:
        self._player = player
        self._played: str | None = None

    async def act(self, turn: Turn) -> Decision:
        self._played, reason = self._player.advise(self._played, turn.observation)
        return Decision(self._played, parsed_by="baseline", reasoning=reason)


def scripted_player(name: str, world: World) -> Callable[[], ScriptedPlayer]:
    if name not in world.scripted_players:
        raise InputError(
            f"The {name} cannot play {world.settings.env} with these settings. It needs ALFWorld and its templated "
            "goals. Use the expert."
        )
    return world.scripted_players[name]


def require_expert(world: World, tasks: Iterable[Task], wanted_by: str) -> None:
    if lacking := [split for split in dict.fromkeys(t.split for t in tasks) if not world.of_split(split).has_expert]:
        raise InputError(
            f"{wanted_by} needs an expert, and there is none for {', '.join(lacking)}. Choose another --env; "
            "--baselines plays whichever experts there are."
        )


def names_baseline(name: str) -> bool:
    name = name.strip().lower()
    return name in ("random", "expert", "explorer", "tape") or name.partition(":")[0] in ("constant", "script")


def make_baseline(name: str, world: World, tasks: Sequence[Task]) -> Player | Scripted | None:
    """The baseline that `--model` names, or `None` if it names a model."""
    if not names_baseline(name):
        return None
    baseline, _, argument = name.strip().partition(":")
    baseline, argument = baseline.lower(), argument.strip()
    spaces = {task.split: actions_of(world.of_split(task.split)) for task in tasks}
    if baseline == "explorer":
        return Scripted(baseline, scripted_player(baseline, world))
    if baseline == "random":
        info = PlayerInfo(id="random", backend="baseline")
        return Baseline(info, lambda turn: random.Random(turn.seed).choice(turn.observation.choices))
    if baseline == "expert":
        require_expert(world, tasks, "--model expert")
        return Baseline(PlayerInfo(id="expert", backend="baseline", privileged=True), lambda turn: turn.expert_action)
    if baseline == "tape":
        if lacking := [split for split in spaces if not world.of_split(split).tape]:
            raise InputError(f"There is no tape for {', '.join(lacking)}. It needs a Doom scenario that has an expert.")
        if parse_latency(world.settings.latency or 0).mode == "realtime":
            raise InputError("The game would run on while the tape is recorded. Give --latency in tics.")
        return TapePlayer(world)
    if not argument:
        labels = actions_of(world).labels
        example = f"constant:{labels[0] if labels else 'look'}" if baseline == "constant" else "script:actions.txt"
        raise InputError(f"--model {baseline} needs something after a colon, as in --model {example}.")
    if baseline == "constant":
        actions = {split: _action(argument, space, "--model") for split, space in spaces.items()}
        info = PlayerInfo(id=f"constant:{actions[tasks[0].split]}", backend="baseline")
        return Baseline(info, lambda turn: actions[turn.task.split])
    scripts = _read_scripts(Path(argument), spaces, tasks)
    revision = hashlib.sha256(read_text(Path(argument), "script").encode()).hexdigest()
    info = PlayerInfo(id=f"script:{argument}", backend="baseline", revision=revision)
    return Baseline(info, lambda turn: scripts[turn.task.id][turn.step % len(scripts[turn.task.id])])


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
