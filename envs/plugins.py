"""Loading a world, an agent or a policy of the user's: `python:MODULE:NAME`, or another package's entry point."""

import hashlib
import importlib
import sys
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from .errors import InputError, did_you_mean, where_and_what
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
        if not self.package and (here := str(Path.cwd())) not in sys.path:
            sys.path.insert(0, here)  # A console script does not look in the working folder.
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


def path_sha256(path: Path) -> str:
    """Of a file, or of the names and hashes of everything in a folder."""
    if path.is_dir():
        listing = "".join(f"{entry.name} {path_sha256(entry)}\n" for entry in sorted(path.iterdir()))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
