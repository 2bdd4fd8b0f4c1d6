"""A game in a process of its own.

Neither engine can share a process. TextWorld is unsafe in threads and overwrites `sys.argv`. ViZDoom reads and
writes files in the working folder, and its game process outlives a killed parent. `worker.py` is the other end.
"""

import asyncio
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from . import worker
from .core import Observation, Task, Transition, World
from .errors import WorldError


class Worker:
    """Calls the methods of the object that `make` builds in a new process. After a `WorldError` it has stopped."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="agent-eval-"))
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            # TextWorld keeps facts in sets, so a fixed hash seed rules out any dependence on their order.
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "TMPDIR": str(self._scratch),
        }
        with (self._scratch / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, self._scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._scratch,
                env=environment,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        self._send(make)

    @property
    def running(self) -> bool:
        return not self._answers.closed

    def call(self, method: str, *arguments: object) -> Any:
        self._send((method, arguments))
        return self._receive()

    async def call_async(self, method: str, *arguments: object) -> Any:
        self._send((method, arguments))
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._answers, answered.set)
        try:
            await answered.wait()
        finally:
            loop.remove_reader(self._answers)
        return self._receive()  # An answer is written in one go, so the rest of it follows at once.

    def stop(self) -> None:
        if not self.running:
            return
        self._answers.close()
        with contextlib.suppress(BrokenPipeError):
            self._calls.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(worker.GRACE_S + 1)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # The missing answer reports it.
            pickle.dump(message, self._calls)
            self._calls.flush()

    def _receive(self) -> Any:
        try:
            answer = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            log = self._scratch / "log"
            output = log.read_text(errors="replace")[-500:].strip() if log.exists() else ""
            answer = WorldError(f"The game's worker process died. {output}".strip())
        if isinstance(answer, WorldError):
            self.stop()
            raise answer
        return answer


class EnvProcess:
    """An `Env` for the event loop. It starts a worker at the first `reset`, and at the one after a `WorldError`."""

    def __init__(self, world: World, *, watch: bool = False, frames: bool = True) -> None:
        self._make = partial(world.make_env, watch=watch, frames=frames)
        self._worker: Worker | None = None
        self._idle = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def reset(self, task: Task) -> Observation:
        if not self._idle:
            await self._stop()
            self._worker = Worker(self._make)
        return await self._call("reset", task)

    async def step(self, action: str | None, latency_tics: int = 0) -> Transition:
        return await self._call("step", action, latency_tics)

    async def expert_action(self, latency_tics: int) -> str | None:
        return await self._call("expert_action", latency_tics)

    async def submit(self, action: str | None, latency_tics: int) -> int:
        return await self._call("submit", action, latency_tics)

    async def run(self, max_tics: int) -> Transition:
        return await self._call("run", max_tics)

    async def _call(self, method: str, *arguments: object) -> Any:
        assert self._worker, "reset comes first"
        self._idle = False  # It stays so after a failed or cancelled call, whose answer may still be on its way.
        answer = await self._worker.call_async(method, *arguments)
        self._idle = True
        return answer

    async def _stop(self) -> None:
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
