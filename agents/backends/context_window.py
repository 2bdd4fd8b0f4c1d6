"""The error for a request that does not fit. It is the harness's fault, so it is never scored."""

from ...envs.errors import ModelError, RefusedError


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
