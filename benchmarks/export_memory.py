"""The peak memory of `agent-eval export` at 1,100 episodes over that at 110, play included, and of
chat data with a history of frames at 2,000 steps over that at 200.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("agent-eval"))
PLAYER = "constant:MOVE_FORWARD"
SURVIVOR = "constant:TURN_LEFT+ATTACK"
"""It lives until the timeout on seed 0 at skill 1."""


def measure(train: int, validation: int) -> float:
    """Prints one export's figures, and returns the peak of its largest process in MiB."""
    latency = {"latency": 1, "episode_count": train, "val_episode_count": validation}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "export.json").write_text(json.dumps({"latencies": [latency], "row_buffer_size": 8192}))
        return _export(folder, "export.json", "--model", PLAYER)


def measure_chat(steps: int) -> float:
    """The same for one episode, in which every request has nine frames."""
    rules = ["--env", "deadly_corridor", "--episodes", "1", "--skill", "1", "--frame-skip", "1"]
    with tempfile.TemporaryDirectory() as folder:
        _peak_mib(folder, "--model", SURVIVOR, *rules, "--max-steps", str(steps), "--out", "run")
        return _export(folder, "run", "--format", "chat", "--prompt", "frames", "--history", "8")


def _peak_mib(folder: str, *arguments: str) -> float:
    with Path(folder, "log").open("w+") as log:
        process = subprocess.Popen([COMMAND, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read()[-2000:])
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _export(folder: str, *arguments: str) -> float:
    peak_mib = _peak_mib(folder, "export", *arguments, "--evaluation-tasks", "--out", "data")
    splits = json.loads(Path(folder, "data", "export.json").read_text())["splits"].values()
    size_mib = sum(file.stat().st_size for file in Path(folder, "data").rglob("*.parquet")) / 2**20
    episodes, rows = (sum(split[count] for split in splits) for count in ("episodes", "rows"))
    print(f"{episodes} episodes, {rows} rows, {size_mib:.0f} MiB of Parquet: peak {peak_mib:.0f} MiB", flush=True)
    return peak_mib


if __name__ == "__main__":
    small, large = measure(100, 10), measure(1000, 100)
    print(f"ratio {large / small:.2f}")
    short, long = measure_chat(200), measure_chat(2000)
    print(f"ratio {long / short:.2f}")
