"""The JSON of OpenAI's chat completions, as servers really send it."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, repeat
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from ...prompts.messages import Message, Picture
from ..core import MALFORMED, Reply
from ..parsing.calls import load_json

_THINKING_PARTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking")
_CUT_OFF = ("length", "max_tokens")
_MALFORMED = re.compile("malformed_function_call|unexpected_tool_call")
"""Gemini's words."""


def to_wire(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """A message with no image is a plain string, which every server takes."""
    return [
        {"role": m.role, "content": list(map(_part, m.parts)) if m.pictures else m.text, **m.native, **of_tools}
        for m, of_tools in zip(messages, tool_fields(messages), strict=True)
    ]


def tool_fields(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    """For each message, its calls or the call that it answers.

    A call keeps the server's id where it has one of its own. Ours have nine letters and digits, as Mistral demands.
    """
    numbers, unanswered = count(1), deque[dict[str, Any]]()
    for message in messages:
        if message.tool_calls:
            calls: list[dict[str, Any]] = []
            for call, native in zip(message.tool_calls, chain(message.native.get("tool_calls", ()), repeat({}))):  # noqa: B905
                usable = native.get("id") and all(native["id"] != other["id"] for other in calls)
                ours = {} if usable else {"id": f"call{next(numbers):05d}"}
                calls.append({"type": "function", **native, **ours, "function": _function(call)})
            unanswered = deque(calls)
            yield {"tool_calls": calls}
        else:
            yield {"tool_call_id": unanswered.popleft()["id"]} if message.role == "tool" and unanswered else {}


def _function(call: str) -> dict[str, Any]:
    """Servers refuse a history with a name that no function can have, or with arguments that are no JSON object."""
    fields = json.loads(call)
    name = re.sub(r"[^\w-]", "_", str(fields.get("name") or "unnamed"), flags=re.ASCII)[:64]
    return fields | {"name": name, "arguments": _as_object(fields.get("arguments"))}


def _as_object(arguments: object) -> str:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        json.dumps(parsed, ensure_ascii=False, allow_nan=False).encode()  # It fails on half of a surrogate pair.
        if isinstance(parsed, dict | str):
            return text if isinstance(parsed, dict) else _as_object(parsed)
    return "{}"


def _part(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.frame.data_url}}


class ErrorInBody(Exception):
    """An answer with status 200 that reports an error."""

    def __init__(self, error: Any, billed_tokens: int) -> None:
        code = str(error.get("code") or error.get("status")) if isinstance(error, dict) else ""
        self.status = int(code) if code.isdecimal() and len(code) == 3 and code >= "400" else 502
        self.text = json.dumps(error)
        self.billed_tokens = billed_tokens


class _Part(BaseModel):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    thinking: "str | list[_Part]" = ""
    """Mistral nests parts here."""

    @property
    def words(self) -> str:
        inner = self.thinking if isinstance(self.thinking, str) else "".join(part.words for part in self.thinking)
        return self.text or self.refusal or inner


class _ToolCall(BaseModel):
    function: dict[str, Any] = {}


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    """From `/completions`."""
    finish_reason: str | None = None
    native_finish_reason: Any = None
    """The provider's, from OpenRouter."""
    error: Any = None

    @property
    def ending(self) -> str | None:
        if _MALFORMED.search(f"{self.finish_reason} {self.native_finish_reason}".lower()):
            return MALFORMED
        return "length" if (self.finish_reason or "").lower() in _CUT_OFF else self.finish_reason or None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_cache_hit_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None

    def billed(self) -> dict[str, Any]:
        """The counts of a `Reply`. No prompt has 0 tokens, so a server that says so counts nothing."""
        if not self.prompt_tokens:
            return {}
        # Gemini and xAI leave the thinking out of the completion, and bill the total.
        completion = max(self.completion_tokens or 0, (self.total_tokens or 0) - self.prompt_tokens)
        unlisted = completion - self.completion_tokens if self.completion_tokens is not None else 0
        stated = self.completion_tokens_details.reasoning_tokens if self.completion_tokens_details else None
        cached = self.prompt_tokens_details.cached_tokens if self.prompt_tokens_details else None
        return {
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": completion or self.completion_tokens,
            "reasoning_tokens": stated or self.reasoning_tokens or unlisted or stated,
            "cached_tokens": self.prompt_cache_hit_tokens if cached is None else cached,
        }


class _Completion(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: str | None = None
    provider: Any = None
    error: Any = None


def from_wire(body: str, model_s: float, chat: bool = True) -> Reply:
    """Raises `ErrorInBody` if it reports an error, and otherwise `ValueError` unless it is a completion."""
    completion = _Completion.model_validate(fields := load_json(body))
    choice = completion.choices[0] if completion.choices else _Choice()
    counts = completion.usage.billed() if completion.usage else {}
    if (error := completion.error or choice.error) and choice.ending != MALFORMED:
        raise ErrorInBody(error, Reply("", **counts).tokens)
    if not chat and choice.text is not None:
        choice.message = _Message(content=choice.text)
    if choice.message is None and choice.finish_reason in (None, "stop"):  # A filter may leave the message out.
        raise ValueError("no message")
    message = choice.message or _Message()
    text, thought = _text_and_thought(message.content or message.refusal or "")
    return Reply(
        text=text,
        reasoning=message.reasoning or message.reasoning_content or thought or None,
        tool_calls=tuple(json.dumps(call.function) for call in message.tool_calls or ()),
        finish_reason=choice.ending,
        served_model=completion.model or None,
        provider=completion.provider if isinstance(completion.provider, str) else None,
        model_s=model_s,
        native=_native(fields["choices"][0].get("message") or {}) if chat else {},
        **counts,
    )


def _native(message: dict[str, Any]) -> dict[str, Any]:
    """What a `Reply` has no other place for. Servers that send an empty list or a null do not all take it back."""
    native = {name: value for name, value in message.items() if name != "role" and value not in (None, [], {})}
    if isinstance(native.get("content"), str):
        del native["content"]
    if calls := native.get("tool_calls"):
        native["tool_calls"] = [{k: v for k, v in call.items() if k != "function" and v is not None} for call in calls]
        native |= {"content": None} if message.get("content") is None else {}
    return native


def _text_and_thought(content: str | list[_Part]) -> tuple[str, str]:
    if isinstance(content, str):
        return content, ""
    text = "".join(part.words for part in content if part.type not in _THINKING_PARTS)
    return text, "".join(part.words for part in content if part.type in _THINKING_PARTS)
