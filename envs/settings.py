"""The settings that choose a world and its tasks."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationInfo, field_serializer, field_validator

from .latency.clock import Capacity
from .latency.modes import parse_latency
from .pairs import Pairs, read_pair

ImageFormat = Literal["png", "jpeg"]
Engine = Literal["fast", "textworld"]
PERTURBATIONS = ("names", "verbs", "goal", "places", "clutter")

SURROGATE = re.compile("[\ud800-\udfff]")
"""Python makes these of bytes that are not UTF-8 and of an emoji's JSON escapes. No request or record can hold one."""


class Trait(Enum):
    """Marks the field of a setting, in `Annotated`. A setting with no mark shapes every episode."""

    INCIDENTAL = auto()
    """It says where or how fast a run is played, and not what is played. It may change when a run is resumed."""
    UNSCORED = auto()
    """It changes what is recorded, and no score."""
    BY_CONTENT = auto()
    """Two runs can differ in it and share a folder: it names a file whose content counts, or adds plays."""
    ADJUSTABLE = auto()
    """An error may ask to change it. A run with no scored episode can be resumed with another value."""
    SAME_IN_ALL_ARMS = auto()
    """The arms of a sweep play the same tasks with the same seeds, in one place."""
    LIST = auto()
    """Repeating its flag gives one value with several parts, and no axis of a sweep."""


class Settings(BaseModel):
    """A group of settings. Each field is a flag, and its docstring is the flag's help.

    `None` stands for a default that depends on the world, the template or the back end.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    @classmethod
    def having(cls, *traits: Trait) -> set[str]:
        """The names of the settings with any of these traits."""
        return {name for name, field in cls.model_fields.items() if any(trait in field.metadata for trait in traits)}

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with other values, which are checked as a user's are."""
        return self.model_validate({**{name: getattr(self, name) for name in self.model_fields_set}, **values})

    @field_validator("*")
    @classmethod
    def _fits_a_record(cls, value: object) -> object:
        for part in value if isinstance(value, tuple) else (value,):
            if SURROGATE.search(str(part)):
                raise ValueError("is not valid Unicode text. Write it in UTF-8, and each emoji as one character")
        return value


def meanings(declared: type[Settings]) -> dict[str, str]:
    """Each field's help. Pydantic could read the docstrings too, but would do so at every start."""
    from docstring_parser import parse_from_object

    groups = (group for group in reversed(declared.__mro__) if issubclass(group, Settings))
    written = {each.arg_name: each.description for group in groups for each in parse_from_object(group).params}
    said = {name: field.description or written.get(name) or "" for name, field in declared.model_fields.items()}
    return {name: " ".join(text.split()) for name, text in said.items()}


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


class RealTimeSettings(Settings):
    latency: int | str | None = None
    """Games with a clock: the action delay, in tics (2) or milliseconds (100ms), or a mode: mixed:0,2,4, uniform:0,6,
    normal:3,1, recorded:RUN, trace:FILE, tokens:50ms,10ms, measured, realtime. Default 0."""
    told_latency: int | str | None = None
    """The delay that the player is told, in tics or milliseconds. By default, or with none, the one that applies."""
    capacity: Capacity | None = None
    """Decisions that may be pending at once. Default 1 in the modes tokens, measured and realtime, else unlimited."""
    sticky: float | None = Field(default=None, ge=0, le=1)
    """The chance that a decision is ignored, so that the action before it stays. Default 0."""
    expert: Literal["planning", "reactive"] | None = None
    """Deadly Corridor: reactive replaces the planning expert by one that a student can copy from frames."""
    skill: int | None = Field(default=None, ge=1, le=5)
    """Doom: difficulty from 1 to 5. By default the scenario's own, which in Deadly Corridor is 5."""
    frame_skip: int | None = Field(default=None, ge=1, le=2100)
    """Tics between the frames shown. Default 4 in Doom and Atari, and 1 in other Gymnasium games."""
    observation: Literal["image", "text", "both"] | None = None
    """Show the frame, a text of what is in view, or both. Default image, or text for a text-only model."""
    resolution: str | None = None
    """Doom: the frame's size as WxH. Default 320x240."""
    hud: bool | None = None
    """Doom: draw the status bar. On by default."""
    image_format: ImageFormat | None = None
    """How frames are encoded. Default png; jpeg has quality 90."""

    @field_validator("latency", "told_latency")
    @classmethod
    def _known_latency(cls, value: int | str | None, info: ValidationInfo) -> int | str | None:
        if value is None or (info.field_name == "told_latency" and str(value).strip().lower() in ("none", "default")):
            return None
        latency = parse_latency(value)
        if info.field_name == "told_latency" and latency.mode != "fixed":
            raise ValueError("should be tics (2) or milliseconds (100ms)")
        return int(latency.values[0]) if latency.mode == "fixed" and not latency.in_ms else str(value).strip()

    @field_validator("capacity", mode="before")
    @classmethod
    def _capacity_as_typed(cls, value: object) -> object:
        return 1 if value == "1" else value

    @property
    def has_text(self) -> bool:
        return self.observation in ("text", "both")

    @field_validator("resolution")
    @classmethod
    def _width_by_height(cls, value: str | None) -> str | None:
        if value is None:
            return None
        size = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", value)
        if not size:
            raise ValueError("should be a width and a height, such as 320x240")
        return f"{size[1]}x{size[2]}"


class GameListSettings(Settings):
    games: Annotated[Path | None, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS] = None
    """ALFWorld: a file of games to play in place of the splits, as task ids or paths in lines, JSON or CSV."""
    engine: Engine | None = None
    """ALFWorld: fast, the default, or textworld, which is the alfworld package. Both give the same results."""
    wording: Literal["old", "new"] | None = None
    """ALFWorld: old plays any game as before ALFWorld 0.4.0, and new refuses older files. By default the file's own."""
    goals: Literal["templated", "human"] | None = None
    """ALFWorld: human shows a goal that ALFRED's annotators wrote, from each game's traj_data.json."""
    perturb: str | None = None
    """ALFWorld: change each game and keep its task: none, names, verbs, goal, places or clutter. Commas join several,
    and any draws one for each game."""
    task_type: Annotated[tuple[str, ...] | None, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS, Trait.LIST] = None
    """ALFWorld: play only pick, look, clean, heat, cool or two. Repeat the flag for several."""
    sample: Annotated[int | None, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS] = Field(default=None, ge=1, le=1_000_000)
    """ALFWorld: play this many games of each split, drawn at random by --seed."""

    @field_validator("perturb")
    @classmethod
    def _known_kinds(cls, value: str | None) -> str | None:
        kinds = {kind.strip().lower() for kind in (value or "").split(",")} - {"", "none"}
        if kinds == {"any"}:
            return "any"
        if kinds - {*PERTURBATIONS}:
            raise ValueError(f"should be none, any, or some of {', '.join(PERTURBATIONS)} with commas between them")
        return ",".join(kind for kind in PERTURBATIONS if kind in kinds) or None

    @field_validator("task_type", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        given = [value] if isinstance(value, str) else value
        if not isinstance(given, list | tuple):
            return given
        return sorted({name.strip().lower() for each in given for name in str(each).split(",")} - {""}) or None


class TaskSettings(Settings):
    env: Annotated[str, Trait.SAME_IN_ALL_ARMS]
    """The environment, such as basic, deadly_corridor or alfworld; doom:FILE.cfg; gym:ID; or python:MODULE:CLASS.
    `agent-eval list` shows all."""
    episodes: Annotated[int | None, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS] = Field(default=None, ge=1, le=1_000_000)
    """The number of seeds, default 10. ALFWorld: at most this many games of each split, default all."""
    seed: Annotated[int, Trait.SAME_IN_ALL_ARMS] = Field(default=0, ge=0, lt=2**31)
    """Episode i uses game seed SEED+i. Sampling seeds derive from it too."""
    max_steps: int | None = Field(default=None, ge=1)
    """Decisions in an episode. Default 2000 in Doom and 30 in ALFWorld. Other games state their own."""
    blind: bool = False
    """Blank every observation: a frame is black, and a text is empty."""
    set: Pairs = ()
    """A setting that the environment declares, as NAME=VALUE. Repeat the flag for several."""

    @field_serializer("set")
    def _set_as_table(self, pairs: tuple[str, ...]) -> dict[str, JsonValue]:
        return dict(map(read_pair, pairs))


# Pydantic lists the fields of the last base first.
class WorldSettings(GameListSettings, RealTimeSettings, TaskSettings):
    """Everything that a `World` is built from."""
