"""Making the world that `--env` names."""

from collections.abc import Mapping
from inspect import getfile, isabstract
from pathlib import Path
from typing import Any

from . import built_in
from .actions import ActionSpace
from .contract import blaming
from .core import World
from .errors import InputError, did_you_mean
from .hashing import path_sha256
from .metrics import Metric
from .plugins import Plugin, in_a_module, installed, spelt
from .settings import Settings, WorldSettings
from .user_code import files_of, is_ours, watch


def installed_envs() -> dict[str, Plugin]:
    return installed("agent_eval.envs", built_in.ENVS)


def providing_packages(env: str) -> list[str]:
    plugin = None if built_in.entry_of(env) else installed_envs().get(env)
    return [plugin.package] if plugin and plugin.package else []


def built_in_class(env: str) -> type[World] | None:
    entry = built_in.entry_of(env)
    return entry and built_in.load(entry.world)


def source_versions(world: World) -> dict[str, str]:
    """A world from a module has no version, so the hash of its file stands in."""
    if not world.settings.env.startswith("python:"):
        return dict(world.file_hashes)
    return {**world.file_hashes, "world": path_sha256(Path(getfile(type(world))))[:12]}


def files_of_world(world: World) -> set[str]:
    """Those that a world of the user's has read in this process."""
    return set() if is_ours(type(world)) else files_of(type(world).__module__)


def make_world(settings: WorldSettings) -> World:
    given, colon, file = settings.env.partition(":")
    name = spelt(given)
    if (not colon or name in built_in.WITH_AN_ARGUMENT) and (kind := built_in_class(name)):
        return kind(settings.changed({"env": name + colon + file}))
    if name == "python":
        plugin = in_a_module(settings.env, "--env", "python:catch:Catch for the class Catch in the file catch.py")
        name = f"python:{plugin}"
    elif colon or not (plugin := installed_envs().get(name)):
        known = [*built_in.ENVS, *installed_envs()]
        own = " or ".join([*map(":".join, built_in.WITH_AN_ARGUMENT.items()), "python:MODULE:CLASS"])
        raise InputError(
            f"Unknown environment {settings.env!r}.{did_you_mean(name, known)} Known: {', '.join(known)}. "
            f"Give your own as {own}."
        )
    source = f"The environment {name}" + f" ({plugin})" * bool(plugin.package)
    return build_world(plugin.load("environment"), settings.changed({"env": name}), source)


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
    if not isinstance(world.actions, ActionSpace):
        raise InputError(f"{source} should have actions such as Commands() or Buttons(...), not {world.actions!r:.80}.")
    if not (isinstance(world.metrics, Mapping) and all(isinstance(each, Metric) for each in world.metrics.values())):
        raise InputError(f"{source} should have metrics that map names to Metric(...), not {world.metrics!r:.80}.")
    if taken := world.metrics.keys() & {"success", "return", "rounds"}:
        raise InputError(f"{source} has a metric named {min(taken)}, which every world has already. Rename it.")
    if world.deciding_metric not in (None, *(known := ("success", "return", *world.metrics))):
        raise InputError(f"{source} has the deciding_metric {world.deciding_metric!r}. Use one of {', '.join(known)}.")
    return world
