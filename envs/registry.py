"""The names that `--env` takes: built-in ones, and the entry points of other packages."""

from collections.abc import Mapping
from importlib import metadata
from inspect import isabstract
from typing import NamedTuple

from .actions import ActionSpace
from .alfworld.world import Alfworld
from .core import ActionKind, World
from .doom.world import DeadlyCorridor
from .errors import InputError, did_you_mean
from .metrics import Metric
from .settings import WorldSettings


class Entry(NamedTuple):
    world: type[World]
    description: str


ENVS = {
    "deadly_corridor": Entry(DeadlyCorridor, "ViZDoom: fight down a corridor to the vest, from frames"),
    "alfworld": Entry(Alfworld, "ALFWorld: the seen, unseen and hard splits, 395 text games"),
    "alfworld_seen": Entry(Alfworld, "140 games in rooms that also occur in train"),
    "alfworld_unseen": Entry(Alfworld, "134 games in new rooms"),
    "alfworld_hard": Entry(Alfworld, "121 train games from TCOD's hard list"),
    "alfworld_train": Entry(Alfworld, "3553 games"),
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


def make_world(settings: WorldSettings) -> World:
    name = _spelt(settings.env)
    world = ENVS[name].world if name in ENVS else _load(name, settings.env)
    return world(settings.model_copy(update={"env": name}))


def actions_of(world: World) -> ActionSpace:
    """A world that names only its `action_kind` may also use `actions` for something of its own."""
    if isinstance(world.actions, ActionSpace) and world.actions is not World.actions:
        return world.actions
    return built_in_actions("buttons") if world.action_kind == "buttons" else World.actions


def built_in_actions(kind: ActionKind) -> ActionSpace:
    return (DeadlyCorridor if kind == "buttons" else Alfworld).actions


def _load(name: str, given: str) -> type[World]:
    installed = installed_envs()
    if name not in installed:
        known = [*ENVS, *installed]
        raise InputError(f"Unknown environment {given!r}.{did_you_mean(name, known)} Known: {', '.join(known)}.")
    source = f"The environment {name} ({installed[name].value})"
    try:
        world = installed[name].load()
    except Exception as error:
        raise InputError(
            f"{source} cannot be imported: {type(error).__name__}: {error}. Repair its package."
        ) from error
    if not (isinstance(world, type) and issubclass(world, World)) or isabstract(world):
        raise InputError(f"{source} should be a subclass of agent_eval.envs.World with tasks and make_env.")
    if missing := World.defaults.keys() - world.defaults.keys() - {"episodes"}:
        raise InputError(f"{source} has no default for {', '.join(sorted(missing))}. Start from World.defaults.")
    if not (isinstance(world.metrics, Mapping) and all(isinstance(each, Metric) for each in world.metrics.values())):
        raise InputError(f"{source} should have metrics that map each name to an agent_eval.envs.Metric.")
    if taken := world.metrics.keys() & {"success", "return", "rounds"}:
        raise InputError(f"{source} has a metric named {min(taken)}, which every world has already. Rename it.")
    if world.deciding_metric not in (None, *(deciding := ("success", "return", *world.metrics))):
        raise InputError(
            f"{source} has the deciding_metric {world.deciding_metric!r}. Use one of {', '.join(deciding)}."
        )
    return world
