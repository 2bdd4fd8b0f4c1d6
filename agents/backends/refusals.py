"""What a server's error means: wait, try again, give up on the episode, or stop the run."""

import email.utils
import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...envs.errors import FatalModelError, ModelError, RefusedError, SettingError, TransientError
from ..aliases import text_only_message
from ..core import MALFORMED, Reply
from .endings import context_error, shortening


class RateLimitError(TransientError):
    """The server is up, and asks for fewer requests."""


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
_IMAGE_LIMIT = _any_of(
    r"(at most|up to|more than) \d+ image",
    "too many images|max(imum)? (allowed )?(number of )?images|number of images",
    "only (supports? )?(one|1|a single) image",
)
_NO_SYSTEM_ROLE = _any_of(
    "system (role|message|prompt|instruction)s?.{0,20}not (supported|enabled|allowed)",
    "developer instruction is not enabled",
    "(not support|unexpected role|invalid role|unsupported role)\\W{1,9}system",
)
_ROLE_ORDER = _any_of("roles must alternate", "successive user or assistant", "system message must be at the beginning")
_EMPTY_TURN = _any_of("empty|must have (either )?content")
_BAD_CALL = _any_of(
    "tool_use_failed|output_parse_failed",  # Groq
    "model produced output that does not match|failed to parse input at pos",  # llama.cpp
    "error parsing tool call",  # Ollama
    "model produced invalid (content|sequence)",  # OpenAI, Bedrock
)
_CUT_OFF = _any_of("max_tokens or model output limit was reached")  # OpenAI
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
    "top_p": "Pass --omit top_p to use the server's own.",
    "temperature": "Pass a --temperature that it takes, or --omit temperature to use the server's own.",
    "seed": "Pass --omit seed. Replies will then differ from run to run.",
    "response_format": "Use a server that takes a JSON schema, or --decode free.",
    "stop": "Pass --omit stop. Replies are then written in full, and cut at the stop string here.",
    "chat_template_kwargs": "Leave out --thinking and --no-thinking. APIs take --reasoning-effort instead.",
    "reasoning_effort": "Change --reasoning-effort, or leave out it and --no-thinking.",
    "max_tokens": "Change --max-tokens.",
    "max_completion_tokens": "Change --max-tokens.",
}
_KEY_FIX = "Put its key in a variable, and pass --api-key-env NAME. OpenAI's own is read from OPENAI_API_KEY."
_NOT_TAKEN_BACK = _any_of("unsupported|not (support|permitted|allowed)|unknown|unrecognized|extra|remove|intermediate")
_OF_EVERY_CHAT = {"role", "content", "tool_calls", "tool_call_id"}
_NOT_SETTINGS = ("model", "messages", "tools")


def bad_play(status: int, text: str) -> Reply | None:
    """The reply, where an error reports only that the model's own was malformed or cut off."""
    written = ""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = json.loads(text)
        written = str(error.get("error", error)["failed_generation"]) if isinstance(error, dict) else ""
    ending = "length" if _CUT_OFF.search(text) else MALFORMED if _BAD_CALL.search(text) else None
    if not ending or status not in (400, 422, 500, 502):
        return None
    return Reply(written.encode(errors="replace").decode(), finish_reason=ending, server_error=excerpt(text))


def classify(
    status: int,
    text: str,
    headers: Mapping[str, str],
    *,
    model: str,
    sent: Mapping[str, Any] | None = None,
    history: int | None = 0,
) -> ModelError:
    """`text` is the body of the answer, with keys removed. `sent` is that of the request."""
    said, text, sent = f"HTTP {status}: {excerpt(text)}", text[:10_000], sent or {}
    if status in (400, 403) and _FILTERED.search(text):
        return RefusedError(f"The server's content filter refused the request ({said}).")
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
        return SettingError(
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
        return _rate_limit(said, text, retry_after_s(headers, text), history)
    # These come before the status, because llama.cpp answers 500 to some of them.
    if _TEXT_ONLY.search(text):
        return SettingError(f"{text_only_message(model)} ({said})")
    if _IMAGE_LIMIT.search(text):
        return SettingError(
            f"The server takes fewer images than this run sends ({said}). {shortening(history)}, "
            "or raise the server's limit, which is --limit-mm-per-prompt in vLLM."
        )
    if _CONTEXT.search(text):
        return context_error(said, history)
    messages = sent.get("messages", ())
    if error := refused_chat(text, said, messages):
        return error
    if status in (408, 409) or status >= 500:
        return TransientError(said, retry_after_s(headers, text))
    settings = [name for name in sent if name not in _NOT_SETTINGS]
    for name in (*(name for name in _FIXES if name in settings), *settings):
        if re.search(rf"\b{re.escape(name)}\b", text) and (_REJECTED.search(text) or name == "temperature"):
            fix = _FIXES.get(name, "Change --extra-body, or the flag that sets it.")
            return SettingError(f"The server rejects {name} ({said}). {fix}")
    earlier = history != 0 and any(message["role"] == "assistant" for message in messages)
    fix = f"If it does not take earlier rounds as turns: {shortening(history)}." if earlier else "Mend what it names."
    return RefusedError(f"The server rejected the request ({said}). {fix}")


def refused_chat(text: str, said: str, messages: Sequence[Mapping[str, Any]]) -> SettingError | None:
    """Where a server or a chat template does not take a role or a field of these messages."""
    has_system = any(message["role"] == "system" for message in messages)
    if has_system and (_NO_SYSTEM_ROLE.search(text) or _ROLE_ORDER.search(text)):
        return SettingError(f"The model takes no system message there ({said}). Pass --no-system.")
    if _ROLE_ORDER.search(text):
        return SettingError(f"The model wants its roles in another order ({said}). Use another --prompt.")
    empty = any(m["role"] == "assistant" and not (m["content"] or m.get("tool_calls")) for m in messages)
    if empty and _EMPTY_TURN.search(text):
        return SettingError(f"The server takes no empty turn of the model ({said}). Pass --no-verbatim.")
    for name in sorted({name for message in messages for name in message} - _OF_EVERY_CHAT):
        if re.search(rf"\b{re.escape(name)}\b", text) and _NOT_TAKEN_BACK.search(text):
            return SettingError(f"The server does not take its own {name} back ({said}). Pass --omit reasoning.")
    return None


def _rate_limit(said: str, text: str, wait_s: float | None, history: int | None) -> ModelError:
    if _OVER_THE_RATE.search(text):
        return SettingError(
            f"One request is over the account's limit for a minute ({said}). {shortening(history)}, or lower "
            "--max-tokens."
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
