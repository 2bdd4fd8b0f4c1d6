"""Counting the requests that share the model, since they can lengthen each other's time."""

from collections.abc import Iterator
from contextlib import contextmanager


class Share:
    peak = 1
    """The most requests that were in flight at once during this one."""


class Traffic:
    def __init__(self) -> None:
        self._open: set[Share] = set()

    @contextmanager
    def sharing(self) -> Iterator[Share]:
        share = Share()
        self._open.add(share)
        count = len(self._open)
        for other in self._open:
            if other.peak < count:
                other.peak = count
        try:
            yield share
        finally:
            self._open.remove(share)
