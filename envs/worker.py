"""The program behind `Worker`: it answers pickled calls on its games, in order, until its input closes.

The input also closes when the parent is killed, so a worker never outlives it.
"""

import contextlib
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from .errors import CrashError, WorldError, where_and_what

GRACE_S = 3
"""How long the games get to close by themselves. One may hang in native code."""
CLOSE_ALL = "close all"
"""In place of a method. The next message is another way to make games."""


def _post_guard(scratch: str, lifeline: int) -> None:
    """A shell that kills this process group once the parent is gone, even if the worker hangs or was killed too."""
    script = f'read -r _; sleep {GRACE_S}; rm -rf "$0"; kill -s KILL 0'
    subprocess.Popen(["/bin/sh", "-c", script, scratch], stdin=lifeline, stdout=subprocess.DEVNULL)
    os.close(lifeline)


def _close(games: dict[int, Any], number: int) -> None:
    with contextlib.suppress(Exception):  # It may never have started, or have died.
        games.pop(number).close()


def _close_all(games: dict[int, Any]) -> bytes:
    for number in list(games):
        _close(games, number)
    return pickle.dumps(None)


def _answer(make: Callable[[], Any], games: dict[int, Any], number: int, method: str, arguments: Any) -> bytes:
    try:
        if number not in games:
            games[number] = make()
        return pickle.dumps(getattr(games[number], method)(*arguments))
    except (Exception, SystemExit) as error:  # The PDDL translator exits on a bad game.
        _close(games, number)
        ours = isinstance(error, WorldError)
        return pickle.dumps(error if ours else CrashError(f"The game failed with {where_and_what(error)}"))


def serve(scratch: str) -> None:
    # Engines print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.freeze()
    gc.enable()
    gc.set_threshold(50_000)  # Reading a game makes many lists and no cycles.
    games: dict[int, Any] = {}
    with contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        make = pickle.load(sys.stdin.buffer)
        while True:
            number, method, arguments = pickle.load(sys.stdin.buffer)
            answer = _close_all(games) if method == CLOSE_ALL else _answer(make, games, number, method, arguments)
            answers.write(len(answer).to_bytes(4) + answer)
            answers.flush()
            if method == CLOSE_ALL:
                make = pickle.load(sys.stdin.buffer)
    _close_all(games)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    _post_guard(sys.argv[1], int(sys.argv[2]))
    serve(sys.argv[1])
