"""Telling the user's own code from ours and from libraries, and finding the files that it rests on.

Those are its modules and whatever they read. Python's audit hook reports each file as it is opened, so one that native
code or another program reads is missed.
"""

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from .hashing import path_sha256

_PACKAGE = str(__package__).partition(".")[0]
_OURS = tuple(f"{Path(__file__).parents[1] / layer}{os.sep}" for layer in ("envs", "prompts", "agents", "eval"))
_OF_THE_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib/", "/usr/share/")

_files: dict[str, set[str]] = {}
"""By the top-level name of each watched module."""
_written: set[str] = set()


def is_ours(code: Any) -> bool:
    return code.__module__.partition(".")[0] == _PACKAGE


def is_library(file: str) -> bool:
    return file.startswith(("<", *_OURS, *_library_folders()))


@cache
def _library_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib", "purelib", "platlib"))


def watch(module: str) -> None:
    """From now on, note what this module's package reads. Call it before the import."""
    if not _files:
        sys.addaudithook(_note)
    package = module.partition(".")[0]
    _files[package] = _files.get(package, set()) if package in sys.modules else set()


def files_of(module: str) -> set[str]:
    """So far, in this process. What the code has written itself is left out, as are hidden files such as caches."""
    package = module.partition(".")[0]
    files = _files.get(package, set()) | _sources(sys.modules.get(module), package, set())
    hidden = () if str(Path.cwd()).startswith(home := f"{Path.home()}{os.sep}.") else (home,)
    return {file for file in files - _written if not (file.startswith(hidden) or Path(file).name.startswith("."))}


def hashes(files: Iterable[str]) -> dict[str, str]:
    """By their paths, from the working folder where they are in it. One that is gone is left out."""
    found, here = {}, Path.cwd()
    for path in sorted(Path(file).absolute() for file in files):
        with suppress(OSError):
            if path.is_file():
                name = path.relative_to(here) if path.is_relative_to(here) else path
                found[str(name)] = _sha256(path, path.stat().st_size, path.stat().st_ctime_ns)
    return found


@cache
def _sha256(path: Path, *unless_changed: int) -> str:
    return path_sha256(path)


def _sources(module: ModuleType | None, package: str, found: set[str]) -> set[str]:
    """Its file, and those of the user's modules that it names. They may have been imported before the watch began."""
    file = module and vars(module).get("__file__")
    if module and file and file not in found and _is_the_users(file, package):
        found.add(file)
        for value in list(vars(module).values()):
            if isinstance(value, ModuleType):
                _sources(value, package, found)
            elif isinstance(value, type | FunctionType):
                _sources(sys.modules.get(value.__module__), package, found)
    return found


def _is_the_users(file: str, package: str) -> bool:
    installed = tuple(f"{folder}{package}{end}" for folder in _library_folders() for end in (os.sep, ".py"))
    return file.startswith(installed) or not (is_library(file) or file.startswith(_OF_THE_SYSTEM))


def _note(event: str, details: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(details[0], int) or not (package := _caller(sys._getframe(1))):
        return
    file = os.path.abspath(os.fsdecode(details[0]))  # noqa: PTH100 (it also takes ".." out)
    if details[2] & (os.O_WRONLY | os.O_RDWR):
        _written.add(file)
    elif _is_the_users(file, package):
        with suppress(ValueError):
            file = source_from_cache(file) if file.endswith(".pyc") else file
        _files[package].add(file)


def _caller(frame: FrameType | None) -> str | None:
    """The watched package on whose behalf a file is opened, by itself or through a library."""
    while frame and not (file := frame.f_code.co_filename).startswith(_OURS):
        top = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package := next((name for name, files in list(_files.items()) if name == top or file in files), None):
            return package
        frame = frame.f_back
    return None
