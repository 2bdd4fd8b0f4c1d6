"""The servers of `--base-url`, checked and sharing the episodes."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ...envs.errors import AgentEvalError, InputError
from ..core import Backend, Reply, Request
from ..settings import AgentSettings
from .connection import Connection
from .keys import OPENAI_HOSTS, body_secrets, key_for
from .openai_api import OpenAIBackend
from .refusals import ServerDownError
from .retrying import even_pace

logger = logging.getLogger(__name__)


class SharedServers:
    """Each slot keeps to one server. An episode so meets its own prefix cache, and a faster server plays more."""

    def __init__(self, servers: Sequence[Backend]) -> None:
        if len(names := {server.info.id for server in servers}) > 1:
            raise InputError(f"The servers name the model differently: {', '.join(sorted(names))}. Serve it as one.")
        self.info = servers[0].info.model_copy()
        for part in dict.fromkeys(part for server in servers for part in server.info.served):
            first, *others = dict.fromkeys(server.info.served[part] for server in servers if part in server.info.served)
            if others:
                raise InputError(
                    f"The servers differ in their {part}: {first!r:.200} and {others[0]!r:.200}. Their episodes would "
                    "make one score, so serve the same model from the same path on each."
                )
            setattr(self.info, part, first)
        self.concurrency = sum(server.concurrency for server in servers)
        self._servers = servers
        self._up = list(range(len(servers)))

    async def complete(self, request: Request) -> Reply:
        while True:
            number = request.slot % len(self._servers)
            if number not in self._up:
                number = self._up[request.slot // len(self._servers) % len(self._up)]
            try:
                return replace(await self._servers[number].complete(request), server=number)
            except ServerDownError as error:
                if self._up == [number]:
                    raise
                if number in self._up:
                    self._up.remove(number)
                    logger.warning("%s The other servers take over its episodes.", error)


@asynccontextmanager
async def connect(settings: AgentSettings) -> AsyncIterator[list[OpenAIBackend]]:
    keys = [key_for(url, settings.api_key_env) for url in settings.base_urls]
    for url, key in zip(settings.base_urls, keys, strict=True):
        if urlsplit(url).hostname in OPENAI_HOSTS and not (key or settings.header):
            raise InputError("OpenAI's API needs a key. Set OPENAI_API_KEY, or name another server with --base-url.")
    async with AsyncExitStack() as clients:
        pace, secrets = even_pace(settings), body_secrets(settings.extra_body)
        connections = [
            await clients.enter_async_context(aclosing(Connection(url, key, headers=settings.headers, secrets=secrets)))
            for url, key in zip(settings.base_urls, keys, strict=True)
        ]
        yield [OpenAIBackend(settings, connection, pace) for connection in connections]


async def serves_only_text(settings: AgentSettings) -> bool:
    """Whether the first server's list of models says so. One that cannot be reached is reported when it is opened."""
    with suppress(AgentEvalError):
        async with connect(settings) as servers:
            return (await servers[0].listing()).reads_only_text(settings.model)
    return False


@asynccontextmanager
async def open_backend(settings: AgentSettings) -> AsyncIterator[Backend]:
    async with connect(settings) as servers:
        for server in servers:
            await server.check()
        yield servers[0] if len(servers) == 1 else SharedServers(servers)
