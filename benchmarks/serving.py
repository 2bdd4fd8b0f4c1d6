"""64 OpenEnv clients in ALFWorld, beside the same clients in an environment that does nothing. Needs an idle machine.

python benchmarks/serving.py
"""

import asyncio
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from openenv.core import GenericEnvClient

CLIENTS, STEPS = 64, 120


def serve_nothing() -> None:
    from fastapi import FastAPI
    from openenv.core.env_server import Environment, HTTPEnvServer, Observation, State

    from agent_eval.eval.serving.access import LOOPBACK, Door
    from agent_eval.eval.serving.over_openenv import Move, uvicorn_server

    class Nothing(Environment):
        SUPPORTS_CONCURRENT_SESSIONS = True
        state = State()

        def reset(self, **_: Any) -> Observation:
            return Observation()

        def step(self, action: Move, **_: Any) -> Observation:
            return Observation()

    HTTPEnvServer(Nothing, Move, Observation, CLIENTS).register_routes(app := FastAPI())
    print((door := Door(LOOPBACK, 0)).url, file=sys.stderr, flush=True)
    uvicorn_server(app).run([door.socket])


async def steps_per_s(url: str) -> float:
    async def play(client: GenericEnvClient) -> None:
        for _ in range(STEPS):
            if (await client.step({"action": "look"})).done:
                await client.reset()

    clients = [GenericEnvClient(url) for _ in range(CLIENTS)]
    await asyncio.gather(*(client.reset() for client in clients))
    started = time.perf_counter()
    await asyncio.gather(*map(play, clients))
    seconds = time.perf_counter() - started
    await asyncio.gather(*(client.close() for client in clients))
    return CLIENTS * STEPS / seconds


def rate(*command: object) -> float:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
            return asyncio.run(steps_per_s(url))
        finally:
            server.terminate()


if __name__ == "__main__" and sys.argv[1:] == ["nothing"]:
    serve_nothing()
elif __name__ == "__main__":
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            flags = ("--env", "alfworld", "--port", 0, "--out", folder)
            ours = rate(Path(sys.executable).with_name("agent-eval"), "serve", *flags)
        nothing = rate(sys.executable, __file__, "nothing")
        print(f"ALFWorld {ours:.0f}/s, nothing {nothing:.0f}/s, ratio {ours / nothing:.2f}")
