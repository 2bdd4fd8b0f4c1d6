"""Which key a server gets, and hiding keys. One from the environment goes only to those for whom it was set."""

import base64
import os
import re
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ...envs.errors import InputError

OPENAI_HOSTS = ("api.openai.com",)
ANTHROPIC_HOSTS = ("api.anthropic.com",)
_AZURE_HOSTS = ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "azure-api.net")


def key_for(url: str, variable: str | None) -> str:
    """`variable` is the value of `--api-key-env`. The key is empty where there is none."""
    if not variable:
        return _read("OPENAI_API_KEY") if is_openai(url) else ""
    if not (key := _read(variable)):  # It is not quoted, since it may be the key itself.
        raise InputError("The variable that --api-key-env names is not set. Export the key, and pass only its name.")
    return key


def azure_keys_for(url: str) -> list[str]:
    if not _is_at(url, _AZURE_HOSTS, "AZURE_OPENAI_ENDPOINT"):
        return []
    return list(filter(None, map(_read, ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"))))


def is_openai(url: str) -> bool:
    """Or the gateway that the user has put in its place, as OpenAI's own client would take it."""
    return _is_at(url, OPENAI_HOSTS, "OPENAI_BASE_URL")


def is_under(host: str, domains: tuple[str, ...]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def _is_at(url: str, hosts: tuple[str, ...], variable: str) -> bool:
    parts = urlsplit(url)
    if parts.scheme == "https" and is_under(parts.hostname or "", hosts):
        return True
    return f"{os.environ.get(variable, '').strip()}/".startswith(f"{parts.scheme}://{parts.netloc}/")


def _read(variable: str) -> str:
    if not ((key := os.environ.get(variable, "").strip()).isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


HIDDEN = "***"

_KEY_START = re.compile(r"(sk|pk|key|token|hf|gsk|xai)[-_].{6}|bearer ", re.IGNORECASE)
_SHORTEST_PLAIN_KEY = 16
_BEFORE_A_NAME = ("deployments", "models", "endpoints")
_SECRET_FIELD = re.compile(
    r"(?<!cache)(?<!cache.)key$|secret|password|authorization|credential|(^|access|auth|api|bearer|session|hf).?token$",
    re.IGNORECASE,
)


def redact_url(url: str) -> str:
    """The address without its login, its query's values, and the parts of its path that may be keys.

    A short hash keeps such paths apart, since they may just as well name two models.
    """
    parts = urlsplit(without_login_and_query(url))
    keys = _keys_in_path(parts.path)
    shown = (HIDDEN + sha256(part.encode()).hexdigest()[:4] if part in keys else part for part in parts.path.split("/"))
    return parts._replace(path="/".join(shown)).geturl()


def _keys_in_path(path: str) -> list[str]:
    return [
        part
        for before, part in pairwise(path.split("/"))
        if _KEY_START.match(part) or (len(part) >= _SHORTEST_PLAIN_KEY and before not in _BEFORE_A_NAME)
    ]


def redact_body(value: Any, secret: bool = False) -> Any:
    """JSON without the texts that look like keys, or stand in a field that is named like one."""
    if isinstance(value, dict):
        return {name: redact_body(each, secret or bool(_SECRET_FIELD.search(name))) for name, each in value.items()}
    if isinstance(value, list):
        return [redact_body(each, secret) for each in value]
    is_key = isinstance(value, str) and (secret or (_KEY_START.match(value) and len(value) >= _SHORTEST_PLAIN_KEY))
    return HIDDEN if is_key else value


def body_secrets(value: Any) -> list[str]:
    """The texts that `redact_body` hides."""
    return [text for text, shown in zip(_texts(value), _texts(redact_body(value)), strict=True) if shown == HIDDEN]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def without_login_and_query(url: str) -> str:
    parts = urlsplit(url)
    host = f"{HIDDEN}@{parts.netloc.rpartition('@')[2]}" if "@" in parts.netloc else parts.netloc
    query = "&".join(f"{name}={HIDDEN}" for name, _ in parse_qsl(parts.query))
    return parts._replace(netloc=host, query=query, fragment="").geturl()


def url_secrets(url: str) -> list[str]:
    """Each key in an address, in every form in which it is sent."""
    parts = urlsplit(url)
    written = [parts.password or parts.username or "", *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    written += _keys_in_path(parts.path)
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    return [*written, *map(unquote, written), *([login] if parts.username else [])]


def redact(text: str, secrets: Iterable[str], shortest: int = 6) -> str:
    """Servers echo keys in their errors. A shorter value is a placeholder such as EMPTY."""
    for secret in secrets:
        if len(secret) >= shortest:
            text = _spellings(secret).sub(HIDDEN, text)
    return text


@cache
def _spellings(secret: str) -> re.Pattern[str]:
    """Matches it as written, and with its punctuation escaped for JSON, JSON within JSON, an address or HTML."""

    def spelt(character: str) -> str:
        if character.isalnum():
            return character
        code = ord(character)
        escapes = rf"\\{{1,8}}u{code:04x}|%{code:02x}|&#(?:x0*{code:x}|0*{code});|&[a-z]{{2,6}};"
        return rf"(?:\\{{0,8}}{re.escape(character)}|(?i:{escapes}))"

    return re.compile("".join(map(spelt, secret)))
