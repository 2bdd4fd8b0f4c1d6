"""When to send a request: at the pace that was asked for, again after a failure, or never once a server is down."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace

from aiolimiter import AsyncLimiter

from ...envs.errors import FatalModelError, ModelError, TransientError
from ..core import Reply
from ..settings import BackendSettings
from .refusals import RateLimitError, ServerDownError

logger = logging.getLogger(__name__)


def even_pace(settings: BackendSettings) -> AsyncLimiter | None:
    """Even gaps, because servers that state a rate for a minute may enforce it second by second."""
    return AsyncLimiter(1, 60 / settings.requests_per_minute) if settings.requests_per_minute else None


MAX_WAIT_S = 600
_DOWN_AFTER_TRIES = 10
_LEAST_COUNTED_WAIT_S = 3
"""A server that asks for a millisecond each time is so given up on after 200 tries, and not 600,000."""


class Retrier:
    """For all requests to one server."""

    def __init__(self, shown_url: str, retries: int) -> None:
        self._shown_url = shown_url
        self._retries = retries
        self._replies = 0
        self._failed_tries = 0
        """In a row, of any requests."""

    async def until_reply(self, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
        """The reply, or the error, carries the tokens that failed tries were billed."""
        failures = limited = discarded_tokens = 0
        waited_s, replies_then = 0.0, self._replies
        try:
            while True:
                try:
                    reply = await attempt()
                    break
                except RateLimitError as error:
                    wait_s = _wait_s(error, limited)
                    limited += 1
                    if self._replies > replies_then:  # Others get through, so this one will.
                        waited_s, replies_then = 0.0, self._replies
                    waited_s += max(wait_s, _LEAST_COUNTED_WAIT_S)
                    self._wait_out(error, waited_s)
                except TransientError as error:
                    discarded_tokens += error.billed_tokens
                    self._failed_tries += 1
                    if failures == self._retries:
                        raise self._give_up(failures + 1, error) from None
                    wait_s = _wait_s(error, failures)
                    failures += 1
                await asyncio.sleep(wait_s)
        except ModelError as error:
            error.billed_tokens += discarded_tokens
            raise
        self._failed_tries = 0
        self._replies += 1
        retries = failures + limited
        return replace(reply, retries=retries, discarded_tokens=discarded_tokens) if retries else reply

    def _wait_out(self, error: RateLimitError, waited_s: float) -> None:
        self._failed_tries = 0
        if waited_s > MAX_WAIT_S:
            raise FatalModelError(
                f"The rate limit of {self._shown_url} does not lift ({error}). "
                "Try later, with a lower --requests-per-minute or --concurrency."
            ) from None
        logger.info(
            "%s limits the rate of requests, so the run waits. --requests-per-minute avoids that.", self._shown_url
        )

    def _give_up(self, tries: int, last: TransientError) -> ModelError:
        """One request alone may be what the server cannot take."""
        if self._failed_tries >= max(_DOWN_AFTER_TRIES, tries + 1):
            return ServerDownError(
                f"{self._shown_url} stays down: {self._failed_tries} tries in a row have failed ({last}). "
                "Bring it back, or raise --retries to wait longer."
            )
        return ModelError(f"No reply from {self._shown_url} in {tries} tries ({last}).")


def _wait_s(error: TransientError, earlier_waits: int) -> float:
    if (error.retry_after_s or 0) > MAX_WAIT_S:
        raise FatalModelError(
            f"The server asks for a wait of {error.retry_after_s:.0f} s ({error}). Try later."
        ) from None
    return error.retry_after_s or backoff_s(earlier_waits)


def backoff_s(earlier_waits: int) -> float:
    return min(0.5 * 2 ** min(earlier_waits, 6), 30) * random.uniform(0.75, 1)
