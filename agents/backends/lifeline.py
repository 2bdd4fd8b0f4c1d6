"""Runs a command until standard input closes, then stops the command and everything that it started.

Standard input is a pipe from the harness, so it closes however the harness ends, SIGKILL included. This program
must lead its own process group.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

GRACE_S = 15


def supervise(command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    over = threading.Event()

    def signal_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (child.wait, sys.stdin.buffer.read):
        threading.Thread(target=signal_after, args=(wait,), daemon=True).start()
    over.wait()
    try:
        os.killpg(os.getpid(), signal.SIGTERM)
        print(f"Exit status {child.wait(GRACE_S)}", flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    supervise(sys.argv[1:])
