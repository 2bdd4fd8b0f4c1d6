"""What a server's error means: wait, try again, give up on the episode, or stop the run."""

import email.utils
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ...envs.errors import FatalModelError, ModelError, TransientError
from ..aliases import text_only_message
from .context_window import context_error


class RateLimitError(TransientError):
    """The server is up, and asks for fewer requests."""


class RejectedError(ModelError):
    """The server refused the request for a reason that is not known here."""


class ServerDownError(FatalModelError):
    """The tries of several requests have failed with no reply between them."""


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_FILTERED = _any_of("moderation", "flagged", "content[ _](policy|filter|management)")
_BAD_KEY = _any_of(
    "api[ _-]?key[ _](is )?(not valid|invalid|expired)", "(invalid|incorrect|a valid)[ _](x-)?api[ _-]?key"
)
_NO_MODEL = _any_of("model[ _]not[ _](found|exist)", "not a valid model", "invalid[ _]model")
_NO_CREDIT = _any_of(
    "insufficient[ _](quota|balance|credit)", "credit balance", "API usage limit", "billing_hard_limit"
)
_NOT_FROM_HERE = _any_of("location is not supported", "unsupported_country")
_DAILY_LIMIT = _any_of("per[ _-]?day")
_OVER_THE_RATE = _any_of("request too large")
_CONTEXT = _any_of(
    "context[ _](length|size|window|limit)", "maximum model length", "prompt is too long", "input token count.* exceeds"
)
_IMAGE_LIMIT = _any_of(r"at most \d+ image", "too many images", "only (supports? )?(one|1|a single) image")
_TEXT_ONLY = _any_of(
    "not a multimodal model", "at most 0 image", "image input is not supported", "image_url is only supported"
)
_NO_TOOLS = _any_of(
    "enable-auto-tool-choice",
    "tools.{0,20} requires --jinja",
    "(not|n't|no endpoints found that) support.{0,20}(tool|function.call)",
    r"(\btools?\b|function.call).{0,30}(not (supported|enabled|allowed|permitted)|unsupported)",
    r"(unsupported|unknown|unrecognized).{0,40}\btools\b",
)
_REJECTED = _any_of(
    "unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|invalid value|deprecated",
    "cannot both|cannot be greater|too large|must be|should be|range",
)
_FIXES = {
    # Anthropic names the temperature too when it rejects top_p beside it.
    "top_p": "Leave out --top-p.",
    "temperature": "Pass a --temperature that it takes, or --omit temperature to use the server's own.",
    "seed": "Pass --omit seed. Replies will then differ from run to run.",
    "response_format": "Use a server that takes a JSON schema, or --decode free.",
    "stop": "Leave out --stop.",
    "chat_template_kwargs": "Leave out --thinking and --no-thinking. APIs take --reasoning-effort instead.",
    "reasoning_effort": "Change --reasoning-effort, or leave out it and --no-thinking.",
    "max_tokens": "Change --max-tokens.",
    "max_completion_tokens": "Change --max-tokens.",
}
_KEY_FIX = "Put its key in a variable, and pass --api-key-env NAME. OpenAI's own is read from OPENAI_API_KEY."
_NOT_SETTINGS = ("model", "messages", "tools")


def classify(
    status: int, text: str, headers: Mapping[str, str], *, model: str, sent: Iterable[str] = (), history: int = 0
) -> ModelError:
    """`text` is the body of the answer, with keys removed. `sent` are the fields of the request."""
    said, text = f"HTTP {status}: {excerpt(text)}", text[:10_000]
    if status in (400, 403) and _FILTERED.search(text):
        return ModelError(f"The server's content filter refused the request ({said}).")
    if status == 402 or _NO_CREDIT.search(text):
        return FatalModelError(f"The account is out of quota ({said}). Add credit or use another key.")
    if _NOT_FROM_HERE.search(text):
        return FatalModelError(f"The server does not serve this region ({said}). Use another server.")
    if status in (401, 403) or _BAD_KEY.search(text):
        return FatalModelError(f"The server refused access ({said}). {_KEY_FIX}")
    if "tools" in sent and _NO_TOOLS.search(text):  # OpenRouter answers 404, and llama.cpp 500.
        return FatalModelError(
            f"The server does not take tools ({said}). Start vLLM with --enable-auto-tool-choice and the model's "
            "--tool-call-parser, or llama.cpp with --jinja, or choose a model that calls tools or another --agent."
        )
    if "can handle the requested parameters" in text:
        return FatalModelError(
            f"No provider applies every setting of this run ({said}). Leave out those that the model does not list, "
            "as with --omit seed or --omit temperature."
        )
    if "prompt" in sent and (status in (404, 405) or "chat model" in text):
        return FatalModelError(
            f"The server does not continue plain text with this model ({said}). Check --model and --base-url, or pass "
            "--no-completions to send the text as a chat message."
        )
    if status in (404, 405) or _NO_MODEL.search(text):
        return FatalModelError(f"The server has no such model or path ({said}). Check --model and --base-url.")
    if status == 429:
        return _rate_limit(said, text, retry_after_s(headers, text))
    # These come before the status, because llama.cpp answers 500 to some of them.
    if _TEXT_ONLY.search(text):
        return FatalModelError(f"{text_only_message(model)} ({said})")
    if _IMAGE_LIMIT.search(text):
        return FatalModelError(
            f"The server takes fewer images than this prompt sends ({said}). Lower --history (now {history}), "
            "or raise the server's limit, which is --limit-mm-per-prompt in vLLM."
        )
    if _CONTEXT.search(text):
        return context_error(said, history)
    if status in (408, 409) or status >= 500:
        return TransientError(said, retry_after_s(headers, text))
    settings = [name for name in sent if name not in _NOT_SETTINGS]
    for name in (*(name for name in _FIXES if name in settings), *settings):
        if re.search(rf"\b{re.escape(name)}\b", text) and (_REJECTED.search(text) or name == "temperature"):
            fix = _FIXES.get(name, "Change --extra-body, or the flag that sets it.")
            return FatalModelError(f"The server rejects {name} ({said}). {fix}")
    return RejectedError(f"The server rejected the request ({said}).")


def _rate_limit(said: str, text: str, wait_s: float | None) -> ModelError:
    if _OVER_THE_RATE.search(text):
        return FatalModelError(
            f"One request is over the account's limit for a minute ({said}). Lower --max-tokens or --history."
        )
    if _DAILY_LIMIT.search(text):
        return FatalModelError(f"The account has used its quota for the day ({said}). Try later.")
    return RateLimitError(said, wait_s)


def retry_after_s(headers: Mapping[str, str], body: str = "") -> float | None:
    """`Retry-After` is seconds or a date. OpenAI also sends the finer `retry-after-ms`, and Gemini a `retryDelay`."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    with suppress(ValueError, OverflowError):  # It is absent, or no date that a calendar has.
        return max(0.0, email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    delay = re.search(r'retryDelay\\*"\s*:\s*\\*"([0-9]+(?:\.[0-9]+)?)s', body)
    return float(delay[1]) if delay else None


def excerpt(text: str) -> str:
    return " ".join(text.split())[:400] or "no body"
