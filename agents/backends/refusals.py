"""What a server's error status means: try again, give up on the episode, or stop the run."""

import email.utils
import re
import time
from collections.abc import Mapping

from ...envs.errors import FatalModelError, ModelError
from ..aliases import text_only_message
from ..settings import AgentSettings
from .context_window import context_error

MAX_RETRY_AFTER_S = 600

_CONTEXT = re.compile(r"context[ _](length|size|window)|maximum model length|prompt is too long", re.IGNORECASE)
_IMAGE_LIMIT = re.compile(r"at most \d+ image|too many images|only (supports? )?(one|1|a single) image", re.IGNORECASE)
_TEXT_ONLY = re.compile(
    r"not a multimodal model|at most 0 image|image input is not supported|image_url is only supported", re.IGNORECASE
)
_REJECTED = re.compile(r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed", re.I)
_SAMPLING_FIXES = {
    "temperature": "Pass a --temperature that it takes, or --omit temperature to use the server's own.",
    "seed": "Pass --omit seed. Replies will then differ from run to run.",
    "top_p": "Leave out --top-p.",
    "response_format": "Use a server that takes a JSON schema, or --decode free.",
    "stop": "Leave out --stop.",
    "chat_template_kwargs": "Leave out --thinking and --no-thinking.",
}


class PassingError(ModelError):
    """A failure that another try may not meet."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ServerDownError(FatalModelError):
    """The tries of several requests have failed with no reply between them."""


def classify(status: int, text: str, headers: Mapping[str, str], settings: AgentSettings, history: int) -> ModelError:
    """`text` is the body of the answer, with keys removed."""
    said = f"HTTP {status}: {excerpt(text)}"
    if status in (401, 403):
        return FatalModelError(f"The server refused access ({said}). Set OPENAI_API_KEY to a key for this model.")
    if status in (404, 405):
        return FatalModelError(f"The server has no such model or path ({said}). Check --model and --base-url.")
    if status == 402 or "insufficient_quota" in text:
        return FatalModelError(f"The account is out of quota ({said}). Add credit or use another key.")
    # These come before the status, because llama.cpp answers 500 to some of them.
    if _TEXT_ONLY.search(text):
        return FatalModelError(f"{text_only_message(settings.model)} ({said})")
    if _IMAGE_LIMIT.search(text):
        return FatalModelError(
            f"The server takes fewer images than this prompt sends ({said}). Lower --history (now {history}), "
            "or raise the server's limit, which is --limit-mm-per-prompt in vLLM."
        )
    if status != 429 and _CONTEXT.search(text):
        return context_error(said, history)
    if status in (408, 409, 429) or status >= 500:
        return PassingError(said, retry_after_s(headers))
    for name, fix in _SAMPLING_FIXES.items():
        if re.search(rf"\b{name}\b", text) and (_REJECTED.search(text) or name == "temperature"):
            return FatalModelError(f"The server rejects {name} ({said}). {fix}")
    return ModelError(f"The server rejected the request ({said}).")


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    """`Retry-After` is seconds or a date. OpenAI also sends the finer `retry-after-ms`."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def excerpt(text: str) -> str:
    return " ".join(text.split())[:400] or "no body"
