"""The program behind `Worker`: it builds one game and answers pickled calls on it until its input closes.

The input also closes when the parent is killed, so a worker never outlives it.
"""

import contextlib
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
import time
from typing import Any

from .errors import WorldError

GRACE_S = 3.0
"""How long a game gets to close by itself. ViZDoom frees its shared memory only then."""


def _vanish(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def _listen(calls: queue.SimpleQueue[Any], scratch: str) -> None:
    try:
        with contextlib.suppress(EOFError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
    finally:
        calls.put(None)
        time.sleep(GRACE_S)
        _vanish(scratch)


def serve(scratch: str) -> None:
    # Engines print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    make = pickle.load(sys.stdin.buffer)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, scratch), daemon=True).start()
    game: Any = None
    while call := calls.get():
        method, arguments = call
        try:
            game = game or make()
            answer = getattr(game, method)(*arguments)
        except WorldError as error:
            answer = error
        except (Exception, SystemExit) as error:  # The PDDL translator exits on a bad game.
            answer = WorldError(f"The game failed with {type(error).__name__}: {error}")
        with contextlib.suppress(BrokenPipeError):
            answers.write(pickle.dumps(answer))
            answers.flush()
    try:
        if game:
            game.close()
    finally:
        _vanish(scratch)


if __name__ == "__main__":
    serve(sys.argv[1])
