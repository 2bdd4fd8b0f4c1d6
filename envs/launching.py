"""Starting worker processes. Each is a fork of a launcher that has done the imports, which outlast many a run."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar, NamedTuple

from .built_in import entry_of

REQUEST_BYTES = 128
"""A request is the name of a module to import, or a worker's descriptors, and is padded to this length."""

_PROGRAM = f"import gc; gc.disable(); import {__package__}.worker as worker; worker.main()"
"""Imports make no garbage, and looking for it would slow the start."""


class Launched(NamedTuple):
    calls: int
    answers: int
    lifeline: socket.socket
    """It gives the worker's process id, and ends with the worker. Once it is closed, all of the worker is killed."""
    scratch: Path
    """Its working folder, which also holds its `log`."""
    greeting: bytes
    """What has to be sent first."""


class Launcher:
    """Its process lasts as long as someone refers to this."""

    _last: ClassVar["weakref.ref[Launcher] | None"] = None

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_environment(),
                start_new_session=True,
            )
        weakref.finalize(self, _end, process, self._socket)

    @classmethod
    def shared(cls) -> "Launcher":
        if launcher := cls._last and cls._last():
            try:
                launcher._socket.recv(1, socket.MSG_DONTWAIT)
            except BlockingIOError:  # It says nothing until it ends.
                return launcher
            except ConnectionError:
                pass
        cls._last = weakref.ref(launcher := cls())
        return launcher

    def prepare(self, env: str) -> None:
        """Has it import a built-in world's game, for all later workers."""
        if entry := entry_of(env):
            self._socket.sendall(entry.game.encode().ljust(REQUEST_BYTES))

    def launch(self) -> Launched:
        scratch, (lifeline, theirs) = Path(tempfile.mkdtemp(prefix="agent-eval-")), socket.socketpair()
        (read_calls, calls), (answers, write_answers) = os.pipe(), os.pipe()
        with theirs, open(read_calls, "rb"), open(write_answers, "wb"), (scratch / "log").open("wb") as log:  # noqa: PTH123
            descriptors = [read_calls, write_answers, log.fileno(), theirs.fileno()]
            socket.send_fds(self._socket, [b" " * REQUEST_BYTES], descriptors)
        return Launched(calls, answers, lifeline, scratch, pickle.dumps(_environment() | {"TMPDIR": str(scratch)}))


@asynccontextmanager
async def keeping_launcher() -> AsyncIterator[Launcher]:
    """Within this, one launcher serves all games, even if there are none at times."""
    yield (launcher := Launcher.shared())
    del launcher


def _end(process: subprocess.Popen[bytes], requests: socket.socket) -> None:
    requests.close()
    process.kill()
    process.wait()


def _environment() -> dict[str, str]:
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        # TextWorld keeps facts in sets, so a fixed hash seed rules out any dependence on their order.
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
