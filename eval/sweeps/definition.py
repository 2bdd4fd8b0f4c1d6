"""A sweep as it is written down: a base, axes and named arms, in a file or as keywords."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, create_model
from ruamel.yaml import YAML, YAMLError

from ...envs.errors import InputError
from ...envs.settings import Settings
from ...envs.user_files import read_text
from ...prompts.catalog import builtin_names
from ..config import RunConfig
from ..file_errors import explain

TABLES = ("var", "set")
"""The settings that hold values by name. In a sweep each name is a setting of its own, such as `var.tone`."""
MAX_FILE_BYTES = 2**18
_MOST_VALUES = 100_000
"""YAML's aliases let a small file stand for very many."""

Values = Annotated[list[Any], Field(min_length=1)]


def _of_run_settings(name: str, kind: Any, **special: Any) -> Any:
    """A model that knows the settings' names. Their values are checked in each arm, where they come together."""
    fields: dict[str, Any] = {setting: (special.get(setting, kind), None) for setting in RunConfig.model_fields}
    return Annotated[create_model(name, __base__=Settings, **fields), BeforeValidator(_as_field_names)]


def _as_field_names(table: object) -> object:
    """Keys may be spelt as flags are, and `var.tone` stands for `tone` in `var`."""
    if not isinstance(table, Mapping):
        return {} if table is None else table
    renamed: dict[str, Any] = {}
    for key, value in table.items():
        name, _, variable = str(key).strip().partition(".")
        if name.lower() in TABLES and variable:
            name, value = name.lower(), {variable: value}
        else:
            name = str(key).strip().lower().replace("-", "_")
        if name in renamed:
            tables = name in TABLES and isinstance(value, Mapping) and isinstance(renamed[name], Mapping)
            if not tables or value.keys() & renamed[name].keys():
                raise ValueError("should name each key once")
            value = {**renamed[name], **value}
        renamed[name] = value
    return renamed


_Definition = create_model(
    "Definition",
    __base__=Settings,
    format_version=(Annotated[int, Field(ge=1, le=1)], 1),
    base=(_of_run_settings("Base", Any), None),
    axes=(_of_run_settings("Axes", Values, **dict.fromkeys(TABLES, dict[str, Values])), None),
    arms=(dict[Annotated[str, BeforeValidator(str)], _of_run_settings("Arm", Any)], {}),  # pyright: ignore
    each_block=(bool, False),
)


class Definition(BaseModel):
    base: dict[str, Any] = {}
    axes: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    each_block: bool = False


def check_keys(content: object, source: Path | str) -> Definition:
    try:
        written = _Definition.model_validate(_as_field_names(content))
    except ValidationError as error:
        raise explain(error, _Definition, source) from None
    except ValueError as error:
        raise InputError(f"{source} {error}.") from None
    known = Definition.model_validate(written.model_dump(exclude_unset=True))
    # The order of the axes decides the order of the arms, and Pydantic would give that of the fields.
    order = list(_as_field_names(_as_field_names(content).get("axes")))  # pyright: ignore
    return known.model_copy(update={"axes": {name: known.axes[name] for name in order}})


def read_definition(file: Path) -> Definition:
    languages = {".toml": tomllib.loads, ".yaml": YAML(typ="safe").load, ".yml": YAML(typ="safe").load}
    if file.suffix.lower() not in languages:
        raise InputError(f"A sweep file ends in .toml, .yaml or .yml, and {file} does not. Rename it.")
    text = read_text(file, "sweep file", MAX_FILE_BYTES)
    try:
        content = languages[file.suffix.lower()](text)
    except (ValueError, YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:300].rstrip(".")
        raise InputError(f"The sweep file {file} cannot be read: {cause}.") from None
    _require_small(content, file)
    written = check_keys(content, file)
    for table in (written.base, *written.arms.values()):
        table.update({name: _beside(file, name, value) for name, value in table.items()})
    for name in written.axes.keys() - set(TABLES):
        written.axes[name] = [_beside(file, name, value) for value in written.axes[name]]
    return written


def _require_small(content: object, file: Path) -> None:
    values = [content]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MOST_VALUES:
            raise InputError(f"The sweep file {file} holds over {_MOST_VALUES:,} values. Split the sweep.")


def _beside(file: Path, setting: str, value: object) -> object:
    """A file that the sweep file names is looked for beside it first. A built-in template's name stays a name."""
    if setting not in ("prompt", "games", "checkpoint", "agent_templates", "model") or not isinstance(value, str):
        return value
    kind, colon, path = value.rpartition("script:")
    if kind or value in builtin_names() or (setting == "model" and not colon and "/" not in path):
        return value
    return f"{colon}{file.parent / path}" if os.path.exists(file.parent / path) else value  # noqa: PTH110 (never raises)
