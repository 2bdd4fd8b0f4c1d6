"""Putting a protocol under a run's settings, and recording how the run departs from it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...agents.backends.choice import player_kind
from ...agents.settings import AgentSettings
from ...envs.errors import InputError
from ...envs.settings import Trait
from ...prompts.settings import PromptSettings
from ...prompts.template import Prompt
from ..config import RunConfig
from ..record.protocol import Deviation, Origin, ProtocolRecord
from .definition import BUILT_IN, OF_THE_USER, read_protocol

_OF_A_MODEL = AgentSettings.model_fields.keys() | PromptSettings.model_fields.keys()
_NO_DEVIATION = OF_THE_USER | RunConfig.having(Trait.UNSCORED) | {"seed", "repeats", "engine", "prompt", "examples"}
"""The record speaks of the last two apart."""


def with_protocol(config: RunConfig, *, has_model: bool | None = None) -> RunConfig:
    """The protocol's settings wherever `config` leaves one open. A baseline takes only its games and rules."""
    if config.protocol is None:
        return config
    _, fixed = read_protocol(config.protocol)
    given = {name: value for name in config.model_fields_set if (value := getattr(config, name)) not in (None, "")}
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
    protocol, fixed = read_protocol(config.protocol)
    plain = config.protocol.strip().lower()
    record = ProtocolRecord(
        name=plain if plain in BUILT_IN else Path(config.protocol).name,
        settings=config.model_copy(update=fixed).model_dump(mode="json", include=set(fixed)),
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
    usual = RunConfig(model="any", env="").model_dump(mode="json") | dict(defaults) | record.settings
    skipped = _NO_DEVIATION | (set() if record.prompt else _OF_A_MODEL)
    played = config.model_dump(mode="json", exclude=skipped)
    deviations = {name: Deviation(protocol=usual[name], run=now) for name, now in played.items() if now != usual[name]}
    return record.model_copy(update={"deviations": deviations})
