"""Stands in for the `vllm` command, and notes what it was given. Its processes, answers and log follow vLLM 0.32."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from server import Answer, ScriptedServer, completion, refusal, text_of
from vllm_logs import ENGINE_KILLED, STARTED, worker_failure

parser = argparse.ArgumentParser("vllm")
for name in ("command", "model", "--port", "--chat-template"):
    parser.add_argument(name)
parser.add_argument("--lora-modules", type=json.loads)
given, _ = parser.parse_known_args()
behaviour = os.environ.get("STAND_IN", "")

# The engine is a child of the server, and the worker is a child of the engine. Both keep the server's process group.
engine = subprocess.Popen(["sh", "-c", "sleep 300 & echo $!; wait"], stdout=subprocess.PIPE)
notes = {
    "arguments": sys.argv[1:],
    "pids": [os.getpid(), engine.pid, int(engine.stdout.readline())],
    "chat_template": given.chat_template and Path(given.chat_template).read_text(),
}
Path("stand-in.tmp").write_text(json.dumps(notes))
Path("stand-in.tmp").rename("stand-in.json")
if behaviour == "dies at the start":
    sys.exit(worker_failure(f"torch.OutOfMemoryError: CUDA out of memory, with key {os.environ['VLLM_API_KEY']}"))
time.sleep(300 if behaviour == "never ready" else 0.2)

models = [{"id": given.model, "owned_by": "vllm", "parent": None, "max_model_len": 8192}]
if given.lora_modules:
    models.append({"id": given.lora_modules["name"], "owned_by": "vllm", "parent": given.model, "max_model_len": None})


def respond(request):
    if request["model"] not in [model["id"] for model in models]:
        return refusal(404, f"The model `{request['model']}` does not exist.")
    adapted = request["model"] != given.model and behaviour != "matches no layer"
    if "tokens" in request:  # /detokenize
        return Answer({"prompt": bytes(request["tokens"]).decode()})
    if "max_tokens" not in request:  # /tokenize
        tokens = list(f"user\n{text_of(request)}\nassistant\n".encode())
        return Answer({"count": len(tokens), "max_model_len": 8192, "tokens": tokens})
    if "messages" not in request:  # /v1/completions
        return Answer({"choices": [{"logprobs": {"top_logprobs": [{" 4": -0.5 if adapted else -0.25}]}}]})
    if len(text_of(request)) > 8192:
        return refusal(400, "This model's maximum context length is 8192 tokens. However, your prompt contains more.")
    if behaviour == "dies while playing":
        print(ENGINE_KILLED)
        os._exit(0)
    answer = completion("TURN_LEFT" if adapted else "ATTACK")
    answer.body |= {"model": request["model"], "system_fingerprint": "vllm-0.32.0-dd1f0876"}
    return answer


server = ScriptedServer(int(given.port))
server.pages = {"/v1/models": Answer({"data": models}), "/version": Answer({"version": "0.32.0"})}
server.respond = respond
print(STARTED)
with server:
    time.sleep(300)
