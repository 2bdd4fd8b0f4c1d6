"""Whether a reply ended as the model meant it to, or at a failure such as a full window. Only the first is play."""

import re

from ...envs.errors import ModelError, RefusedError, TransientError
from ..core import OWN_ENDINGS, Reply, Request


def shortening(history: int | None) -> str:
    """The flag that makes this run's requests shorter. `history` is as in a `Request`."""
    if history is None:
        return "Leave out --keep-chat"
    return f"Lower --history (now {history})" if history else "Use a shorter --prompt"


def context_error(lengths: str, history: int | None) -> ModelError:
    return RefusedError(
        f"The request does not fit the model's context window ({lengths}). "
        f"{shortening(history)}, lower --max-tokens, or give the model a longer window."
    )


def window_filled(prompt_tokens: int, reply_tokens: int, window: int, history: int | None) -> ModelError:
    return context_error(f"{prompt_tokens} prompt tokens and {reply_tokens} reply tokens, of {window}", history)


_MAY_PASS = ("error", "abort", "aborted", "cancelled", "timeout", "insufficient_system_resource", "network_error")
_WINDOW_FULL = ("model_length", "model_context_window_exceeded")
_FILTERED = re.compile("filter|safety|recitation|prohibited|blocklist|spii|sensitive|refusal|guardrail")
_SMALLEST_WINDOW = 64
"""No model has less, so a smaller count of tokens says nothing about a window."""


def require_own_ending(request: Request, reply: Reply, window: int | None = None) -> None:
    """Raises `ModelError` otherwise. `window` is the context length, where the server states one."""
    if error := _failure(request, reply, window):
        error.billed_tokens = reply.tokens
        raise error


def _failure(request: Request, reply: Reply, window: int | None) -> ModelError | None:
    ending = (reply.finish_reason or "").lower()
    if reply.cut_off:
        return _cut_by_the_window(request, reply, window)
    if ending in OWN_ENDINGS or (not ending and not reply.blank):  # Some small servers name no ending at all.
        return None
    said = repr((reply.finish_reason or "")[:100])
    if not ending or ending in _MAY_PASS:
        return TransientError(f"the server ended the reply with {said if ending else 'no text and no reason'}")
    if ending in _WINDOW_FULL:
        return context_error(f"the server ended the reply with {said}", request.history)
    if _FILTERED.search(ending):
        return ModelError(f"The server's content filter withheld the reply ({said}).")
    return ModelError(f"The server ended the reply with {said}, which is not known to be the model's own ending.")


def _cut_by_the_window(request: Request, reply: Reply, window: int | None) -> ModelError | None:
    """vLLM and llama.cpp write until the window is full, and then report an ordinary cut-off."""
    limit, written = request.sampling.max_tokens, reply.completion_tokens
    if not limit or written is None or written >= limit:
        return None
    if window and reply.tokens >= window:
        return window_filled(reply.prompt_tokens or 0, limit, window, request.history)
    # A server may leave a few tokens, such as those that frame the reasoning, out of its count.
    if reply.tokens >= _SMALLEST_WINDOW and written < limit - max(4, limit // 50):
        lengths = f"{reply.prompt_tokens or 0} prompt tokens, and the reply was cut off at {written} of {limit}"
        return context_error(lengths, request.history)
    return None
