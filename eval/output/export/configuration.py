"""An export configuration: the JSON file that says which episodes to play."""

import json
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from ....envs.built_in import EXPORTED_ENV
from ....envs.errors import did_you_mean
from ....envs.file_errors import explain
from ....envs.latency.modes import MAX_TICS, TICS_PER_S, to_tics
from ....envs.registry import make_world
from ....envs.settings import WorldSettings
from ....envs.user_files import read_text
from .settings import ImageSize

_TEACHER_KEYS = ("checkpoint_root", "best_checkpoint", "experiment_dir")
_LATENCY_FORMATS = {"latency": "", "latency_ms": ".2f"}


def _whole(value: object) -> object:
    """JSON has one kind of number, and tools such as pandas write 1 as 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Count = Annotated[int, Field(ge=0, le=500_000, strict=True), BeforeValidator(_whole)]
_Amount = Annotated[float, Field(ge=0, le=MAX_TICS * 1000 / TICS_PER_S, strict=True)]


class _Keys(BaseModel):
    # Other tools write these files, so a key that we do not know is named and is no error.
    model_config = ConfigDict(extra="allow", frozen=True)

    def other_keys(self, place: str = "") -> Iterator[tuple[str, str]]:
        for key in self.model_extra or ():
            unknown = f"it is not a key that agent-eval knows.{did_you_mean(key, type(self).model_fields)}"
            yield place + key, "--model names the player." if key in _TEACHER_KEYS else unknown


class LatencyEntry(_Keys):
    latency: _Amount
    latency_ms: _Amount | None = None
    episode_count: _Count
    val_episode_count: _Count = 0


class ExportConfiguration(_Keys):
    env_name: str = EXPORTED_ENV
    dataset_mode: Literal["fixed_latency", "mixed_latency"] = "fixed_latency"
    latency_unit: Literal["raw_frames", "ms"] = "raw_frames"
    latencies: list[LatencyEntry] = Field(min_length=1)
    prompt: str | None = Field(default=None, min_length=1)
    mixed_prompt_template: str | None = Field(default=None, min_length=1)
    action_labels: dict[str, dict[int, str]] = {}
    deterministic: bool | None = None
    max_steps_per_episode: int | None = Field(default=None, ge=1)
    num_envs: int | None = Field(default=None, ge=1, le=1024)
    image_source: Literal["render"] = "render"
    export_image_size: ImageSize | None = None
    image_writer_workers: int | None = Field(default=None, ge=1, le=1024)
    row_buffer_size: int | None = Field(default=None, ge=1)

    @field_validator("env_name", "dataset_mode", "latency_unit", "image_source", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("export_image_size", mode="before")
    @classmethod
    def _size_as_text(cls, value: object) -> object:
        sides = value if isinstance(value, list) else [value]
        return None if value is None else "x".join(str(_whole(side)) for side in sides)

    @field_validator("action_labels")
    @classmethod
    def _our_ids(cls, tables: dict[str, dict[int, str]]) -> dict[str, dict[int, str]]:
        actions = make_world(WorldSettings(env=EXPORTED_ENV)).actions
        for action_id, label in (pair for table in tables.values() for pair in table.items()):
            if not (0 <= action_id < len(actions.labels) and actions.label(label) == actions.labels[action_id]):
                raise ValueError(f"id {action_id} is not {label!r} here. Leave the key out to get agent-eval's ids")
        return tables

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.env_name != EXPORTED_ENV:
            raise ValueError(f"env_name should be {EXPORTED_ENV!r}")
        for index, entry in enumerate(self.latencies):
            place, tics = f"latencies[{index}]", self.tics(entry)
            if self.latency_unit == "raw_frames" and (tics != entry.latency or tics > MAX_TICS):
                raise ValueError(f"{place}.latency should be a whole number of raw frames, at most {MAX_TICS}")
            # Files give milliseconds to a few decimals, so 57.15 may stand for 2 tics.
            if (ms := entry.latency_ms) is not None and tics not in (to_tics(ms / 1000), to_tics((ms - 0.5) / 1000)):
                raise ValueError(f"{place}.latency_ms is not {tics} raw frames at 35 a second. Mend it or leave it out")
        if not any(entry.episode_count for entry in self.latencies):
            raise ValueError("every episode_count is 0. Ask for some training episodes")
        self.template_source()
        return self

    @property
    def mixed(self) -> bool:
        return self.dataset_mode == "mixed_latency"

    def tics(self, entry: LatencyEntry) -> int:
        return to_tics(entry.latency / 1000) if self.latency_unit == "ms" else int(entry.latency)

    def template_source(self) -> str:
        """A template that sends the frame and then the file's text. Without any text, the built-in one."""
        wording = self.mixed_prompt_template if self.mixed else self.prompt and "{prompt}"
        if wording is None:
            if self.prompt:
                raise ValueError("mixed_latency needs a mixed_prompt_template around its prompt. Add one")
            return f'{{% extends "{"mixed" if self.mixed else "base"}" %}}\n'
        try:
            text = " ~ ".join(self._expressions(wording))
        except ValueError as error:
            raise ValueError(f"mixed_prompt_template: {error}") from None
        return f"{{% user %}}\n{{{{ image }}}}\n{{{{ {text} }}}}\n{{% enduser %}}\n"

    def _expressions(self, wording: str) -> Iterator[str]:
        """The file's text goes into string literals, so Jinja takes none of it for code."""
        for literal, name, spec, _ in string.Formatter().parse(wording):
            if literal:
                yield _literal(literal)
            if name == "prompt" and self.prompt:
                yield _literal(self.prompt)
            elif name in _LATENCY_FORMATS:
                spec = spec or _LATENCY_FORMATS[name]
                format(0 if name == "latency" else 0.0, spec)  # A bad one raises here, before any play.
                yield f"{_literal(f'{{:{spec}}}')}.format({name})"
            elif name is not None:
                raise ValueError(
                    f"{{{name}}} has no value. Use {{latency}}, {{latency_ms}}, or {{prompt}} if it is set"
                )

    def other_keys(self, place: str = "") -> Iterator[tuple[str, str]]:
        yield from super().other_keys()
        for entry in self.latencies:
            yield from entry.other_keys("latencies[].")

    def known_values(self) -> dict[str, Any]:
        """What the file gave for our keys. The others could hold anything, a secret too."""
        entries = {"__all__": set(LatencyEntry.model_fields)}
        ours: dict[str, Any] = {**dict.fromkeys(ExportConfiguration.model_fields, True), "latencies": entries}
        return self.model_dump(mode="json", include=ours, exclude_unset=True)


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def read_configuration(file: Path) -> ExportConfiguration:
    try:
        return ExportConfiguration.model_validate_json(read_text(file, "export configuration"))
    except ValidationError as error:
        raise explain(error, ExportConfiguration, file) from None
