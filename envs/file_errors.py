"""Saying where a user's TOML, YAML or JSON file departs from its model, and how to mend it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from .errors import InputError, did_you_mean
from .user_files import read_text


def explain(error: ValidationError, model: type[BaseModel], file: Path | str) -> InputError:
    """One message for `error`, which `model` raised for the content of `file`. Places look like `tasks[0].trials`.

    Content that came from no file has a name as text.
    """
    # A misspelt key also leaves the right one missing, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    steps, keys = _follow(model, problem["loc"])
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        hint = did_you_mean(key, keys) or f" Known: {', '.join(keys)}."
        return InputError(f"{file}{_line_of(key, file) if isinstance(file, Path) else ''}: unknown key {place}.{hint}")
    if problem["type"] == "missing":
        return InputError(f"{file}: {place} is missing. Add it.")
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] in ("model_type", "dict_type"):
        message = "should hold keys with their values"
    subject = f"{place or 'the file'} " if message.startswith("should") else f"{place}: " if place else ""
    return InputError(f"{file}: {subject}{message.rstrip('.')}.")


def _follow(model: type[BaseModel], location: Sequence[str | int]) -> tuple[list[str | int], list[str]]:
    """The steps of `location` that are in the file, and the keys that are valid at the last of them.

    Pydantic's locations also name the member of a union that was tried.
    """
    steps: list[str | int] = []
    keys: list[str] = []
    kinds: list[Any] = [model]
    for index, step in enumerate(location):
        if len(kinds) > 1 and isinstance(step, str) and (index == 0 or steps[-1:] == [location[index - 1]]):
            kinds = [kind for kind in kinds if getattr(kind, "__name__", "") == step.partition("[")[0]] or kinds
            continue
        fields = {
            field.alias or name: field.annotation
            for kind in kinds
            for name, field in getattr(kind, "model_fields", {}).items()
        }
        inner = [fields[step]] if step in fields else [item for kind in kinds for item in _items(kind)]
        steps.append(step)
        keys, kinds = list(fields), [member for kind in inner for member in _members(kind)]
    return steps, keys


def _items(kind: Any) -> tuple[Any, ...]:
    """The type of a list's items or a mapping's values."""
    origin = get_origin(kind)
    if not isinstance(origin, type):
        return ()
    return get_args(kind)[1:] if issubclass(origin, Mapping) else get_args(kind)[:1]


def _members(kind: Any) -> Iterator[Any]:
    """The alternatives of a union but `None`, without their annotations."""
    name = getattr(get_origin(kind), "__name__", "")
    if name in ("Union", "UnionType", "Annotated"):
        for member in get_args(kind)[: 1 if name == "Annotated" else None]:
            yield from _members(member)
    elif kind is not type(None):
        yield kind


def _line_of(key: str, file: Path) -> str:
    """The parsers keep no positions, so a line is named only if no other has this key."""
    pattern = re.compile(rf"""(?<![\w-]){re.escape(key)}["']?\s*[=:\].]""")
    lines = enumerate(read_text(file, "file").split("\n"), start=1)
    found = [number for number, line in lines if pattern.search(line)]
    return f", line {found[0]}" if len(found) == 1 else ""
