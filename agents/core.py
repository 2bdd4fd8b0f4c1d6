"""The interface between a model handle and a back end."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Protocol

from pydantic import BaseModel, Field, JsonValue

from ..prompts.messages import Message
from .parsing.reasoning import after_thinking, split_reasoning
from .settings import SamplingSettings

MALFORMED = "malformed_call"
"""The `finish_reason` of a reply that the server could not read as a tool call."""
OWN_ENDINGS = (
    MALFORMED,
    "stop",
    "length",
    "tool_calls",
    "function_call",
    "tool_use",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
)
"""The values of `finish_reason` with which a reply is the model's play."""


class PlayerInfo(BaseModel):
    """Who played, as recorded in `run.json`."""

    id: str
    backend: str
    privileged: bool = False
    """Whether it reads the world's hidden state."""
    revision: str | None = None
    details: dict[str, JsonValue] = {}
    packages: tuple[str, ...] = ()
    """Distributions whose versions can change a reply."""
    server: str | None = None
    """The kind of server, where it is recognised."""
    unsent: tuple[str, ...] = ()
    """Sampling settings that this server would ignore, and so is not sent."""
    sampling_defaults: dict[str, JsonValue] = {}
    """What this server is sent where no flag says otherwise, in place of defaults of its own."""
    weights: str | None = None
    """Where the server says that it has loaded them from."""
    rendering: str | None = None
    """What the server's chat template makes of a short request."""
    served_versions: dict[str, str] | None = Field(default=None, exclude=True)
    """The versions of `packages` where another environment runs the model. By default they are this one's."""

    @property
    def versions(self) -> dict[str, str]:
        return installed_versions(self.packages) if self.served_versions is None else self.served_versions

    @property
    def served(self) -> dict[str, str]:
        """As much as a server tells of the model behind its name."""
        return self.model_dump(include={"weights", "rendering"}, exclude_none=True)

    @property
    def fingerprint(self) -> str | None:
        """For a baseline or a policy, whose revision and details are the hashes of its files."""
        return " ".join(map(str, filter(None, [self.revision, *self.details.values()]))) or None


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    versions = {}
    for package in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):  # vLLM may be in an environment of its own.
            versions[package] = metadata.version(package)
    return versions


@dataclass(frozen=True)
class Request:
    """One question to a model. It brings its own sampling settings, so that one loaded model serves many runs."""

    messages: Sequence[Message]
    seed: int
    sampling: SamplingSettings
    """With every default filled in."""
    actions: Sequence[str]
    """The legal actions, of which constrained and score decoding choose one."""
    tagged: bool
    """Whether the template asks for the action inside `<action>` tags."""
    episode: tuple[str, int]
    """The task and the repeat."""
    history: int | None
    """The run's setting, or `None` in a kept chat, for the messages of errors that they can cause."""
    slot: int = 0
    """The episode's place among those in flight. It keeps it to its end."""
    tools: Sequence[dict[str, Any]] = ()
    """In the form of OpenAI's chat completions."""


@dataclass(frozen=True)
class Reply:
    """What a model answered. A failure is a `ModelError`, never a reply."""

    text: str
    reasoning: str | None = None
    """Reasoning that the server returned apart from the text."""
    tool_calls: tuple[str, ...] = ()
    """Each call as a JSON object with `name` and `arguments`."""
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """As billed, so with the reasoning."""
    cached_tokens: int | None = None
    served_model: str | None = None
    model_s: float = 0.0
    """The time of the attempt that succeeded, without waits to retry or in our own queue."""
    retries: int = 0
    action: str | None = None
    """The action that constrained or score decoding chose."""
    scores: Mapping[str, float] | None = None
    """Score decoding: the log-probability of each legal action, normalised over them."""
    server: int | None = None
    """Which of several servers answered, from 0."""
    from_cache: bool = False
    reasoning_tokens: int | None = None
    provider: str | None = None
    """Whom a router such as OpenRouter passed the request to."""
    discarded_tokens: int = 0
    """Billed for the tries that failed."""
    native: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The rest of the server's message, which goes back to it unread: ids, reasoning, signatures and so on."""
    server_error: str | None = None
    """Where the server reported a malformed or cut-off reply as an error, its words."""

    @property
    def message(self) -> Message:
        """The assistant's turn, as it came."""
        return Message("assistant", (self.text,) if self.text else (), self.tool_calls, self.native)

    @property
    def free_text(self) -> str:
        """All that it wrote after its thinking. It is empty where that was cut off, or is no text."""
        return "" if self.finish_reason in ("length", MALFORMED) else after_thinking(self.text).strip()

    @property
    def tokens(self) -> int:
        return (self.prompt_tokens or 0) + (self.completion_tokens or 0)

    @property
    def answer(self) -> str:
        """The text without its reasoning."""
        return split_reasoning(self.text).answer.strip()

    @property
    def blank(self) -> bool:
        return not (self.text.strip() or self.tool_calls)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"


def total_tokens(counts: Iterable[int | None]) -> int | None:
    """`None` where the server reported none of them."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


class Backend(Protocol):
    """A loaded model or a checked server."""

    info: PlayerInfo
    concurrency: int
    """Episodes in flight that suit it."""

    async def complete(self, request: Request) -> Reply: ...
