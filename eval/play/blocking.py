"""Calling a coroutine from plain code, also where the caller's thread already runs an event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")
_CLEANING_UP_S = 8
"""A user's agent or policy may hang in code that cannot be cancelled."""


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Ctrl-C cancels the work, and is raised once that has cleaned up, or has had time to."""
    loop = uvloop.new_event_loop()  # Against a quick server, asyncio's own takes a tenth of this process's time.
    task = loop.create_task(work)

    async def outcome() -> Result:
        return await task

    def drive() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                result = runner.run(outcome())
            ended.set_result(result)
        except BaseException as error:
            ended.set_exception(error)

    ended: Future[Result] = Future()
    threading.Thread(target=drive, daemon=True).start()
    try:
        return ended.result()
    except KeyboardInterrupt:
        with contextlib.suppress(RuntimeError):  # The loop has just closed.
            loop.call_soon_threadsafe(task.cancel)
        wait([ended], _CLEANING_UP_S)
        raise
