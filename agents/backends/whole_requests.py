"""Finding out that a server has cut a prompt, or dropped its images, and has not said so.

Its counts of tokens are the only evidence. Where they give cause for doubt, it is sent a changed request for one token.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from pydantic import BaseModel

from ...envs.errors import FatalModelError, ModelError
from ...prompts.messages import Message
from ..core import Reply, Request
from .endings import context_error

Wire = list[dict[str, Any]]
Count = Callable[[Wire], Awaitable[int | None]]
"""The prompt tokens of the request in question with other messages, or `None` if the server refuses it."""

MOST_CHARACTERS_PER_TOKEN = 8
"""Twice what English takes."""
_FEWEST_TOKENS = 32
"""A smaller count is a placeholder, or too short a prompt to be cut."""
_SURELY_MORE_CHARACTERS = 40
_PADDING = " 1 2 3 4 5 6 7 8" * 2
_TOKENS_AROUND_AN_IMAGE = 2


class WholeRequests:
    """For all requests to one server."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._longest = (0, 0)
        """The highest count so far, and the characters of the first request that had it."""
        self._is_cap: dict[int, bool] = {}
        self._drops_images: bool | None = None
        self._counts: bool | None = None

    async def require(self, messages: Wire, tokens: int | None, count: Count, history: int | None) -> None:
        """Raises `ModelError` unless the model has read all of `messages`, as far as can be told."""
        if not tokens or tokens < _FEWEST_TOKENS:
            return
        parts = [part for message in messages for part in _parts(message)]
        characters, images = sum(len(part.get("text", "")) for part in parts), sum("image_url" in p for p in parts)
        self._longest = max(self._longest, (tokens, characters), key=lambda each: each[0])
        stuck = tokens == self._longest[0] and abs(characters - self._longest[1]) >= _SURELY_MORE_CHARACTERS
        async with self._lock:
            if images and self._drops_images is None:
                without = await count(
                    [_with_parts(m, [p for p in _parts(m) if "image_url" not in p]) for m in messages]
                )
                same = without is not None and tokens - without <= _TOKENS_AROUND_AN_IMAGE * images
                self._drops_images = same and await self._really_counts(tokens, count)
            if tokens not in self._is_cap and (stuck or characters > MOST_CHARACTERS_PER_TOKEN * tokens):
                *earlier, last = messages
                more = await count([*earlier, _with_parts(last, [*_parts(last), {"type": "text", "text": _PADDING}])])
                self._is_cap[tokens] = more is not None and more <= tokens and await self._really_counts(tokens, count)
        if error := self._error(tokens, bool(images), history):
            raise error

    def _error(self, tokens: int, has_images: bool, history: int | None) -> ModelError | None:
        if self._is_cap.get(tokens):
            return context_error(f"the server cut it to {tokens} tokens", history)
        if has_images and self._drops_images:
            return FatalModelError(
                "The server counts as many tokens without the images as with them, so the model does not see them. "
                "Serve a vision model with its projector, or pass --observation text."
            )
        return None

    async def _really_counts(self, tokens: int, count: Count) -> bool:
        """Some servers give one number for every request."""
        if self._counts is None:
            self._counts = await count([{"role": "user", "content": "?"}]) not in (None, tokens)
        return self._counts


def _parts(message: dict[str, Any]) -> Wire:
    content = message["content"] or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _with_parts(message: dict[str, Any], parts: Wire) -> dict[str, Any]:
    """In the form that it had, which a server may render in its own way."""
    return message | {"content": parts if isinstance(message["content"], list) else "".join(p["text"] for p in parts)}


_TOKENS_PER_IMAGE = 768
"""What Ollama sets aside for each when it decides what to drop, however few the model then takes."""
_FEWEST_CHARACTERS_PER_TOKEN = 3


class LoadedModel(BaseModel):
    name: str
    digest: str | None = None
    context_length: int | None = None


class LoadedModels(BaseModel):
    """The answer of `/api/ps`, and of `/api/tags`."""

    models: list[LoadedModel]

    def find(self, name: str) -> LoadedModel:
        return next((each for each in self.models if each.name in (name, f"{name}:latest")), LoadedModel(name=name))


class WholePrompts:
    """A prompt was cut if it fills the window, or has fewer tokens than its text can have."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[Sequence[Message], int]] = {}
        """For each slot, its last messages and their tokens. Tools count too, and the next request's may be shorter."""

    def require(self, request: Request, reply: Reply, window: int | None) -> None:
        if reply.prompt_tokens is None:
            return
        before, tokens = self._last.get(request.slot, ((), 0))
        if list(request.messages[: len(before)]) != list(before):
            before, tokens = (), 0
        # Chat templates drop the reasoning of earlier replies, so those may count for nothing.
        added = sum(len(message.text) for message in request.messages[len(before) :] if message.role != "assistant")
        images = sum(len(message.pictures) for message in request.messages)
        text = sum(len(message.text) for message in request.messages) // _FEWEST_CHARACTERS_PER_TOKEN
        needed = max(reply.tokens, images and text + images * _TOKENS_PER_IMAGE)
        if reply.prompt_tokens < tokens + added // MOST_CHARACTERS_PER_TOKEN or (window and needed >= window):
            error = ModelError(
                f"The request does not fit the model's context window, and Ollama cut it to {reply.prompt_tokens} "
                f"tokens. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or lower --history (now {request.history})."
            )
            error.billed_tokens = reply.tokens
            raise error
        self._last[request.slot] = ((), 0) if request.tools else (request.messages, reply.prompt_tokens)
