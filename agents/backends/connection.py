"""Requests to one server, through OpenAI's client.

They are raw posts on its aiohttp transport. The typed methods take more CPU time than all the rest of a decision, and
even a raw post spends half of its time on the address and the headers. Those are the same for every post to a path, so
the client builds them once.
"""

import asyncio
import os
import time
import urllib.request
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import aiohttp
import httpx2
import openai
from pydantic import TypeAdapter

from ...envs.errors import ModelError, TransientError
from .keys import ANTHROPIC_HOSTS, azure_keys_for, is_openai, redact, redact_url, url_secrets
from .refusals import excerpt

MAX_REPLY_BYTES = 4 * 2**20
_BODY = TypeAdapter(Any)
_SHORTEST_KEY_IN_A_REPLY = 16
"""A placeholder such as `not-needed` may be the model's own words."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str
    """With keys removed."""
    seconds: float


class Connection:
    def __init__(
        self,
        url: str,
        key: str,
        *,
        headers: Mapping[str, str] | None = None,
        secrets: Iterable[str] = (),
        proxies: bool = True,
    ) -> None:
        """`secrets` are those that will be sent in a body."""
        parts, headers = urlsplit(url), dict(headers or {})
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        base_url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.shown_url, self.host = redact_url(url), parts.hostname or ""
        self.root = base_url.removesuffix("/v1")
        """Where a server has the paths that are no part of OpenAI's API."""
        resource, self.is_deployment, _ = base_url.partition("/deployments/")
        self.models_url = f"{resource}/models"
        """Azure has one list for all deployments, and it names only the models behind them."""
        if key and self.host in ANTHROPIC_HOSTS:  # Its list of models is no part of its compatible API.
            headers = {"x-api-key": key, "anthropic-version": "2023-06-01"} | headers
        self._built: dict[str, httpx2.Request] = {}
        self._transport = openai.DefaultAioHttpClient(
            auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
            # To aiohttp 0 is no limit. Uvicorn, which vLLM uses, closes a connection that is idle for five seconds.
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),
            trust_env=proxies,
            event_hooks={"response": [_raise_refusal]},
        )
        query = dict(parse_qsl(parts.query))
        options: dict[str, Any] = {
            "base_url": base_url,
            "http_client": self._transport,
            "default_headers": headers,
            "default_query": query,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=10),
        }
        azure_keys = azure_keys_for(url) if "api-version" in query else []
        if azure_keys:
            self._client = openai.AsyncAzureOpenAI(api_version=query["api-version"], **options)
        else:
            self._client = openai.AsyncOpenAI(api_key=key or "none", **options)
        lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
        for_openai = {name.strip(): value.strip() for name, _, value in lines}
        withheld = () if is_openai(url) else (*for_openai, "OpenAI-Organization", "OpenAI-Project")
        headers = headers if withheld else for_openai | headers
        given = set(map(str.lower, headers))
        keyless = not (key or azure_keys or "authorization" in given)
        # The client's description of this machine is most of the headers, and each is handled three times in a post.
        unsent = {*self._client.platform_headers(), "x-stainless-retry-count", *withheld, *["Authorization"] * keyless}
        self._options: Any = {"headers": {name: openai.omit for name in unsent if name.lower() not in given}}
        if withheld and key and not azure_keys and "authorization" not in given:
            self._options["headers"]["Authorization"] = f"Bearer {key}"
        self._secrets = [
            *(key, *azure_keys, *secrets),
            *(part for value in headers.values() for part in (value, value.rpartition(" ")[2])),
            *(part for address in (url, *urllib.request.getproxies().values()) for part in url_secrets(address)),
        ]

    async def send(self, path: str, body: Mapping[str, Any] | None, timeout_s: float) -> Response:
        """A POST, or without a body a GET. Raises `TransientError`, or `TimeoutError`, unless a whole answer comes."""
        content, started = None if body is None else _BODY.dump_json(body), time.perf_counter()
        try:
            async with asyncio.timeout(timeout_s):
                response = await self._open(path, content)
                text = redact(await _read(response), self._secrets, _SHORTEST_KEY_IN_A_REPLY)
        except _RefusedError as refused:
            response, text = refused.response, redact(refused.text, self._secrets)
        except openai.APIStatusError as error:  # A redirect that leads nowhere.
            response, text = error.response, ""
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            cause = error.__cause__ or error
            raise TransientError(self.quote(str(cause) or type(cause).__name__).rstrip(".")) from None
        return Response(response.status_code, response.headers, text, time.perf_counter() - started)

    async def _open(self, path: str, content: bytes | None) -> httpx2.Response:
        how: dict[str, Any] = {"cast_to": httpx2.Response, "options": self._options, "stream": True}
        if content is None:
            return await self._client.get(path, **how)
        if built := self._built.get(path):
            request = httpx2.Request(
                "POST", built.url, headers=built.headers, content=content, extensions=built.extensions
            )
            request.headers["Content-Length"] = str(len(content))
            return await self._transport.send(request, stream=True)
        response = await self._client.post(path, content=content, **how)
        if not (response.history or response.cookies):  # A gateway may route by those.
            self._built[path] = response.request
        return response

    def redact(self, text: str) -> str:
        return redact(text, self._secrets)

    def quote(self, text: str) -> str:
        """For a message."""
        return excerpt(self.redact(text))

    async def aclose(self) -> None:
        await self._client.close()


class _RefusedError(openai.OpenAIError):
    def __init__(self, response: httpx2.Response, text: str) -> None:
        self.response, self.text = response, text


async def _raise_refusal(response: httpx2.Response) -> None:
    """The client would read the body of an error whole, however long it is."""
    if response.is_error:
        raise _RefusedError(response, await _read(response))


async def _read(response: httpx2.Response) -> str:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise ModelError(
                    f"The server's answer is over the limit of {MAX_REPLY_BYTES >> 20} MiB. "
                    "Lower --max-tokens, or check --base-url."
                )
    finally:
        await response.aclose()
    return content.decode(errors="replace")
