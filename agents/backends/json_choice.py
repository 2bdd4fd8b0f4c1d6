"""Constrained decoding on a server: a JSON schema whose `action` is an enum, which is the portable way."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from ...envs.errors import FatalModelError, ModelError
from ...prompts.catalog import after_reasoning
from ...prompts.messages import Message
from ..core import Reply, Request, total_tokens
from ..parsing.reasoning import split_reasoning
from .refusals import excerpt

Ask = Callable[[Request, dict[str, Any] | None], Awaitable[Reply]]
"""Sends a request, with a `response_format` or none."""

_FOLLOW_UP = Message("user", (after_reasoning(),))
_ROOM_FOR_JSON = 128


async def choose(request: Request, ask: Ask) -> Reply:
    """Reasoning is a request of its own, so it is free, and running out of tokens in it still ends in an action."""
    if not request.sampling.reasoning:
        return await _choose(request, ask)
    thought = await ask(request, None)
    written = thought.text.partition("<action>")[0]
    split = split_reasoning(written)
    # Without its tags, because the chat templates of Qwen and others drop <think> blocks from earlier turns.
    reasoning = "\n".join(filter(None, (thought.reasoning, split.reasoning, split.answer.strip())))
    said = [Message("assistant", (reasoning,)), _FOLLOW_UP] if reasoning else []
    chosen = await _choose(replace(request, messages=[*request.messages, *said]), ask)
    both = (thought, chosen)
    return replace(
        chosen,
        text=written + "</think>" * split.unfinished + chosen.text,
        reasoning=reasoning or chosen.reasoning,
        finish_reason=thought.finish_reason,
        prompt_tokens=total_tokens(reply.prompt_tokens for reply in both),
        completion_tokens=total_tokens(reply.completion_tokens for reply in both),
        cached_tokens=total_tokens(reply.cached_tokens for reply in both),
        model_s=thought.model_s + chosen.model_s,
        retries=thought.retries + chosen.retries,
    )


async def _choose(request: Request, ask: Ask) -> Reply:
    schema = {
        "type": "object",
        "properties": {"action": {"type": "string", "enum": list(request.actions)}},
        "required": ["action"],
        "additionalProperties": False,
    }
    room = max(request.sampling.max_tokens or 0, _ROOM_FOR_JSON)
    whole = replace(request, sampling=request.sampling.model_copy(update={"max_tokens": room, "stop": ()}))
    reply = await ask(whole, {"type": "json_schema", "json_schema": {"name": "move", "strict": True, "schema": schema}})
    answer = split_reasoning(reply.text).answer.strip()
    try:
        action = json.loads(answer)["action"]
    except (ValueError, RecursionError, KeyError, TypeError):
        action = None
    if action in request.actions:
        return replace(reply, action=action)
    if reply.cut_off and answer[:1] in ("", "{"):
        raise ModelError(f"The model gave no whole action in {room} tokens. Raise --max-tokens, or pass --no-thinking.")
    raise FatalModelError(
        f"The server ignored the constraint and answered {excerpt(reply.text)[:120]!r}. "
        "Use a server that supports response_format with a JSON schema, or --decode free."
    )
