"""Settings that hold values by name, each given as NAME=VALUE."""

import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, JsonValue


def as_pairs(given: object) -> object:
    """A table, or a single pair, as a list of pairs."""
    if isinstance(given, Mapping):
        return [f"{name}={_spelt(value)}" for name, value in given.items()]
    return [given] if isinstance(given, str) else given


def in_order(pairs: tuple[str, ...]) -> tuple[str, ...]:
    """Pairs that mean the same come out the same."""
    values = dict(map(read_pair, pairs))
    if len(values) < len(pairs):
        raise ValueError("gives one name twice. To try both values, use agent-eval sweep")
    return tuple(f"{name}={_spelt(value)}" for name, value in sorted(values.items()))


Pairs = Annotated[tuple[str, ...], BeforeValidator(as_pairs), AfterValidator(in_order)]


def read_pair(pair: str) -> tuple[str, JsonValue]:
    """A value that is JSON, such as 3 or true, is read as such."""
    written, equals, text = pair.partition("=")
    if not (equals and (name := written.strip().replace("-", "_")).isidentifier()):
        raise ValueError("should be NAME=VALUE")
    return name, _read(text)


def _read(text: str) -> JsonValue:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _spelt(value: object) -> str:
    """Text is quoted only where it would be read as something else."""
    return value if isinstance(value, str) and _read(value) == value else json.dumps(value, default=str)
