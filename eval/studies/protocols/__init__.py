"""Protocols: reading one's file, putting it under a run's settings, and recording how the run departs from it."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ....agents.player import player_kind
from ....agents.settings import AgentSettings, BackendSettings
from ....envs.errors import InputError, did_you_mean, first_problem
from ....envs.file_errors import explain
from ....envs.pairs import read_pair
from ....envs.plugins import spelt
from ....envs.settings import Settings, Trait
from ....prompts.settings import PromptSettings
from ....prompts.template import Prompt
from ...config import RunConfig
from ...record.manifest import Deviation, Origin, ProtocolRecord, Published
from ..settings_files import as_field_names, beside, of_run_settings, read_settings_file

FOLDER = Path(__file__).with_name("files")
BUILT_IN = ("tcod", "gigpo", "react", "reflexion", "agentbench", "lagen")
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
    envs: dict[str, _RunSettings] = {}  # pyright: ignore[reportInvalidTypeForm]  # noqa: RUF012
    """Where it covers several environments: the further settings of each."""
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


def read_protocol(name: str, env: str = "") -> tuple[Protocol, dict[str, Any]]:
    """Also the settings that it fixes for `env`, checked, and with its files found beside it."""
    file = protocol_file(name)
    try:
        protocol = Protocol.model_validate(as_field_names(read_settings_file(file, "protocol file")))
    except ValidationError as error:
        raise explain(error, Protocol, file) from None
    except ValueError as error:
        raise InputError(f"{file} {error}.") from None
    tables = [protocol.settings]
    if protocol.envs and (env := spelt(env or protocol.settings.env or "")):
        if env not in protocol.envs:
            raise InputError(f"The protocol {name} does not cover {env}. Use --env {' or '.join(protocol.envs)}.")
        tables.append(protocol.envs[env].model_copy(update={"env": env}))
    fixed = {key: beside(file, key, v) for table in tables for key, v in table.model_dump(exclude_unset=True).items()}
    if own := fixed.keys() & OF_THE_USER:
        raise InputError(f"{file} sets {min(own)}, which is no part of a protocol. Give it as a flag.")
    try:
        checked = RunConfig.model_validate({"model": "any", "env": "", **fixed})
    except ValidationError as error:
        raise InputError(f"{file}: settings.{' '.join(first_problem(error))}.") from None
    return protocol, {key: getattr(checked, key) for key in fixed}


_OF_A_MODEL = AgentSettings.model_fields.keys() | PromptSettings.model_fields.keys()
_NO_DEVIATION = (
    OF_THE_USER | RunConfig.having(Trait.UNSCORED) | {"latency", "seed", "repeats", "engine", "prompt", "examples"}
)
"""The first two are deviations only where a protocol fixes them. The record speaks of the last two apart."""


def with_protocol(config: RunConfig, *, has_model: bool | None = None) -> RunConfig:
    """The protocol's settings wherever `config` leaves one open. A baseline takes only its games and rules."""
    if config.protocol is None:
        return config
    _, fixed = read_protocol(config.protocol, config.env)
    given = {name: value for name in config.model_fields_set if (value := getattr(config, name)) not in (None, "")}
    if "set" in given:
        given["set"] = dict(map(read_pair, (*fixed.get("set", ()), *given["set"])))
    if given.get("env", fixed.get("env")) != fixed.get("env"):
        fixed.pop("games", None)
    if not (player_kind(config.model) == "model" if has_model is None else has_model):
        fixed = {name: value for name, value in fixed.items() if name not in _OF_A_MODEL}
    if "env" not in fixed | given:
        raise InputError(f"The protocol {config.protocol} names no environment. Add --env.")
    return RunConfig.model_validate(fixed | given)


def record_protocol(config: RunConfig, prompt: Prompt) -> ProtocolRecord | None:
    """Without its deviations."""
    if config.protocol is None:
        return None
    protocol, fixed = read_protocol(config.protocol, config.env)
    plain = config.protocol.strip().lower()
    record = ProtocolRecord(
        name=plain if plain in BUILT_IN else Path(config.protocol).name,
        settings=config.changed(fixed).model_dump(mode="json", include=set(fixed)),
        published=protocol.published,
    )
    if player_kind(config.model) != "model":
        return record
    paper = protocol.paper
    ours = prompt.name == fixed.get("prompt") and prompt.is_built_in
    record.prompt = "ours" if ours else _origin(prompt.sources[prompt.name].encode(), paper and paper.prompt_sha256)
    if config.examples:
        theirs = paper and paper.files.get(paper.examples or "")
        record.examples = _origin(config.examples.read_bytes().replace(b"\r\n", b"\n"), theirs and theirs.sha256)
    elif {"examples", "example_turns"} & set(prompt.variables) and "transcripts" in prompt.sources:
        record.examples = "ours"
    return record


def _origin(content: bytes, paper_sha256: str | None) -> Origin:
    return "paper" if hashlib.sha256(content).hexdigest() == paper_sha256 else "other"


def with_deviations(record: ProtocolRecord, config: RunConfig, defaults: Mapping[str, Any]) -> ProtocolRecord:
    """`config` has every default filled in. `defaults` are those of the world and the template."""
    usual: dict[str, Any] = RunConfig(model="any", env="").model_dump(mode="json") | dict(defaults) | record.settings
    usual["set"] = {**defaults["set"], **usual["set"]} if "set" in record.settings else defaults["set"]
    skipped = (_NO_DEVIATION - ({"latency", "seed"} & record.settings.keys())) | (
        set() if record.prompt else _OF_A_MODEL
    )
    played = config.model_dump(mode="json", exclude=skipped)
    deviations = {name: Deviation(protocol=usual[name], run=now) for name, now in played.items() if now != usual[name]}
    return record.model_copy(update={"deviations": deviations})
