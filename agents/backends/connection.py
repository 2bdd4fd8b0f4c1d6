"""HTTP to one server.

This is aiohttp and not OpenAI's client, which takes more CPU time for a request than all the rest of a decision.
"""

import asyncio
import os
import time
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
from pydantic import TypeAdapter

from ...envs.errors import ModelError
from .redaction import basic_login, redact, redact_url, url_secrets
from .refusals import PassingError, excerpt

MAX_REPLY_BYTES = 4 * 2**20
_BODY = TypeAdapter(Any)
_HEADERS_FROM = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_SHORTEST_KEY_IN_A_REPLY = 16
"""A placeholder such as `not-needed` may be the model's own words."""


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str
    """With keys removed."""
    seconds: float


class Connection:
    def __init__(self, url: str, key: str, *, proxies: bool = True) -> None:
        self.shown_url = redact_url(url)
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        self._root = f"{parts.scheme}://{host}{parts.path.rstrip('/').removesuffix('/chat/completions')}"
        self._query = f"?{parts.query}" if parts.query else ""
        headers = {name: value for name, variable in _HEADERS_FROM.items() if (value := os.environ.get(variable))}
        if key or parts.username:
            headers["Authorization"] = f"Basic {basic_login(url)}" if parts.username else f"Bearer {key}"
        # aiohttp's own `trust_env` would look this up in a thread for every request.
        direct = not proxies or urllib.request.proxy_bypass(host)
        proxy = None if direct else urllib.request.getproxies().get(parts.scheme)
        self._secrets = [key, *url_secrets(url), *url_secrets(proxy or "")]
        self._session = aiohttp.ClientSession(
            # Uvicorn, which vLLM and transformers use, closes a connection that has been idle for five seconds.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            headers={"Content-Type": "application/json", **headers},
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
        )

    async def send(self, path: str, body: Mapping[str, Any] | None, timeout_s: float) -> Answer:
        """A POST, or without a body a GET. Raises `PassingError`, or `TimeoutError`, unless a whole answer comes."""
        method, data = ("GET", None) if body is None else ("POST", _BODY.dump_json(body))
        started, content = time.perf_counter(), bytearray()
        try:
            async with (
                asyncio.timeout(timeout_s),
                self._session.request(method, f"{self._root}{path}{self._query}", data=data) as response,
            ):
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise ModelError(
                            f"The server's answer is over the limit of {MAX_REPLY_BYTES >> 20} MiB. "
                            "Lower --max-tokens, or check --base-url."
                        )
        except aiohttp.ClientError as error:
            raise PassingError(self.quote(str(error) or type(error).__name__).rstrip(".")) from None
        seconds, text = time.perf_counter() - started, content.decode(errors="replace")
        text = redact(text, self._secrets, _SHORTEST_KEY_IN_A_REPLY) if response.ok else redact(text, self._secrets)
        return Answer(response.status, response.headers, text, seconds)

    def quote(self, text: str) -> str:
        """For a message."""
        return excerpt(redact(text, self._secrets))

    async def aclose(self) -> None:
        await self._session.close()
