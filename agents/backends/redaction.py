"""Keeping keys out of records and messages."""

import base64
import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import parse_qsl, unquote, urlsplit

HIDDEN = "***"


def redact_url(url: str) -> str:
    """The address without its user, password and query values."""
    parts = urlsplit(url)
    host = f"{HIDDEN}@{parts.netloc.rpartition('@')[2]}" if "@" in parts.netloc else parts.netloc
    query = "&".join(f"{name}={HIDDEN}" for name, _ in parse_qsl(parts.query))
    return parts._replace(netloc=host, query=query, fragment="").geturl()


def url_secrets(url: str) -> list[str]:
    """Each key in an address, in every form in which it is sent."""
    parts = urlsplit(url)
    written = [parts.password or parts.username or "", *(pair.partition("=")[2] for pair in parts.query.split("&"))]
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
