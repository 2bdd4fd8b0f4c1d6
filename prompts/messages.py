"""Chat messages, independent of any back end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from ..envs.core import Frame

Role = Literal["system", "user", "assistant", "tool"]
_ROLES = get_args(Role)


@dataclass(frozen=True)
class Picture:
    """The frame of one step of the episode."""

    step: int
    frame: Frame


Parts = tuple[str | Picture, ...]


@dataclass(frozen=True)
class Message:
    role: Role
    parts: Parts
    tool_calls: tuple[str, ...] = ()
    """Of an assistant, as in a `Reply`. The `tool` messages that follow hold their results, in the same order."""
    native: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Of an assistant, as in a `Reply`."""

    def __post_init__(self) -> None:
        if not isinstance(self.parts, tuple):
            object.__setattr__(self, "parts", tuple(self.parts) if isinstance(self.parts, list) else (self.parts,))
        if self.role not in _ROLES or not all(isinstance(part, str | Picture) for part in self.parts):
            raise TypeError(f"a Message takes one of the roles {', '.join(_ROLES)}, and then texts or pictures")

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @cached_property
    def recorded(self) -> "RecordedMessage":
        """Made once, since a kept chat sends it again in every round."""
        parts = [part if isinstance(part, str) else FrameOf(step=part.step) for part in self.parts]
        return RecordedMessage(role=self.role, parts=parts, tool_calls=self.tool_calls, native=dict(self.native))

    def with_parts(self, parts: Parts) -> "Message":
        """They replace the content in the server's own form too."""
        return replace(self, parts=parts, native={name: v for name, v in self.native.items() if name != "content"})


class FrameOf(BaseModel):
    """Stands in a record for the frame of a step."""

    step: int


class RecordedMessage(BaseModel):
    role: Role
    parts: list[str | FrameOf]
    tool_calls: tuple[str, ...] = Field(default=(), exclude_if=lambda calls: not calls)
    native: dict[str, Any] = Field(default_factory=dict, exclude_if=lambda native: not native)

    def with_frames(self, frames: Mapping[int, Frame]) -> Message:
        parts = tuple(part if isinstance(part, str) else Picture(part.step, frames[part.step]) for part in self.parts)
        return Message(self.role, parts, self.tool_calls, self.native)


def joined(first: Sequence[Message], then: Sequence[Message]) -> list[Message]:
    """Where two messages of one speaker meet they become one, since many chat templates need the roles to alternate."""
    if not (first and then and first[-1].role == then[0].role != "tool") or first[-1].tool_calls:
        return [*first, *then]
    return [*first[:-1], then[0].with_parts(run_on(first[-1].parts, then[0].parts)), *then[1:]]


def run_on(before: Parts, after: Parts) -> Parts:
    """Two texts that meet become paragraphs of one."""
    if before and after and isinstance(before[-1], str) and isinstance(after[0], str):
        return (*before[:-1], f"{before[-1]}\n\n{after[0]}", *after[1:])
    return before + after
