"""From a sweep's definition to the name and configuration of each arm."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from ...agents.backends.choice import player_kind, unused_settings
from ...envs.errors import InputError
from ...envs.pairs import as_pairs, in_order, read_pair
from ...envs.settings import Trait
from ...prompts.sources import is_text
from ..config import RunConfig
from ..record.folder import file_name
from ..settings_files import TABLES
from .definition import check_keys, read_definition

MAX_ARMS = 1000
_LONGEST_JSON = 60


@dataclass(frozen=True)
class GridArm:
    name: str
    config: RunConfig
    varied: dict[str, JsonValue]
    """What it sets over the base, with no keys in it."""


@dataclass(frozen=True)
class Grid:
    folder: Path
    """That of `out`, or else the first to try."""
    arms: list[GridArm]
    each_block: bool


def make_grid(
    file: Path | None, base: Mapping[str, Any], axes: Mapping[str, Any], arms: Mapping[str, Any], each_block: bool
) -> Grid:
    """A keyword replaces the file's value or axis for the same setting."""
    given = check_keys({"base": dict(base), "axes": dict(axes), "arms": dict(arms)}, "sweep()")
    written = read_definition(file) if file else given
    fixed = _flat(written.base) | _flat(given.base)
    crossed = {name: v for name, v in _flat(written.axes).items() if name not in _flat(given.base)} | _flat(given.axes)
    named = {name: _flat(settings) for name, settings in (written.arms | given.arms).items()}
    for where, names in {"an axis": crossed, **{f"set in the arm {n!r}": s for n, s in named.items()}}.items():
        if shared := next((name for name in names if name in RunConfig.having(Trait.SAME_IN_ALL_ARMS)), None):
            raise InputError(
                f"{shared} is {where}, but all arms play the same tasks with the same seeds, in one folder. "
                "Give it one value in the base. For several plays of each task, set repeats."
            )
        if names is not crossed and (twice := names.keys() & crossed.keys()):
            raise InputError(f"{min(twice)} is an axis, and is also {where}. Keep one of the two.")
    require_few(max(len(named), 1) * math.prod(map(len, crossed.values())))

    points = [dict(zip(crossed, values, strict=True)) for values in itertools.product(*crossed.values())]
    made = [_arm(name, fixed, own, point, file) for name, own in (named or {"": {}}).items() for point in points]
    first = made[0].config
    env = first.env or Path(str(first.protocol)).stem
    default = file.stem if file else f"sweep-{env}-{Path(first.model).name[:40]}"
    return Grid(first.out or Path("runs", file_name(default)), _numbered(made), each_block or written.each_block)


def require_few(arms: int) -> None:
    if arms > MAX_ARMS:
        raise InputError(f"This sweep has {arms:,} arms, and the limit is {MAX_ARMS:,}. Split it.")


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each name in a table becomes a setting of its own, such as `var.tone`."""
    flat = {}
    for name, value in settings.items():
        if name not in TABLES:
            flat[name] = value
            continue
        try:
            pairs: Any = as_pairs(value)
            flat |= {f"{name}.{key}": given for key, given in map(read_pair, pairs)}
            in_order(tuple(pairs))
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{name} should give each name one value, as in --{name} NAME=VALUE.") from None
    return flat


def _arm(name: str, base: dict[str, Any], own: dict[str, Any], point: dict[str, Any], file: Path | None) -> GridArm:
    settings = base | own | point
    # A baseline may stand beside models, and has no use for the base's server or precision.
    if (kind := player_kind(str(settings.get("model")))) != "model" and "model" in own | point:
        settings = {key: value for key, value in settings.items() if key not in unused_settings(kind)}
    tables = {t: {k.partition(".")[2]: v for k, v in settings.items() if k.startswith(f"{t}.")} for t in TABLES}
    tables = {name: table for name, table in tables.items() if table}  # An empty one would override a protocol's.
    try:
        config = RunConfig.model_validate({k: v for k, v in settings.items() if "." not in k} | tables)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        place = f"axes.{key}" if key in point else f"arms.{name}.{key}" if key in own else f"base.{key}"
        fault = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
        fault = "is required" if problem["type"] == "missing" else fault
        raise InputError(f"{f'{file}: {place}' if file else key} {fault}.") from None
    recorded = config.model_dump(mode="json") | _flat({name: getattr(config, name) for name in TABLES})
    parts = [name, *(f"{key.rpartition('.')[2]}={_shown(key, recorded[key])}" for key in point)]
    return GridArm(", ".join(filter(None, parts)) or "base", config, {key: recorded[key] for key in own | point})


def _shown(setting: str, value: JsonValue) -> str:
    if isinstance(value, dict):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        return text if len(text) <= _LONGEST_JSON else f"{text[: _LONGEST_JSON - 9]}...{_digest(text)}"
    if setting == "prompt" and is_text(str(value)):
        return f"text-{_digest(str(value))}"
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    if isinstance(value, bool | None):
        return {True: "true", False: "false", None: "default"}[value]
    return Path(str(value)).name if setting in ("prompt", "protocol", "examples") else str(value)


def _digest(text: str) -> str:
    """It tells apart the values that are too long for a name."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def _numbered(arms: list[GridArm]) -> list[GridArm]:
    """Two copies of one arm are allowed, as a check that the comparison finds nothing."""
    named: dict[str, GridArm] = {}
    for arm in arms:
        names = itertools.chain([arm.name], (f"{arm.name} ({number})" for number in itertools.count(2)))
        name = next(name for name in names if name not in named)
        named[name] = GridArm(name, arm.config, arm.varied)
    return list(named.values())
