"""A local vLLM server that lives exactly as long as the run."""

import asyncio
import json
import logging
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from ...envs.errors import FatalModelError, InputError, ModelError, install_hint
from ..core import PlayerInfo, Reply, Request
from ..settings import AgentSettings
from . import lifeline
from .chat_template import date_details
from .checkpoint import Checkpoint
from .keys import redact
from .retrying import even_pace
from .vllm_arguments import plan_serving
from .vllm_log import explain

logger = logging.getLogger(__name__)


START_TIMEOUT_S = 3600
_REPORT_EVERY_S = 10
_INSPECT_TIMEOUT_S = 600


def find_vllm() -> str | None:
    """The executable beside this Python, which need not be an activated environment, or else on the PATH."""
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


class VllmBackend:
    concurrency = 64

    def __init__(self, executable: str, settings: AgentSettings, checkpoint: Checkpoint) -> None:
        from .connection import Connection
        from .openai_api import OpenAIBackend

        arguments, template = plan_serving(settings, checkpoint)
        self.info = PlayerInfo(
            id=checkpoint.id,
            backend="vllm",
            revision=checkpoint.commit,
            details={"arguments": list(arguments), **checkpoint.details(), **date_details(template or "")},
            packages=PACKAGES,
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # The key keeps us out of a server that took the port first. vLLM asks for it only under /v1, so other users of
        # this machine can still reach the model through /invocations.
        self._key = secrets.token_hex(16)
        served = settings.changed({"model": checkpoint.id})
        self._connection = Connection(f"http://127.0.0.1:{port}/v1", self._key, proxies=False)
        self._api = OpenAIBackend(served, self._connection, even_pace(settings))
        self._executable, self._checkpoint = executable, checkpoint
        self._keep_log = False
        self._folder = Path(tempfile.mkdtemp(prefix="agent-eval-vllm-"))
        self._log = self._folder / "vllm.log"
        if template:
            (file := self._folder / "chat_template.jinja").write_text(template, encoding="utf-8")
            arguments += ["--chat-template", str(file)]
        # It compiles kernels with the ninja of its own environment, which need not be activated.
        path = os.pathsep.join((str(Path(executable).resolve().parent), os.environ.get("PATH", os.defpath)))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", lifeline.__file__, executable, *arguments, "--host=127.0.0.1", f"--port={port}"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, "PATH": path, "VLLM_API_KEY": self._key, "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )

    async def wait_until_ready(self) -> None:
        logger.info("Starting vLLM for %s. Its log is %s.", self.info.id, self._log)
        started = reported = time.monotonic()
        while True:
            self._require_alive()
            try:
                await self._api.check()
                return
            except FatalModelError:
                now = time.monotonic()
            if now - started > START_TIMEOUT_S:
                raise self._failure(f"vLLM did not start in {START_TIMEOUT_S} s")
            if now - reported >= _REPORT_EVERY_S:
                logger.info("Waiting for vLLM, %.0f s: %s", now - started, self._read_log().rpartition("\n")[2][-150:])
                reported = now
            await asyncio.sleep(0.5)

    async def inspect(self) -> None:
        """Records the versions that serve, and makes sure that an adapter is applied."""
        version = (await self._ask("/version", None))["version"]
        self.info.served_versions = await served_versions(self._executable, version)
        adapter, base = self._checkpoint.adapter, self._checkpoint.base
        if adapter and await self._likeliest(self.info.id) == await self._likeliest(base):
            raise InputError(
                f"In vLLM, {self.info.id} gives exactly the log-probabilities of its base. Either it is untrained, or "
                "vLLM has matched none of its layers. Use --backend transformers, which checks each layer."
            )

    async def _likeliest(self, model: str) -> object:
        body = {"model": model, "prompt": "1 2 3", "max_tokens": 1, "temperature": 0, "logprobs": 5}
        return (await self._ask("/v1/completions", body))["choices"][0]["logprobs"]["top_logprobs"]

    async def _ask(self, path: str, body: dict[str, Any] | None) -> Any:
        try:
            answer = await self._connection.send(self._connection.root + path, body, _INSPECT_TIMEOUT_S)
        except (ModelError, TimeoutError):
            raise self._failure(f"vLLM did not answer {path}") from None
        if answer.status != 200:
            raise self._failure(f"vLLM answered {path} with HTTP {answer.status}: {answer.text[:300]}")
        return json.loads(answer.text)

    async def complete(self, request: Request) -> Reply:
        try:
            return await self._api.complete(request)
        except ModelError:
            self._require_alive()
            raise

    async def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        await self._connection.aclose()
        await asyncio.to_thread(self._process.wait)
        if not self._keep_log:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _require_alive(self) -> None:
        if self._process.poll() is not None:
            raise self._failure("vLLM has exited")

    def _failure(self, what: str) -> FatalModelError:
        self._keep_log = True
        cause, fix = explain(self._read_log())
        return FatalModelError(f"{what}: {cause}\n{fix}\nIts whole log is {self._log}")

    def _read_log(self) -> str:
        text = self._log.read_text(encoding="utf-8", errors="replace").strip()
        return redact(text, [self._key, os.environ.get("HF_TOKEN", "")])


def require_vllm() -> str:
    if executable := find_vllm():
        return executable
    raise InputError(f"--backend vllm needs the vllm command, which is not installed. {install_hint('vllm')}")


@asynccontextmanager
async def open_backend(settings: AgentSettings, checkpoint: Checkpoint) -> AsyncIterator[VllmBackend]:
    backend = VllmBackend(require_vllm(), settings, checkpoint)
    try:
        await backend.wait_until_ready()
        await backend.inspect()
        yield backend
    finally:
        await backend.stop()


PACKAGES = ("vllm", "torch", "transformers")
_PRINT_VERSIONS = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"


async def served_versions(executable: str, vllm_version: str) -> dict[str, str]:
    """vLLM states only its own version. The Python beside its command is asked for the others.

    They are left out unless that Python has this very vLLM, because the command may be a script that starts another.
    """
    folder = Path(executable).resolve().parent
    command = [folder / "python3", "-c", _PRINT_VERSIONS, *PACKAGES]
    try:
        # `-c` looks for packages in the working folder, as the command does in its own.
        done = await asyncio.to_thread(subprocess.run, command, cwd=folder, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return {"vllm": vllm_version}
    found = dict(zip(PACKAGES, done.stdout.split(), strict=False))
    same = found.get("vllm", "").partition("+")[0] == vllm_version.partition("+")[0]
    return (found if same else {}) | {"vllm": vllm_version}
