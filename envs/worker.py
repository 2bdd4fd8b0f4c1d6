"""The program behind `Launcher` and `Worker`. A worker answers pickled calls on its games until its input closes.

The input also closes when the harness is killed, so a worker never outlives it.
"""

import contextlib
import gc
import importlib
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any, BinaryIO

from .errors import CrashError, WorldError, where_and_what
from .launching import REQUEST_BYTES

GRACE_S = 3
"""How long the games get to close by themselves. One may hang in native code."""


def _post_guard(scratch: str, lifeline: int) -> None:
    """A shell that kills this process group once the harness is gone, even if the worker hangs or was killed too."""
    script = f'read -r _; sleep {GRACE_S}; rm -rf "$0"; kill -s KILL 0'
    subprocess.Popen(["/bin/sh", "-c", script, scratch], stdin=lifeline, stdout=subprocess.DEVNULL)


def _close(games: dict[int, Any], number: int) -> None:
    with contextlib.suppress(Exception):  # It may never have started, or have died.
        games.pop(number).close()


def _answer(make: Callable[[], Any], games: dict[int, Any], number: int, method: str, arguments: Any) -> bytes:
    try:
        if number not in games:
            games[number] = make()
        return pickle.dumps(getattr(games[number], method)(*arguments))
    except (Exception, SystemExit) as error:  # The PDDL translator exits on a bad game.
        _close(games, number)
        ours = isinstance(error, WorldError)
        return pickle.dumps(error if ours else CrashError(f"The game failed with {where_and_what(error)}"))


def _serve(requests: BinaryIO, answers: BinaryIO) -> None:
    games: dict[int, Any] = {}
    with contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        make = pickle.load(requests)
        while True:
            answer = _answer(make, games, *pickle.load(requests))
            answers.write(len(answer).to_bytes(4) + answer)
            answers.flush()
    for number in list(games):
        _close(games, number)


def _fork_for_each_request() -> list[int]:
    """Returns only in a fork, with its descriptors."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    importlib.import_module(".contract", __package__)
    while True:
        module, descriptors, *_ = socket.recv_fds(requests, REQUEST_BYTES, 4)
        if not module:
            os._exit(0)
        gc.freeze()
        if not descriptors:
            with contextlib.suppress(Exception):  # A worker will meet the same error, and can report it.
                importlib.import_module(f".{module.decode().strip()}", __package__)
        elif not os.fork():
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def main() -> None:
    calls, answers, log, lifeline = descriptors = _fork_for_each_request()
    os.setsid()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    for standard, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
        os.dup2(descriptor, standard)
    os.write(lifeline, os.getpid().to_bytes(4))
    requests = os.fdopen(calls, "rb")
    environment = pickle.load(requests)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:], tempfile.tempdir = environment["PYTHONPATH"].split(os.pathsep), None
    importlib.invalidate_caches()
    os.chdir(scratch := environment["TMPDIR"])
    _post_guard(scratch, lifeline)
    gc.enable()
    gc.set_threshold(50_000)  # Reading a game makes many lists and no cycles.
    _serve(requests, os.fdopen(answers, "wb"))
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)
