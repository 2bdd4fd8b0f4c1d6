"""Chat messages, independent of any back end."""

from dataclasses import dataclass
from typing import Literal

from ..envs.core import Frame

Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True)
class Picture:
    """The frame of one step of the episode."""

    step: int
    frame: Frame


@dataclass(frozen=True)
class Message:
    role: Role
    parts: tuple[str | Picture, ...]

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))
