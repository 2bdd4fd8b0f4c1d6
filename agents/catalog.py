"""The names that `--agent` takes: built-in ones, the user's own, and the entry points of other packages."""

import inspect
from collections.abc import Callable
from importlib import metadata
from typing import Any, NamedTuple

from ..envs.errors import InputError, did_you_mean
from .builtin.chunk import chunk
from .builtin.notes import notes
from .builtin.react_reflexion import react_reflexion
from .builtin.reflexion import reflexion
from .builtin.retry import retry
from .builtin.single import single
from .builtin.tools import tools
from .builtin.vote import vote
from .importing import import_module, module_sha256, split_spec
from .kind import AgentKind

ENTRY_POINTS = "agent_eval.agents"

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
    module_sha256: str | None = None
    """Of the module that names it, unless it is built in."""
    packages: tuple[str, ...] = ()
    module: str | None = None


def installed_agents() -> dict[str, metadata.EntryPoint]:
    """Those of other packages, not yet imported. None can take the name of a built-in one."""
    points = {point.name.lower(): point for point in metadata.entry_points(group=ENTRY_POINTS)}
    return {name: point for name, point in points.items() if name not in (*_PLAIN, *_COUNTED, "python")}


def find_agent(spec: str) -> FoundAgent:
    """`spec` is a value of the setting `agent`."""
    name, colon, count = spec.partition(":")
    if name == "python":
        return _imported(*split_spec(spec, "--agent", "python:my_agent:MyAgent"))
    if name in _COUNTED:
        return FoundAgent(_COUNTED[name](int(count) if count.isdecimal() and len(count) < 10 else 0))
    installed = {} if name in _PLAIN else installed_agents()
    if name not in _PLAIN and name not in installed:
        hint = did_you_mean(name, [*_PLAIN, *_COUNTED, *installed])
        raise InputError(f"Unknown agent {spec!r:.200}.{hint} Known: {', '.join([*AGENTS, *installed])}.")
    if colon:
        raise InputError(f"The agent {name} takes no number. Pass --agent {name}.")
    if name in _PLAIN:
        return FoundAgent(_PLAIN[name])
    point = installed[name]
    return _imported(point.module, point.attr or "")._replace(packages=(point.dist.name,) if point.dist else ())


def _imported(module_name: str, name: str) -> FoundAgent:
    module = import_module(module_name)
    found: Any = getattr(module, name, None)
    if found is None:
        raise InputError(f"{module_name} has no agent {name!r}.{did_you_mean(name, vars(module))}")
    if not (isinstance(found, AgentKind) or _is_factory(found)):
        raise InputError(
            f"{module_name}:{name} should be an AgentKind, or a class or plain function of (model, task, earlier) "
            "that makes an agent."
        )
    return FoundAgent(
        found if isinstance(found, AgentKind) else AgentKind(found), module_sha256(module), module=module_name
    )


def _is_factory(found: Any) -> bool:
    try:
        inspect.signature(found).bind("model", "task", "earlier")
    except (TypeError, ValueError):
        return False
    return not inspect.iscoroutinefunction(found)
