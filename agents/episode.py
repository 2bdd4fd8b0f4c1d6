"""An episode's record, a line of `episodes.jsonl`. `docs/reference/run-folder.md` describes each field."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from ..envs.core import Task
from ..prompts.messages import RecordedMessage
from .core import Reply


class Exchange(BaseModel):
    """A request and what came back."""

    request: list[RecordedMessage] | None
    seed: int
    reply: str | None
    reasoning: str | None
    tool_calls: tuple[str, ...]
    action: str | None
    scores: dict[str, float] | None = None
    finish_reason: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None = None
    cached_tokens: int | None
    served_model: str | None
    provider: str | None = None
    model_s: float | None
    retries: int
    server: int | None = None
    from_cache: bool = False
    native: dict[str, Any] = Field(default_factory=dict, exclude_if=lambda native: not native)
    server_error: str | None = Field(default=None, exclude_if=lambda error: not error)

    def as_reply(self) -> Reply:
        return Reply(self.reply or "", **{name: getattr(self, name) for name in _AS_IN_A_REPLY})


_AS_IN_A_REPLY = tuple(name for name in Exchange.model_fields if name not in ("request", "seed", "reply"))


def reply_fields(reply: Reply) -> dict[str, object]:
    return {"reply": reply.text, **{name: getattr(reply, name) for name in _AS_IN_A_REPLY}}


class Call(Exchange):
    """One request of a step. It has an `action` only where constrained or score decoding chose one."""

    purpose: str
    tools: list[dict[str, Any]] = Field(default_factory=list, exclude_if=lambda tools: not tools)

    @property
    def is_uncounted(self) -> bool:
        return self.prompt_tokens is None and not self.server_error

    @property
    def paid_tokens(self) -> int:
        return 0 if self.from_cache else (self.prompt_tokens or 0) + (self.completion_tokens or 0)


class Step(Exchange):
    """One round. Its request and reply are those that gave the action, and its tokens and time those of all calls."""

    observation: str | None
    admissible: tuple[str, ...] | None
    frame: str | None
    frame_sha256: str | None
    parsed_by: str
    action_admissible: bool | None
    ignored: bool = False
    """Whether `--sticky` kept the action from the game."""
    kept_action: str | None = None
    """The one that stayed in its place."""
    expert_action: str | None
    reward: float
    metrics: dict[str, float] = Field(default_factory=dict)
    tic_observed: int | None
    tic_applied: int | None
    latency_tics: int | None
    told_latency_tics: int | None
    dropped_frames: int | None
    in_flight: int | None
    lag_s: float | None
    calls: list[Call] = Field(default_factory=list)
    call_actions: list[str | None] = Field(default_factory=list, exclude_if=lambda actions: not actions)
    """What the parser reads in each call, where several asked for an action."""

    @property
    def effective_action(self) -> str | None:
        return self.kept_action if self.ignored else self.action

    @property
    def delay_tics(self) -> int:
        """From the frame to its action taking effect, with any hold-up. A text world has none."""
        return (self.tic_applied or 0) - (self.tic_observed or 0)

    @property
    def paid_tokens(self) -> int:
        return sum(call.paid_tokens for call in self.calls)


class Episode(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format_version: int = 3
    """That of the release that played it, since a run may be resumed by a later one. Older lines do not say."""
    task: str
    split: str
    repeat: int
    trial: int = 0
    task_type: str | None
    game_sha256: str | None
    privileged: bool
    status: Literal["ok", "error"]
    error: str | None = None
    error_repeats: bool = Field(default=False, exclude_if=lambda repeats: not repeats)
    success: bool | None = None
    return_: float | None = Field(default=None, validation_alias="return", serialization_alias="return")
    rounds: int
    ending: str | None = None
    tics: int | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    latency_tics: float | None = None
    dropped_frames: int | None = None
    max_lag_s: float | None = None
    last_observation: str | None = None
    place: int | None = Field(default=None, exclude_if=lambda place: place is None)
    """In its stream, where a memory learns online."""
    memories: list[str] = Field(default_factory=list, exclude_if=lambda memories: not memories)
    restarts: int = 0
    started_at: float
    ended_at: float
    steps: list[Step]
    unfinished_calls: list[Call] = Field(default_factory=list)
    """Those of the step in which it failed."""
    files: dict[str, str] = Field(default_factory=dict, exclude=True)
    """The hashes of those that the user's code had read by its end. They go into `run.json`."""

    @property
    def key(self) -> tuple[str, int, int]:
        return self.task, self.repeat, self.trial

    @property
    def recorded_task(self) -> Task:
        return Task(self.task, self.split, sha256=self.game_sha256)

    def all_calls(self) -> Iterator[Call]:
        for step in self.steps:
            yield from step.calls
        yield from self.unfinished_calls

    @property
    def values(self) -> dict[str, float]:
        """Of all its metrics by name, if it has a score."""
        won = {} if self.success is None else {"success": float(self.success)}
        return {**won, "return": self.return_ or 0.0, "rounds": self.rounds, **self.metrics}

    @computed_field
    @property
    def kills(self) -> float | None:
        return self.metrics.get("kills")

    @computed_field
    @property
    def cost(self) -> float | None:
        return self.metrics.get("cost")
