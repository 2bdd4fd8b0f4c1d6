"""The error for a request that does not fit. It is the harness's fault, so it is never scored."""

from ...envs.errors import ModelError


def context_error(lengths: str, history: int | None) -> ModelError:
    return ModelError(
        f"The request does not fit the model's context window ({lengths}). "
        f"Lower --history (now {history}) or --max-tokens, or use a shorter --prompt."
    )


def window_filled(prompt_tokens: int, reply_tokens: int, window: int, history: int | None) -> ModelError:
    return context_error(f"{prompt_tokens} prompt tokens and {reply_tokens} reply tokens, of {window}", history)
