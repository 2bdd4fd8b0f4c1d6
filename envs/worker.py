"""The program behind `Worker`: it answers pickled calls on its games, in order, until its input closes.

The input also closes when the parent is killed, so a worker never outlives it.
"""

import contextlib
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import Any

from .errors import CrashError, WorldError

GRACE_S = 3.0
"""How long a game gets to close by itself."""
LONGEST_STOP_S = 10
"""After that a worker is killed. It may hang in native code that holds the interpreter."""


def _post_guard(scratch: str, lifeline: int) -> None:
    """A shell that kills this process group once the parent is gone, even if the worker was killed with it."""
    script = f'read -r _; sleep {LONGEST_STOP_S}; rm -rf "$0"; kill -s KILL 0'
    subprocess.Popen(["/bin/sh", "-c", script, scratch], stdin=lifeline, stdout=subprocess.DEVNULL)
    os.close(lifeline)


def _vanish(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def _listen(calls: queue.SimpleQueue[Any], games: dict[int, Any], scratch: str) -> None:
    try:
        with contextlib.suppress(EOFError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
    finally:
        calls.put(None)
        while True:  # Wait for as long as games keep closing.
            left = len(games)
            time.sleep(GRACE_S)
            if len(games) >= left:
                _vanish(scratch)


def _close(games: dict[int, Any], number: int) -> None:
    with contextlib.suppress(Exception):  # It may never have started, or have died.
        games.pop(number).close()


def serve(scratch: str) -> None:
    # Engines print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    make = pickle.load(sys.stdin.buffer)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    games: dict[int, Any] = {}
    threading.Thread(target=_listen, args=(calls, games, scratch), daemon=True).start()
    while call := calls.get():
        number, method, arguments = call
        try:
            if number not in games:
                games[number] = make()
            answer = getattr(games[number], method)(*arguments)
        except (Exception, SystemExit) as error:  # The PDDL translator exits on a bad game.
            ours = isinstance(error, WorldError)
            answer = error if ours else CrashError(f"The game failed with {type(error).__name__}: {error}")
            _close(games, number)
        try:
            data = pickle.dumps(answer)
            answers.write(len(data).to_bytes(4) + data)
            answers.flush()
        except BrokenPipeError:
            break
    for number in list(games):
        _close(games, number)
    _vanish(scratch)


if __name__ == "__main__":
    _post_guard(sys.argv[1], int(sys.argv[2]))
    serve(sys.argv[1])
