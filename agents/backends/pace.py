"""`--requests-per-minute`."""

import asyncio
import time

from ..settings import BackendSettings


class Pace:
    """Even gaps, because servers that state a rate for a minute may enforce it second by second."""

    def __init__(self, settings: BackendSettings) -> None:
        self._gap_s = 60 / settings.requests_per_minute if settings.requests_per_minute else 0
        self._queue = asyncio.Lock()
        self._next_at = 0.0

    async def wait(self) -> None:
        if self._gap_s:
            async with self._queue:
                await asyncio.sleep(self._next_at - time.monotonic())
                self._next_at = time.monotonic() + self._gap_s
