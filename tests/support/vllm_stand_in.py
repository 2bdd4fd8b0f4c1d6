"""Stands in for the `vllm` command. It starts a child, as vLLM does, and notes what it was given."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from server import Answer, ScriptedServer, completion

behaviour = os.environ.get("STAND_IN", "")
engine = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
Path("stand-in.tmp").write_text(json.dumps({"arguments": sys.argv[1:], "pids": [os.getpid(), engine.pid]}))
Path("stand-in.tmp").rename("stand-in.json")
print("Loading weights")
if behaviour == "dies at the start":
    sys.exit(f"CUDA out of memory, with key {os.environ['VLLM_API_KEY']}")
time.sleep(300 if behaviour == "never ready" else 1)


def respond(_):
    if behaviour == "dies while playing":
        print("The engine is dead")
        os._exit(1)
    return completion("ATTACK")


server = ScriptedServer(int(sys.argv[-1].removeprefix("--port=")))
server.pages["/v1/models"] = Answer({"data": [{"id": sys.argv[2]}]})
server.respond = respond
with server:
    time.sleep(300)
