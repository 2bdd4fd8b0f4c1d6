"""From a sweep's file and flags to its arms."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, ValidationError, create_model

from ....agents.backends.choice import unused_settings
from ....agents.player import player_kind
from ....envs.errors import InputError, first_problem
from ....envs.file_errors import explain
from ....envs.pairs import as_pairs, in_order, read_pair
from ....envs.settings import Settings, Trait, flag
from ....prompts.sources import is_text
from ...config import RunConfig
from ...record.folder import file_name
from ..settings_files import TABLES, as_field_names, beside, of_run_settings, read_settings_file

Values = Annotated[list[Any], Field(min_length=1)]


_Definition = create_model(
    "Definition",
    __base__=Settings,
    format_version=(Annotated[int, Field(ge=1, le=1)], 1),
    base=(of_run_settings("Base", Any), None),
    axes=(of_run_settings("Axes", Values, **dict.fromkeys(TABLES, dict[str, Values])), None),
    arms=(dict[Annotated[str, BeforeValidator(str)], of_run_settings("Arm", Any)], {}),  # pyright: ignore
    each_block=(bool, False),
    stop_early=(bool, False),
)


class Definition(BaseModel):
    base: dict[str, Any] = {}
    axes: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    each_block: bool = False
    stop_early: bool = False


def check_keys(content: object, source: Path | str) -> Definition:
    try:
        written = _Definition.model_validate(as_field_names(content))
    except ValidationError as error:
        raise explain(error, _Definition, source) from None
    except ValueError as error:
        raise InputError(f"{source} {error}.") from None
    known = Definition.model_validate(written.model_dump(exclude_unset=True))
    # The order of the axes decides the order of the arms, and Pydantic would give that of the fields.
    order = list(as_field_names(as_field_names(content).get("axes")))  # pyright: ignore
    return known.model_copy(update={"axes": {name: known.axes[name] for name in order}})


def read_definition(file: Path) -> Definition:
    written = check_keys(read_settings_file(file, "sweep file"), file)
    for table in (written.base, *written.arms.values()):
        table.update({name: beside(file, name, value) for name, value in table.items()})
    for name in written.axes.keys() - set(TABLES):
        written.axes[name] = [beside(file, name, value) for value in written.axes[name]]
    return written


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
    stop_early: bool


def make_grid(
    file: Path | None,
    base: Mapping[str, Any],
    axes: Mapping[str, Any],
    arms: Mapping[str, Any],
    each_block: bool,
    stop_early: bool = False,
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
    return Grid(
        first.out or Path("runs", file_name(default)),
        _numbered(made),
        each_block or written.each_block,
        stop_early or written.stop_early,
    )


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
            raise InputError(f"{name} should give each name one value, as in {flag(name)} NAME=VALUE.") from None
    return flat


def _arm(name: str, base: dict[str, Any], own: dict[str, Any], point: dict[str, Any], file: Path | None) -> GridArm:
    settings = base | own | point
    # A baseline may stand beside models, and has no use for the base's server or precision.
    if (kind := player_kind(str(settings.get("model")))) != "model" and "model" in own | point:
        settings = {key: value for key, value in settings.items() if key.partition(".")[0] not in unused_settings(kind)}
    tables = {t: {k.partition(".")[2]: v for k, v in settings.items() if k.startswith(f"{t}.")} for t in TABLES}
    tables = {name: table for name, table in tables.items() if table}  # An empty one would override a protocol's.
    try:
        config = RunConfig.model_validate({k: v for k, v in settings.items() if "." not in k} | tables)
    except ValidationError as error:
        key, fault = first_problem(error)
        place = f"axes.{key}" if key in point else f"arms.{name}.{key}" if key in own else f"base.{key}"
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
