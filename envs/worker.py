"""The program behind `EnvProcess`: it answers pickled calls on one `Env` until its input closes.

The input also closes when the parent is killed, so a worker never outlives it.
"""

import contextlib
import os
import pickle
import queue
import shutil
import signal
import struct
import sys
import threading
import time
from typing import Any

from .errors import WorldError

HEADER = struct.Struct("!I")
GRACE_S = 3.0
"""How long a game gets to close by itself. ViZDoom frees its shared memory only then."""


def pack(message: object) -> bytes:
    body = pickle.dumps(message)
    return HEADER.pack(len(body)) + body


def _vanish(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def _listen(calls: queue.SimpleQueue[bytes | None], scratch: str) -> None:
    while len(header := sys.stdin.buffer.read(HEADER.size)) == HEADER.size:
        calls.put(sys.stdin.buffer.read(*HEADER.unpack(header)))
    calls.put(None)
    time.sleep(GRACE_S)
    _vanish(scratch)


def serve(scratch: str) -> None:
    # Engines print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, scratch), daemon=True).start()
    env: Any = None
    while (call := calls.get()) is not None:
        try:
            method, argument = pickle.loads(call)
            if method == "start":
                world, watch = argument
                env, answer = world.make_env(watch=watch), None
            else:
                answer = getattr(env, method)(argument)
        except (Exception, SystemExit) as error:  # The PDDL translator exits on a bad game.
            answer = WorldError(f"The game failed with {type(error).__name__}: {error}")
        with contextlib.suppress(BrokenPipeError):
            answers.write(pack(answer))
            answers.flush()
    try:
        if env is not None:
            env.close()
    finally:
        _vanish(scratch)


if __name__ == "__main__":
    serve(sys.argv[1])
