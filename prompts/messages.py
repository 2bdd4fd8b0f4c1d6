"""Chat messages, independent of any back end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from ..envs.core import Frame

Role = Literal["system", "user", "assistant", "tool"]
_ROLES = get_args(Role)


@dataclass(frozen=True)
class Picture:
    """The frame of one step of the episode."""

    step: int
    frame: Frame


@dataclass(frozen=True)
class Message:
    role: Role
    parts: tuple[str | Picture, ...]
    tool_calls: tuple[str, ...] = ()
    """Of an assistant, as in a `Reply`. The `tool` messages that follow hold their results, in the same order."""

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


def joined(first: Sequence[Message], then: Sequence[Message]) -> list[Message]:
    """Where two user messages meet they become one, since many chat templates need the roles to alternate."""
    if not (first and then and first[-1].role == then[0].role == "user"):
        return [*first, *then]
    before, after = first[-1].parts, then[0].parts
    if before and after and isinstance(before[-1], str) and isinstance(after[0], str):
        before, after = before[:-1], (f"{before[-1]}\n\n{after[0]}", *after[1:])
    return [*first[:-1], replace(first[-1], parts=before + after), *then[1:]]


def in_chat(chat: Sequence[Message], new: Sequence[Message]) -> list[Message]:
    """A round's messages after those of the earlier rounds. Only the first round's system message is kept."""
    return [*chat, *(message for message in new if not (chat and message.role == "system"))]


def answered(request: Sequence[Message], reply: str) -> list[Message]:
    return [*request, Message("assistant", (reply,) if reply else ())]
