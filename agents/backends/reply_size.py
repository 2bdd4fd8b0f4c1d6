"""Hanging up on an answer that is too large to be a reply."""

from collections.abc import AsyncIterator

import httpx2

from ...envs.errors import ModelError

MAX_REPLY_BYTES = 4 * 2**20


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise ModelError(
                    f"The server's answer is over the limit of {MAX_REPLY_BYTES >> 20} MiB. "
                    "Lower --max-tokens, or check --base-url."
                )
            yield chunk

    @property
    def elapsed(self) -> object:
        """The response reads its time from its stream."""
        return getattr(self._stream, "elapsed", None)

    async def aclose(self) -> None:
        await self._stream.aclose()


async def bound_size(response: httpx2.Response) -> None:
    """An event hook, which runs before the body is read. The request should ask for no compression."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)
