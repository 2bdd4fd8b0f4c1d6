"""Finding out that Ollama has shortened a prompt. It silently drops the oldest messages of a long one."""

from collections.abc import Sequence

from pydantic import BaseModel

from ...envs.errors import ModelError
from ...prompts.messages import Message
from ..core import Reply, Request
from .whole_requests import MOST_CHARACTERS_PER_TOKEN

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
