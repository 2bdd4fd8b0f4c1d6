"""The names that `--agent` takes: built-in ones, the user's own, and the entry points of other packages."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..envs.errors import InputError, did_you_mean
from ..envs.plugins import Plugin, in_a_module, installed, spelt, with_settings
from .builtin.chunk import chunk
from .builtin.notes import notes
from .builtin.reflexion import react_reflexion, reflexion
from .builtin.retry import retry
from .builtin.single import single
from .builtin.tools import tools
from .builtin.vote import vote
from .kind import AgentKind

AGENTS = {
    "single": "One request a round",
    "retry:N": "Asks again, up to N more times, when a reply has no admissible action",
    "vote:N": "Samples N replies at once, and plays the commonest action",
    "notes": "Rewrites notes of its own before each action",
    "tools": "Native function calling, with observations as tool results",
    "chunk:N": "Asks for up to N actions, and plays them in turn",
    "reflexion:N": "Up to N trials of a task, with a written reflection after each loss",
    "react_reflexion:N": "The same as the paper's code does it, for --protocol reflexion",
    "python:MODULE:FACTORY": "Your own",
}
_PLAIN = {"single": single, "notes": notes(), "tools": tools}
_COUNTED: dict[str, Callable[[int], AgentKind]] = {"retry": retry, "vote": vote, "chunk": chunk, "reflexion": reflexion}
_COUNTED |= {"react_reflexion": react_reflexion}


class FoundAgent(NamedTuple):
    kind: AgentKind
    plugin: Plugin | None = None
    """Unless it is built in."""


def installed_agents() -> dict[str, Plugin]:
    return installed("agent_eval.agents", (*_PLAIN, *_COUNTED, "python"))


def find_agent(spec: str, settings: Sequence[str] = ()) -> FoundAgent:
    """For the values of the settings `agent` and `agent_set`."""
    kind, plugin = _named(spec)
    return FoundAgent(replace(kind, make=with_settings(kind.make, settings, "--agent-set", given=3)), plugin)


def _named(spec: str) -> FoundAgent:
    name, colon, count = spec.partition(":")
    if name == "python":
        return _loaded(in_a_module(spec, "--agent", "python:my_agent:MyAgent"))
    if name in _COUNTED:
        return FoundAgent(_COUNTED[name](int(count) if count.isdecimal() and len(count) < 10 else 0))
    others = {} if name in _PLAIN else installed_agents()
    if name not in _PLAIN and spelt(name) not in others:
        hint = did_you_mean(name, [*_PLAIN, *_COUNTED, *others])
        raise InputError(f"Unknown agent {spec!r:.200}.{hint} Known: {', '.join([*AGENTS, *others])}.")
    if colon:
        raise InputError(f"The agent {name} takes no number. Pass --agent {name}.")
    return FoundAgent(_PLAIN[name]) if name in _PLAIN else _loaded(others[spelt(name)])


def _loaded(plugin: Plugin) -> FoundAgent:
    found = plugin.load("agent")
    if not (isinstance(found, AgentKind) or _is_factory(found)):
        raise InputError(
            f"{plugin} should be an AgentKind, or a class or plain function of (model, task, earlier) "
            "that makes an agent."
        )
    return FoundAgent(found if isinstance(found, AgentKind) else AgentKind(found), plugin)


def _is_factory(found: Any) -> bool:
    try:
        inspect.signature(found).bind_partial("model", "task", "earlier")
    except (TypeError, ValueError):
        return False
    return not inspect.iscoroutinefunction(found)
