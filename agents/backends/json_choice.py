"""Constrained decoding on a server: a JSON schema whose `action` is an enum, which is the portable way."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...envs.errors import FatalModelError, RefusedError
from ..core import Reply, Request
from ..parsing.reasoning import split_reasoning
from .refusals import excerpt

_ROOM_FOR_JSON = 128


def with_room(request: Request) -> Request:
    """The request with nothing in it that would cut the JSON short."""
    room = max(request.sampling.max_tokens or 0, _ROOM_FOR_JSON)
    return replace(request, sampling=request.sampling.model_copy(update={"max_tokens": room, "stop": ()}))


def response_format(actions: Sequence[str]) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {"action": {"type": "string", "enum": list(actions)}},
        "required": ["action"],
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": "move", "strict": True, "schema": schema}}


def with_action(request: Request, reply: Reply) -> Reply:
    """Raises `ModelError` unless the reply obeys the schema."""
    answer = split_reasoning(reply.text).answer.strip()
    try:
        action = json.loads(answer)["action"]
    except (ValueError, RecursionError, KeyError, TypeError):
        action = None
    if action in request.actions:
        return replace(reply, action=action)
    if reply.cut_off and answer[:1] in ("", "{"):
        room = request.sampling.max_tokens
        error = RefusedError(
            f"The model gave no whole action in {room} tokens. Raise --max-tokens, or pass --no-thinking."
        )
    else:
        error = FatalModelError(
            f"The server ignored the constraint and answered {excerpt(reply.text)[:120]!r}. "
            "Use a server that supports response_format with a JSON schema, or --decode free."
        )
    error.billed_tokens = reply.tokens
    raise error
