"""How a record and its run's memory grow with a kept chat, and an ordinary record beside another release's.

python benchmarks/record_size.py [--other PROGRAM]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from scheduler import peak_memory_mb
from steady_server import MODEL, steady_server

PROGRAM = Path(sys.executable).with_name("agent-eval")
ROUNDS = (20, 200)


def record_bytes(program: Path, url: str, *flags: object) -> int:
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--model", MODEL, "--base-url", url, "--out", folder, *flags]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        return Path(folder, "episodes.jsonl").stat().st_size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--other", type=Path, help="the agent-eval of another release")
    other = parser.parse_args().other
    with steady_server() as url:
        chats = [("--env", "alfworld_demo", "--episodes", 1, "--keep-chat", "--max-steps", n) for n in ROUNDS]
        few, many = (record_bytes(PROGRAM, url, *flags) for flags in chats)
        print(f"A kept chat of {ROUNDS[0]} and {ROUNDS[1]} rounds: {few:,} and {many:,} bytes, {many / few:.1f} times")
        few, many = (peak_memory_mb(url, *flags) for flags in chats)
        print(f"Its peak memory: {few:.0f} and {many:.0f} MB, {many / few:.2f} times")
        for env in ("alfworld_demo", "deadly_corridor") if other else ():
            ours, theirs = (record_bytes(program, url, "--env", env, "--episodes", 6) for program in (PROGRAM, other))
            print(f"Six episodes of {env}: {ours:,} bytes, {ours / theirs:.2f} of the other's {theirs:,}")
