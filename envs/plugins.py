"""Loading a user's world, agent, memory or policy: `python:MODULE:NAME`, or another package's entry point."""

import importlib
import inspect
import sys
from collections.abc import Callable, Container, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from .errors import InputError, did_you_mean, first_problem, where_and_what
from .hashing import path_sha256
from .pairs import read_pair
from .user_code import watch


class Plugin(NamedTuple):
    module: str
    name: str
    package: str | None = None
    """The distribution whose entry point it is."""

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"

    def load(self, kind: str) -> Any:
        """`kind` says what it should be, such as "agent"."""
        if not self.package:
            look_in_working_folder()
        try:
            watch(self.module)
            module = importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            fix = "Repair its package." if self.package else "It should be installed or in the working folder."
            raise InputError(
                f"Cannot import {self.module} for the {kind} {self}: {where_and_what(error)} {fix}"
            ) from error
        if (found := getattr(module, self.name, None)) is None:
            raise InputError(f"{self.module} has no {kind} {self.name!r}.{did_you_mean(self.name, vars(module))}")
        return found

    @property
    def sha256(self) -> str | None:
        """Of its module, once that is loaded."""
        file = getattr(sys.modules[self.module], "__file__", None)
        return path_sha256(Path(file)) if file else None


def look_in_working_folder() -> None:
    """For modules. A console script does not by itself."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)


def in_a_module(spec: str, flag: str, example: str) -> Plugin:
    """`spec` is `python:MODULE:NAME`."""
    _, module, name, *extra = (part.strip() for part in f"{spec}::".split(":"))
    if not (module and name) or any(extra) or module.endswith(".py") or "/" in module:
        raise InputError(f"{flag} python needs a module and a name in it, as in {example}.")
    return Plugin(module, name)


def spelt(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def installed(group: str, built_in: Container[str]) -> dict[str, Plugin]:
    """Those of other packages by name, not yet imported. None can take the name of a built-in one."""
    from importlib import metadata

    points = (point for point in metadata.entry_points(group=group) if spelt(point.name) not in built_in)
    return {spelt(p.name): Plugin(p.module, p.attr or "", p.dist.name if p.dist else p.module) for p in points}


def with_settings(make: Callable[..., Any], pairs: Sequence[str], flag: str, given: int = 0) -> Callable[..., Any]:
    """The settings of a user's agent or memory are the parameters of `make` that follow the `given` ones."""
    parameters = list(inspect.signature(make).parameters.values())[given:]
    known = {each.name: each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    values = dict(map(read_pair, pairs))
    for name, value in values.items():
        if name not in known:
            hint = f"{did_you_mean(name, known)} It has {', '.join(known) or 'none'}."
            raise InputError(f"There is no setting {name!r} for {flag}.{hint}")
        if (kind := known[name].annotation) in (int, float, bool, str):
            try:
                values[name] = TypeAdapter(kind).validate_python(str(value) if kind is str else value)
            except ValidationError as error:
                raise InputError(f"{flag} {name} {first_problem(error)[1]}.") from None
    if lacking := next(
        (name for name, each in known.items() if each.default is each.empty and name not in values), None
    ):
        raise InputError(f"The setting {lacking} has no default. Pass {flag} {lacking}=VALUE.")
    return partial(make, **values)
