"""A cache that is bounded in bytes and in entries."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Forgets the entry that was used longest ago."""

    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.max_bytes = max_bytes
        self._max_entries = max_entries
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()

    def items(self) -> list[tuple[Hashable, V]]:
        return [(key, value) for key, (value, _) in self._entries.items()]

    def get(self, key: Hashable) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: V, size_bytes: int) -> None:
        self._entries[key] = value, size_bytes
        self._entries.move_to_end(key)
        while len(self._entries) > self._max_entries or sum(n for _, n in self._entries.values()) > self.max_bytes:
            self._entries.popitem(last=False)

    def shrink(self) -> None:
        """Forget everything, and hold half as much from now on."""
        self._entries.clear()
        self.max_bytes //= 2
