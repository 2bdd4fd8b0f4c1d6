"""The JSON of OpenAI's chat completions, as servers really send it."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from ...prompts.messages import Message, Picture
from ..core import Reply


def to_wire(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """A message with no image is a plain string, which every server takes."""
    return [
        {"role": message.role, "content": list(map(_part, message.parts)) if message.pictures else message.text}
        for message in messages
    ]


def _part(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.frame.data_url}}


class _TextPart(BaseModel):
    text: str = ""


class _ToolCall(BaseModel):
    function: dict[str, Any] = {}


class _Message(BaseModel):
    content: str | list[_TextPart] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None


def from_wire(body: str, model_s: float) -> Reply:
    """Raises `ValueError` unless `body` is a completion with at least one choice."""
    if "\\ud" in body.lower():  # JSON can spell half of a surrogate pair, which no file or later request could hold.
        body = json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace").decode()
    completion = _Completion.model_validate_json(body)
    choice, usage = completion.choices[0], completion.usage or _Usage()
    content = choice.message.content or choice.message.refusal or ""
    return Reply(
        text=content if isinstance(content, str) else "".join(part.text for part in content),
        reasoning=choice.message.reasoning or choice.message.reasoning_content,
        tool_calls=tuple(json.dumps(call.function) for call in choice.message.tool_calls or ()),
        finish_reason=choice.finish_reason,
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        cached_tokens=usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else None,
        served_model=completion.model,
        model_s=model_s,
    )
