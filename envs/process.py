"""Games in processes of their own, so that no step holds up the event loop.

No engine could live in the harness's process anyway. TextWorld is unsafe in threads and overwrites `sys.argv`. ViZDoom
reads and writes files in the working folder, and its game process outlives a killed parent. `worker.py` is the other
end.
"""

import asyncio
import contextlib
import os
import pickle
import shutil
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

from .contract import checked_env
from .core import Observation, Task, Transition, World
from .errors import CrashError, WorldError
from .launching import Launcher
from .worker import GRACE_S

GAME_TIMEOUT_S = 60
_PIPE_BYTES = 2**14
"""What a pipe takes without a reader, on any system."""


class Worker:
    """Calls the methods of objects that `make` builds in a new process, one for each game number.

    After a `WorldError` that game is gone, and the next call on its number builds another. Use either `call` or
    `call_async`, not both. With the latter, a process that gives no answer for `timeout_s` is killed.
    """

    def __init__(self, make: Callable[[], object], timeout_s: float = GAME_TIMEOUT_S, env: str = "") -> None:
        self._launcher: Launcher | None = Launcher.shared()
        self._launcher.prepare(env)
        self._calls, self._answers, self._lifeline, self._scratch, greeting = self._launcher.launch()
        os.write(self._calls, greeting[:_PIPE_BYTES])  # Even a worker that is never called has to clean up.
        self._unsent, self._unread = bytearray(greeting[_PIPE_BYTES:] + pickle.dumps(make)), bytearray()
        self._waiting: deque[asyncio.Future[Any]] = deque()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._death: str | None = None
        self._timeout_s = timeout_s
        self._silent_s = 0
        self.loading = asyncio.Lock()
        """Held for a reset. They are slow, and a queue of them would hold up the steps of the other games."""

    @property
    def running(self) -> bool:
        return self._death is None

    def call(self, method: str, *arguments: object) -> Any:
        self._unsent += pickle.dumps((0, method, arguments))
        while self.running and self._unsent:
            self._send()
        answers: list[Any] = []
        while self.running and not answers:
            answers = self._receive()
        return _unless_error(answers[0] if answers else CrashError(self._death))

    async def call_async(self, method: str, *arguments: object, game: int = 0) -> Any:
        if not self.running:
            raise CrashError(self._death)
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._answers, self._hand_out)
            self._loop.call_later(1, self._watch)
            os.set_blocking(self._calls, False)
            self._send_when_ready()
        idle = not self._unsent
        self._unsent += pickle.dumps((game, method, arguments))
        self._waiting.append(answer := self._loop.create_future())
        if idle:
            self._send_when_ready()
        return _unless_error(await answer)

    def stop(self) -> None:
        self._hang_up("The game's worker process was stopped.")
        self._reap()

    async def stop_async(self) -> None:
        self._hang_up("The game's worker process was stopped.")
        await asyncio.to_thread(self._reap)

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self._calls, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # The missing answer reports it.
            self._unsent.clear()

    def _send_when_ready(self) -> None:
        assert self._loop
        if self.running:
            self._send()
            if self._unsent:
                self._loop.call_later(0.001, self._send_when_ready)

    def _receive(self) -> list[Any]:
        """One read, and the answers that it completes."""
        data = os.read(self._answers, 2**18)
        if not data:
            log = self._scratch / "log"
            output = log.read_text(errors="replace")[-500:].strip() if log.exists() else ""
            self._hang_up(f"The game's worker process died. {output}".strip())
            self._reap(after_s=0)
        self._unread += data
        answers = []
        while len(self._unread) >= (end := 4 + int.from_bytes(self._unread[:4])):
            answers.append(pickle.loads(self._unread[4:end]))
            del self._unread[:end]
        return answers

    def _watch(self) -> None:
        """Counts its own calls and not the clock, so a machine that was suspended does not look like a hang."""
        assert self._loop
        self._silent_s = self._silent_s + 1 if self._waiting else 0
        if self._silent_s > self._timeout_s:
            self._hang_up(
                f"The game gave no answer in {self._timeout_s:g} s. If it is only slow, raise --game-timeout-s."
            )
            self._reap(after_s=0)
        elif self.running:
            self._loop.call_later(1, self._watch)

    def _hand_out(self) -> None:
        self._silent_s = 0
        for answer in self._receive():
            self._settle(answer)

    def _settle(self, answer: object) -> None:
        if not (waiting := self._waiting.popleft()).cancelled():
            waiting.set_result(answer)

    def _hang_up(self, why: str) -> None:
        if not self.running:
            return
        self._death = why
        if self._loop:
            self._loop.remove_reader(self._answers)
        while self._waiting:
            self._settle(CrashError(why))
        os.close(self._answers)
        os.close(self._calls)

    def _reap(self, after_s: float = GRACE_S) -> None:
        launcher, self._launcher = self._launcher, None
        if launcher is None:
            return
        with self._lifeline as lifeline:
            if process_id := int.from_bytes(lifeline.recv(4)):
                _wait_for_end(lifeline, after_s)
                # The kill also ends the guard, which would remove this if the harness were killed next.
                shutil.rmtree(self._scratch, ignore_errors=True)
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process_id, signal.SIGKILL)
                _wait_for_end(lifeline, GRACE_S)
        shutil.rmtree(self._scratch, ignore_errors=True)


def _wait_for_end(lifeline: socket.socket, timeout_s: float) -> None:
    lifeline.settimeout(timeout_s)
    with contextlib.suppress(OSError):
        lifeline.recv(1)


def _unless_error(answer: Any) -> Any:
    if isinstance(answer, WorldError):
        raise answer
    return answer


def cores() -> int:
    """Those that this process may use, which under a job scheduler can be far fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Workers:
    """The processes of one world. Each starts when it is first needed, and again after it has died."""

    def __init__(
        self, world: World, count: int, *, watch: bool, frames: bool, timeout_s: float = GAME_TIMEOUT_S
    ) -> None:
        self._make = partial(checked_env, world, watch=watch, frames=frames)
        self._timeout_s = timeout_s * max(1, count // cores())  # They wait for each other.
        self._count = count
        self._env = world.settings.env
        self.shown: Callable[[Observation], Observation] = world.blanked if world.settings.blind else lambda seen: seen
        self._started: dict[int, Worker] = {}

    def of_game(self, game: int) -> Worker:
        place = game % self._count
        if place not in self._started or not self._started[place].running:
            self._started[place] = Worker(self._make, self._timeout_s, self._env)
        return self._started[place]

    async def stop(self) -> None:
        started, self._started = self._started, {}
        await asyncio.gather(*(each.stop_async() for each in started.values()))


class RemoteGame:
    """An `Env` for the event loop. It keeps its game from one episode to the next."""

    def __init__(self, workers: Workers, number: int) -> None:
        self._workers = workers
        self._number = number

    async def reset(self, task: Task) -> Observation:
        shared = self._workers.of_game(self._number)
        self._call = partial(shared.call_async, game=self._number)
        async with shared.loading:
            return self._workers.shown(await self._call("reset", task))

    async def step(self, action: str | None, latency_tics: int = 0) -> Transition:
        return self._shown(await self._call("step", action, latency_tics))

    async def expert_action(self, latency_tics: int) -> str | None:
        return await self._call("expert_action", latency_tics)

    async def submit(self, action: str | None, latency_tics: int) -> int:
        return await self._call("submit", action, latency_tics)

    async def run(self, max_tics: int) -> Transition:
        return self._shown(await self._call("run", max_tics))

    async def files_read(self) -> set[str]:
        """For a world of the user's."""
        return await self._call("files_read")

    def _shown(self, transition: Transition) -> Transition:
        seen = self._workers.shown(transition.observation)
        return transition if seen is transition.observation else replace(transition, observation=seen)


class EnvProcess(RemoteGame):
    """A single game with a process to itself."""

    def __init__(self, world: World, *, watch: bool = False, frames: bool = True) -> None:
        super().__init__(Workers(world, 1, watch=watch, frames=frames), 0)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._workers.stop()
