"""Times `agent-eval --help` against importing torch, in turns."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

COMMANDS = {
    "agent-eval --help": [str(Path(sys.executable).with_name("agent-eval")), "--help"],
    "import torch": [sys.executable, "-c", "import torch"],
}


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


if __name__ == "__main__":
    turns = [[seconds(command) for command in COMMANDS.values()] for _ in range(5)]
    help_s, torch_s = map(median, zip(*turns, strict=True))
    print(f"agent-eval --help {help_s:.2f} s, import torch {torch_s:.2f} s, ratio {help_s / torch_s:.2f}")
