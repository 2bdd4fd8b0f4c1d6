"""Kills a run with SIGKILL and resumes it, again and again, while a tenth of its requests fail. Not part of CI.

python tests/soak.py [--kills 100] [--seed 0]
"""

import argparse
import contextlib
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from support.play import alive, cli, start_cli, wait_for
from support.recovery import lines_in, outcome, steady_reply
from support.server import ScriptedServer, refusal

DELAY_S = 0.04
EPISODES = Path("out/episodes.jsonl")


def scored_lines():
    lines = EPISODES.read_bytes().split(b"\n")[:-1] if EPISODES.exists() else []
    return [line for line in lines if json.loads(line)["status"] == "ok"]


def soak(server, settings, kills, draw):
    arguments = ["--model", "scripted", "--base-url", server.url, *settings.split(), "--concurrency", 4, "--retries", 1]
    server.respond = steady_reply
    assert cli(*arguments, "--out", "clean").returncode == 0
    faults = random.Random(draw.random())
    server.respond = lambda request: (
        refusal(503, "busy", retry_after_ms="1") if faults.random() < 0.1 else steady_reply(request, DELAY_S)
    )
    counts, kept, children, start_s = Counter(), [], [], 0
    for _ in range(kills):
        server.requests.clear()
        with start_cli(*(["resume", "out"] if Path("out/run.json").exists() else [*arguments, "--out=out"])) as harness:
            started = time.monotonic()
            if start_s and draw.random() < 0.3:  # While it loads, or tidies the folder.
                counts["early"] += 1
                time.sleep(draw.uniform(0.3, 1) * start_s)
            else:
                wait_for(lambda: server.requests)
                start_s = time.monotonic() - started
                time.sleep(draw.uniform(0, 0.6))
            assert harness.poll() is None, "the run ended before its kill"
            children += psutil.Process(harness.pid).children(recursive=True)
            harness.kill()
        before, kept = kept, scored_lines()
        assert set(before) <= set(kept), "an episode was lost"
        assert len({(e["task"], e["repeat"]) for e in map(json.loads, kept)}) == len(kept), "an episode is there twice"
        if kept and EPISODES.read_bytes().endswith(b"\n") and draw.random() < 0.3:  # A kill seldom hits a write.
            counts["torn"] += 1
            with EPISODES.open("ab") as torn:
                torn.write(kept[-1][: draw.randrange(1, len(kept[-1]))])
    server.respond = steady_reply
    assert cli("resume", "out").returncode == 0 and outcome("out") == outcome("clean")
    wait_for(lambda: not alive(children))
    print(
        f"{settings}: {kills} kills, {counts['early']} of them early, {counts['torn']} torn lines, "
        f"{len(kept)} of {lines_in('out')} episodes played between kills. The result equals the clean run's."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    worlds = (
        f"--env alfworld_demo --repeats {given.kills} --max-steps 4",
        f"--env deadly_corridor --episodes {5 * given.kills} --max-steps 4 --latency uniform:0,6",
    )
    for number, world in enumerate(worlds):
        with ScriptedServer() as scripted, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            soak(scripted, world, (given.kills + number) // 2, random.Random(given.seed + number))
