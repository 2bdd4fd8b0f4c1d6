"""An `Env` in a process of its own, driven from the event loop.

Neither engine can share a process. TextWorld is unsafe in threads and overwrites `sys.argv`. ViZDoom reads and
writes files in the working folder, and its game process outlives a killed parent. `worker.py` is the other end.
"""

import asyncio
import contextlib
import os
import pickle
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from . import worker
from .core import Observation, Task, Transition, World
from .errors import WorldError


class EnvProcess:
    """Starts its worker at the first `reset`, and a new one at the `reset` after a `WorldError`."""

    def __init__(self, world: World, *, watch: bool = False) -> None:
        self._world = world
        self._watch = watch
        self._process: asyncio.subprocess.Process | None = None
        self._scratch = Path()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def reset(self, task: Task) -> Observation:
        if self._process is None:
            await self._start()
        return await self._call("reset", task)

    async def step(self, action: str | None) -> Transition:
        return await self._call("step", action)

    async def _start(self) -> None:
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
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", worker.__name__, self._scratch),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                cwd=self._scratch,
                env=environment,
                start_new_session=True,
            )
        await self._call("start", (self._world, self._watch))

    async def _call(self, method: str, argument: object) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout, "reset comes before step"
        try:
            process.stdin.write(worker.pack((method, argument)))
            await process.stdin.drain()
            (size,) = worker.HEADER.unpack(await process.stdout.readexactly(worker.HEADER.size))
            answer = pickle.loads(await process.stdout.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            log = self._scratch / "log"
            output = log.read_text(errors="replace")[-500:].strip() if log.exists() else ""
            await self._stop()
            raise WorldError(f"The game's worker process died (status {process.returncode}). {output}") from None
        if isinstance(answer, WorldError):
            await self._stop()
            raise answer
        return answer

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        try:
            assert process.stdin and process.stdout
            process.stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.stdout.read(), worker.GRACE_S + 1)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            shutil.rmtree(self._scratch, ignore_errors=True)
        await process.wait()
