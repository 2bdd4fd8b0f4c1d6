"""The names that `--memory` takes."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...envs.errors import InputError, did_you_mean
from ...envs.plugins import Plugin, in_a_module, with_settings
from ...prompts.catalog import AGENT_TEMPLATES
from ..kind import require_count
from ..settings import MemorySettings
from .builtin import Lessons, Recent, Rules, Similar
from .core import Memory, Render

MEMORIES = {
    "recent:K": "The last K episodes: the goal, the actions and the outcome",
    "similar:K": "The K episodes whose goals are most like this one, by BM25",
    "lessons:K": "K short lessons that the model drew from such episodes",
    "rules": "Up to 20 rules that the model adds to, edits and votes on",
    "python:MODULE:CLASS": "Your own",
}
_COUNTED = {"recent": Recent, "similar": Similar, "lessons": Lessons}
_ASKING = {"lessons": ["lesson"], "rules": ["rules"]}


class FoundMemory(NamedTuple):
    make: Callable[[Render], Memory]
    templates: Mapping[str, Path]
    plugin: Plugin | None = None


def find_memory(settings: MemorySettings) -> FoundMemory:
    name, colon, count = settings.memory.partition(":")
    templates = {each: AGENT_TEMPLATES / f"{each}.jinja" for each in ("memories", "episode", *_ASKING.get(name, ()))}
    set_up = partial(with_settings, pairs=settings.memory_set, flag="--memory-set")
    if name == "python":
        plugin = in_a_module(settings.memory, "--memory", "python:my_memory:MyMemory")
        kind = plugin.load("memory")
        if not all(callable(getattr(kind, method, None)) for method in ("recall", "learn")):
            raise InputError(f"{plugin} should be a class with the methods recall(start) and learn(episodes, model).")
        own = set_up(kind)
        return FoundMemory(lambda _: own(), templates, plugin)
    if name in _COUNTED:
        require_count(name, number := int(count) if count.isdecimal() and len(count) < 10 else 0, least=1)
        return FoundMemory(set_up(partial(_COUNTED[name], number), given=1), templates)
    if name == "rules" and not colon:
        return FoundMemory(set_up(Rules, given=1), templates)
    hint = did_you_mean(name, [*_COUNTED, "rules"])
    raise InputError(f"Unknown memory {settings.memory!r:.200}.{hint} Known: none, {', '.join(MEMORIES)}.")
