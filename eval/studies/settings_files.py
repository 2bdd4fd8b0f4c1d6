"""TOML and YAML files that hold a run's settings, as sweeps and protocols do."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from ...envs.errors import InputError
from ...envs.plugins import spelt
from ...envs.settings import Settings
from ...envs.user_files import read_text
from ...prompts.catalog import builtin_names
from ..config import RunConfig

TABLES = ("var", "set", "agent_set", "memory_set")
"""The settings that hold values by name. In a sweep each name is a setting of its own, such as `var.tone`."""
MAX_FILE_BYTES = 2**18
_MOST_VALUES = 100_000
"""YAML's aliases let a small file stand for very many."""
_OF_FILES = ("prompt", "examples", "games", "checkpoint", "agent_templates", "memory_from", "protocol", "model")


def of_run_settings(name: str, kind: Any, **special: Any) -> Any:
    """A model that knows the settings' names. Their values are checked in each arm, where they come together."""
    fields: dict[str, Any] = {setting: (special.get(setting, kind), None) for setting in RunConfig.model_fields}
    return Annotated[create_model(name, __config__=Settings.model_config, **fields), BeforeValidator(as_field_names)]


def as_field_names(table: object) -> object:
    """Keys may be spelt as flags are, and `var.tone` stands for `tone` in `var`."""
    if not isinstance(table, Mapping):
        return {} if table is None else table
    renamed: dict[str, Any] = {}
    for key, value in table.items():
        name, _, variable = str(key).strip().partition(".")
        if spelt(name) in TABLES and variable:
            name, value = spelt(name), {variable: value}
        else:
            name = spelt(str(key))
        if name in renamed:
            tables = name in TABLES and isinstance(value, Mapping) and isinstance(renamed[name], Mapping)
            if not tables or value.keys() & renamed[name].keys():
                raise ValueError("should name each key once")
            value = {**renamed[name], **value}
        renamed[name] = value
    return renamed


def read_settings_file(file: Path, kind: str) -> object:
    """`kind` names the file in errors."""
    from ruamel.yaml import YAML, YAMLError  # Most runs read no such file, and need not wait for it.

    languages = {".toml": tomllib.loads, ".yaml": YAML(typ="safe").load, ".yml": YAML(typ="safe").load}
    if file.suffix.lower() not in languages:
        raise InputError(f"A {kind} ends in .toml, .yaml or .yml, and {file} does not. Rename it.")
    text = read_text(file, kind, MAX_FILE_BYTES)
    try:
        content = languages[file.suffix.lower()](text)
    except (ValueError, YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:300].rstrip(".")
        raise InputError(f"The {kind} {file} cannot be read: {cause}.") from None
    values = [content]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MOST_VALUES:
            raise InputError(f"The {kind} {file} holds over {_MOST_VALUES:,} values. Split it.")
    return content


def beside(file: Path, setting: str, value: object) -> object:
    """A file that a file of settings names is looked for beside it first. A built-in template's name stays a name."""
    if setting not in _OF_FILES or not isinstance(value, str):
        return value
    kind, colon, path = value.rpartition("script:")
    if kind or value in builtin_names() or (setting == "model" and not colon and "/" not in path):
        return value
    return f"{colon}{file.parent / path}" if os.path.exists(file.parent / path) else value  # noqa: PTH110 (never raises)
