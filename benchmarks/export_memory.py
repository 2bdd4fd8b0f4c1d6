"""The peak memory of `agent-eval export` at 1,100 episodes over that at 110, play included."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("agent-eval"))
PLAYER = "constant:MOVE_FORWARD"


def measure(train: int, validation: int) -> float:
    """Prints one export's figures, and returns the peak of its largest process in MiB."""
    latency = {"latency": 1, "episode_count": train, "val_episode_count": validation}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "export.json").write_text(json.dumps({"latencies": [latency], "row_buffer_size": 8192}))
        command = [COMMAND, "export", "export.json", "--model", PLAYER, "--out", "data"]
        with Path(folder, "log").open("w+") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                raise SystemExit(log.read()[-2000:])
        splits = json.loads(Path(folder, "data", "export.json").read_text())["splits"].values()
        size_mib = sum(file.stat().st_size for file in Path(folder, "data").rglob("*.parquet")) / 2**20
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    episodes, rows = (sum(split[count] for split in splits) for count in ("episodes", "rows"))
    print(f"{episodes} episodes, {rows} rows, {size_mib:.0f} MiB of Parquet: peak {peak_mib:.0f} MiB", flush=True)
    return peak_mib


if __name__ == "__main__":
    small, large = measure(100, 10), measure(1000, 100)
    print(f"ratio {large / small:.2f}")
