"""`--token-limit`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..record.episodes import Step


class Tab:
    """The tokens of one episode in flight."""

    spent = 0


class Budget:
    """An episode that the limit cuts off has no score, so its tokens are wasted.

    Episodes therefore start only while each one in flight has room to cost as much as the dearest so far. The first and
    the last are played alone.
    """

    def __init__(self, limit: int | None, spent: int = 0) -> None:
        self._limit = limit
        self.spent = spent
        self._dearest = 0
        self._uncounted = False
        self._tabs: set[Tab] = set()
        self._closed_a_tab = asyncio.Event()

    @property
    def why_stop(self) -> str | None:
        if self._limit and self._uncounted:
            return "The server counts no tokens, so --token-limit cannot be kept. Resume with --token-limit none."
        if self._limit and self.spent >= self._limit:
            return f"The run has reached --token-limit {self._limit}."
        return None

    @asynccontextmanager
    async def tab(self) -> AsyncIterator[Tab]:
        """Waits for room."""
        while not self._has_room():
            self._closed_a_tab.clear()
            await self._closed_a_tab.wait()
        self._tabs.add(tab := Tab())
        try:
            yield tab
        finally:
            self._tabs.remove(tab)
            self._dearest = max(self._dearest, tab.spent, 1)
            self._closed_a_tab.set()

    def spend(self, tab: Tab, step: Step) -> None:
        tab.spent += step.paid_tokens
        self.spent += step.paid_tokens
        self._uncounted |= step.reply is not None and step.prompt_tokens is None

    def _has_room(self) -> bool:
        if not (self._limit and self._tabs):
            return True
        promised = sum(max(self._dearest - tab.spent, 0) for tab in self._tabs)
        return self._dearest > 0 and self.spent + promised + self._dearest <= self._limit
