"""Keeping keys out of records and messages."""

import base64
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit


def redact_url(url: str) -> str:
    """The address without its user, password and query values."""
    parts = urlsplit(url)
    host = f"***@{parts.netloc.rpartition('@')[2]}" if "@" in parts.netloc else parts.netloc
    query = "&".join(f"{name}=***" for name, _ in parse_qsl(parts.query))
    return parts._replace(netloc=host, query=query, fragment="").geturl()


def basic_login(url: str) -> str:
    parts = urlsplit(url)
    return base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def url_secrets(url: str) -> list[str]:
    parts = urlsplit(url)
    written = [parts.password or parts.username or "", *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    return [*written, *map(unquote, written), *([basic_login(url)] if parts.username else [])]


def redact(text: str, secrets: Iterable[str], shortest: int = 6) -> str:
    """Servers echo keys in their errors. A shorter value is a placeholder such as EMPTY."""
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "***")
    return text
