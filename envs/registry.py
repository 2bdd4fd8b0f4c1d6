"""The names that `--env` takes: built-in ones, and the entry points of other packages."""

import hashlib
import re
import sys
from importlib import metadata
from inspect import getfile, isabstract
from pathlib import Path
from typing import Any, NamedTuple

from .actions import ActionSpace
from .alfworld.world import Alfworld
from .contract import blaming
from .core import ActionKind, World
from .doom.scenarios import SCENARIOS, SUITE
from .doom.world import Doom
from .errors import InputError, did_you_mean, where_and_what
from .metrics import metrics_of
from .settings import Settings, WorldSettings
from .user_code import files_of, is_ours, watch


class Entry(NamedTuple):
    world: type[World]
    description: str


ENVS = {
    **{name: Entry(Doom, f"ViZDoom: {scenario.description}") for name, scenario in SCENARIOS.items()},
    SUITE: Entry(Doom, "Those nine scenarios, each with a score of its own"),
    "alfworld": Entry(Alfworld, "ALFWorld: the seen, unseen and hard splits, 395 text games"),
    "alfworld_seen": Entry(Alfworld, "140 games in rooms that also occur in train"),
    "alfworld_unseen": Entry(Alfworld, "134 games in new rooms"),
    "alfworld_valid": Entry(Alfworld, "The seen and unseen splits, 274 games"),
    "alfworld_hard": Entry(Alfworld, "121 train games from TCOD's hard list"),
    "alfworld_train": Entry(Alfworld, "3553 games"),
    "alfworld_dev": Entry(Alfworld, "3432 train games without the hard ones, for choosing a prompt or training"),
    "alfworld_demo": Entry(Alfworld, "Six small games that come with agent-eval; not a benchmark"),
}


ENTRY_POINTS = "agent_eval.envs"


def _spelt(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def installed_envs() -> dict[str, metadata.EntryPoint]:
    """Those of other packages, not yet imported. None can take the name of a built-in one."""
    points = {_spelt(point.name): point for point in metadata.entry_points(group=ENTRY_POINTS)}
    return {name: point for name, point in points.items() if name not in ENVS}


def providing_packages(env: str) -> list[str]:
    point = None if env in ENVS else installed_envs().get(env)
    return [point.dist.name] if point and point.dist else []


def source_versions(world: World) -> dict[str, str]:
    """A world from a module has no version, so the hash of its file stands in."""
    if not world.settings.env.startswith("python:"):
        return dict(world.file_hashes)
    return {**world.file_hashes, "world": hashlib.sha256(Path(getfile(type(world))).read_bytes()).hexdigest()[:12]}


def files_of_world(world: World) -> set[str]:
    """Those that a world of the user's has read in this process."""
    return set() if is_ours(type(world)) else files_of(type(world).__module__)


def make_world(settings: WorldSettings) -> World:
    name = _spelt(settings.env)
    if name in ENVS:
        return ENVS[name].world(settings.model_copy(update={"env": name}))
    if name.partition(":")[0].strip() == SUITE:
        return Doom(settings.model_copy(update={"env": f"{SUITE}:{settings.env.partition(':')[2]}"}))
    if name.partition(":")[0] == "python":
        point = _in_a_module(settings.env)
        name, fix = point.name, "It should be installed or in the working folder."
        source = f"The environment {name}"
    elif point := installed_envs().get(name):
        source, fix = f"The environment {name} ({point.value})", "Repair its package."
    else:
        known = [*ENVS, *installed_envs()]
        raise InputError(
            f"Unknown environment {settings.env!r}.{did_you_mean(name, known)} Known: {', '.join(known)}. "
            "Give your own as doom:FILE.cfg or python:MODULE:CLASS."
        )
    try:
        watch(point.module)
        loaded = point.load()
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} cannot be imported: {where_and_what(error)} {fix}") from error
    return build_world(loaded, settings.model_copy(update={"env": name}), source)


def _in_a_module(env: str) -> metadata.EntryPoint:
    value = ":".join(part.strip() for part in env.split(":")[1:])
    if not re.fullmatch(r"\w[\w.]*(?<!\.py):\w+", value):
        raise InputError("--env python needs a module and a class, as in python:catch:Catch for the file catch.py.")
    if (here := str(Path.cwd())) not in sys.path:  # A console script does not look in the working folder.
        sys.path.insert(0, here)
    return metadata.EntryPoint(f"python:{value}", value, ENTRY_POINTS)


def build_world(kind: Any, settings: WorldSettings, source: str) -> World:
    """A world of someone else's, whose declarations are checked. `source` names it in a message."""
    if not (isinstance(kind, type) and issubclass(kind, World)) or isabstract(kind):
        raise InputError(f"{source} should be a subclass of agent_eval.envs.World with tasks and make_env.")
    if missing := World.defaults.keys() - kind.defaults.keys() - {"episodes"}:
        raise InputError(f"{source} has no default for {', '.join(sorted(missing))}. Start from World.defaults.")
    if not (isinstance(kind.OwnSettings, type) and issubclass(kind.OwnSettings, Settings)):
        raise InputError(f"{source} should have OwnSettings that are a subclass of agent_eval.envs.Settings.")
    if required := [name for name, field in kind.OwnSettings.model_fields.items() if field.is_required()]:
        raise InputError(f"{source} has no default for its setting {required[0]}. Give it one.")
    watch(kind.__module__)
    with blaming(source):
        world = kind(settings)
    if taken := metrics_of(world).keys() & {"success", "return", "rounds"}:
        raise InputError(f"{source} has a metric named {min(taken)}, which every world has already. Rename it.")
    if world.deciding_metric not in (None, *(known := ("success", "return", *metrics_of(world)))):
        raise InputError(f"{source} has the deciding_metric {world.deciding_metric!r}. Use one of {', '.join(known)}.")
    return world


def actions_of(world: World) -> ActionSpace:
    """A world that names only its `action_kind` may also use `actions` for something of its own."""
    if isinstance(world.actions, ActionSpace) and world.actions is not World.actions:
        return world.actions
    return built_in_actions("buttons") if world.action_kind == "buttons" else World.actions


def built_in_actions(kind: ActionKind) -> ActionSpace:
    return (Doom if kind == "buttons" else Alfworld).actions
