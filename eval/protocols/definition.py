"""A protocol's file."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ...agents.settings import BackendSettings
from ...envs.errors import InputError, did_you_mean
from ...envs.settings import Settings, Trait
from ..config import RunConfig
from ..file_errors import explain
from ..record.protocol import Published
from ..settings_files import as_field_names, beside, of_run_settings, read_settings_file

FOLDER = Path(__file__).with_name("files")
BUILT_IN = ("tcod", "gigpo", "react", "reflexion", "agentbench")
OF_THE_USER = RunConfig.having(Trait.INCIDENTAL) | set(BackendSettings.model_fields) - {"omit"} | {"model", "protocol"}
"""Who plays and where, which no protocol says."""

_RunSettings = of_run_settings("RunSettings", Any)


class PaperFile(Settings):
    url: str
    sha256: str


class Paper(Settings):
    """Where the paper's own texts are, so that `agent-eval fetch` can make a template of them."""

    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], PaperFile]
    """By the names under which a mirror has them."""
    blocks: dict[Annotated[str, Field(pattern=r"^\w+$")], list[str]]
    """For each block of the protocol's template: the texts that make it up, by the start of their SHA-256."""
    fields: dict[str, str] | None = None
    """Where the texts are format strings: the variable for each field that has another name here."""
    examples: str | None = None
    """The one of `files` that is for `--examples`."""
    prompt_sha256: str
    """Of that template, by which a run knows it."""


class Protocol(Settings):
    format_version: Annotated[int, Field(ge=1, le=1)] = 1
    description: str = ""
    settings: _RunSettings  # pyright: ignore[reportInvalidTypeForm]
    published: list[Published] = []  # noqa: RUF012 (Pydantic copies it)
    paper: Paper | None = None


def protocol_file(name: str) -> Path:
    if (plain := name.strip().lower()) in BUILT_IN:
        return FOLDER / f"{plain}.toml"
    if not os.path.isfile(name):  # noqa: PTH113 (never raises, unlike Path.is_file)
        raise InputError(
            f"The protocol {name!r:.200} is neither a file nor built in.{did_you_mean(plain, BUILT_IN)} "
            f"Built in: {', '.join(BUILT_IN)}."
        )
    return Path(name)


def read_protocol(name: str) -> tuple[Protocol, dict[str, Any]]:
    """Also the settings that it fixes, checked, and with its files found beside it."""
    file = protocol_file(name)
    try:
        protocol = Protocol.model_validate(as_field_names(read_settings_file(file, "protocol file")))
    except ValidationError as error:
        raise explain(error, Protocol, file) from None
    except ValueError as error:
        raise InputError(f"{file} {error}.") from None
    fixed = {key: beside(file, key, value) for key, value in protocol.settings.model_dump(exclude_unset=True).items()}
    if own := fixed.keys() & OF_THE_USER:
        raise InputError(f"{file} sets {min(own)}, which is no part of a protocol. Give it as a flag.")
    try:
        checked = RunConfig.model_validate({"model": "any", "env": "", **fixed})
    except ValidationError as error:
        problem = error.errors()[0]
        fault = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise InputError(f"{file}: settings.{problem['loc'][0]} {fault}.") from None
    return protocol, {key: getattr(checked, key) for key in fixed}
