"""Importing the user's own code, as in `python:MODULE:FACTORY`."""

import hashlib
import importlib
import sys
from pathlib import Path
from types import ModuleType

from ..envs.errors import InputError, where_and_what
from ..envs.user_code import watch


def split_spec(spec: str, flag: str, example: str) -> tuple[str, str]:
    """The names of the module and of the factory."""
    _, module, factory, *extra = (part.strip() for part in f"{spec}::".split(":"))
    if not (module and factory) or any(extra) or module.endswith(".py") or "/" in module:
        raise InputError(f"{flag} python needs a module and a function, as in {example}.")
    return module, factory


def import_module(name: str) -> ModuleType:
    if (here := str(Path.cwd())) not in sys.path:  # A console script does not look in the working folder.
        sys.path.insert(0, here)
    try:
        watch(name)
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Cannot import {name}: {where_and_what(error)} It should be installed or in the working folder."
        ) from error


def module_sha256(module: ModuleType) -> str | None:
    file = getattr(module, "__file__", None)
    return path_sha256(Path(file)) if file else None


def path_sha256(path: Path) -> str:
    """Of a file, or of the names and hashes of everything in a folder."""
    if path.is_dir():
        listing = "".join(f"{entry.name} {path_sha256(entry)}\n" for entry in sorted(path.iterdir()))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
