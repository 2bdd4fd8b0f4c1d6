"""Showing a model its earlier tool calls where its chat template would drop them, as SmolLM3's does."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ...prompts.messages import Message

_ARGUMENT = "PLACEHOLDER"

WITH_A_CALL = (
    Message("user", ("?",)),
    Message("assistant", (), (json.dumps({"name": "act", "arguments": {"action": _ARGUMENT}}),)),
    Message("tool", ("!",)),
)


def drops_calls(rendered: str | None) -> bool:
    """`rendered` is what the chat template makes of `WITH_A_CALL`, where that is known."""
    return rendered is not None and _ARGUMENT not in rendered


def calls_also_as_text(messages: Sequence[Message]) -> list[Message]:
    """In the tags of the Hermes format, which such templates ask the model to write."""
    return [replace(m, parts=(*m.parts, *(f"<tool_call>\n{c}\n</tool_call>" for c in m.tool_calls))) for m in messages]
