"""A local vLLM server that lives exactly as long as the run. Its arguments follow the source of vLLM 0.35."""

import asyncio
import json
import logging
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ...envs.errors import FatalModelError, InputError, ModelError, install_hint
from ..core import PlayerInfo, Reply, Request
from ..settings import AgentSettings
from . import lifeline
from .checkpoint import Checkpoint
from .pace import Pace
from .redaction import redact

logger = logging.getLogger(__name__)

START_TIMEOUT_S = 3600
_REPORT_EVERY_S = 10
_TILING_MODEL_TYPES = ("idefics3", "smolvlm")


def find_vllm() -> str | None:
    """The executable beside this Python, which need not be an activated environment, or else on the PATH."""
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


def serve_arguments(settings: AgentSettings, checkpoint: Checkpoint) -> list[str]:
    arguments = [
        *("serve", checkpoint.id),
        # Otherwise the checkpoint's own top-k, top-p and penalties would shape replies unrecorded.
        *("--generation-config", "vllm"),
        # The longest window that fits the GPU. Qwen3-VL's full one does not fit a small card.
        *("--max-model-len", "auto"),
        "--enable-prompt-tokens-details",
        "--disable-uvicorn-access-log",
    ]
    if checkpoint.commit:
        arguments += ["--revision", checkpoint.commit, "--tokenizer-revision", checkpoint.commit]
    if settings.dtype:
        arguments += ["--dtype", settings.dtype]
    if settings.trust_remote_code:
        arguments += ["--trust-remote-code", *(["--code-revision", checkpoint.commit] if checkpoint.commit else [])]
    if checkpoint.model_type in _TILING_MODEL_TYPES:
        arguments += ["--mm-processor-kwargs", json.dumps({"do_image_splitting": settings.image_splitting})]
    try:
        return arguments + shlex.split(settings.vllm_args or "")
    except ValueError as error:
        raise InputError(f"--vllm-args cannot be split into words: {error}. Check its quotes.") from None


class VllmBackend:
    concurrency = 64

    def __init__(self, executable: str, settings: AgentSettings, checkpoint: Checkpoint) -> None:
        from .connection import Connection
        from .openai_api import OpenAIBackend

        arguments = serve_arguments(settings, checkpoint)
        self.info = PlayerInfo(
            id=checkpoint.id,
            backend="vllm",
            revision=checkpoint.commit,
            details={"arguments": list(arguments)},
            packages=("vllm", "torch", "transformers"),
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # The key keeps other users of the machine out, and keeps us out of a server that took the port first.
        self._key = secrets.token_hex(16)
        served = settings.model_copy(update={"model": checkpoint.id})
        self._connection = Connection(f"http://127.0.0.1:{port}/v1", self._key, proxies=False)
        self._api = OpenAIBackend(served, self._connection, Pace(settings))
        self._keep_log = False
        with tempfile.NamedTemporaryFile(prefix="agent-eval-vllm-", suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                [sys.executable, "-I", lifeline.__file__, executable, *arguments, "--host=127.0.0.1", f"--port={port}"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, "VLLM_API_KEY": self._key, "PYTHONUNBUFFERED": "1"},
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
                logger.info("Waiting for vLLM, %.0f s: %s", now - started, self._tail(1)[-150:])
                reported = now
            await asyncio.sleep(0.5)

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
            self._log.unlink(missing_ok=True)

    def _require_alive(self) -> None:
        if self._process.poll() is not None:
            raise self._failure("vLLM has exited")

    def _failure(self, what: str) -> FatalModelError:
        self._keep_log = True
        return FatalModelError(
            f"{what}. Change its settings with --vllm-args, or use --backend transformers. "
            f"The end of its log, {self._log}:\n{self._tail(40)}"
        )

    def _tail(self, lines: int) -> str:
        text = "\n".join(self._log.read_text(errors="replace").strip().splitlines()[-lines:])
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
        yield backend
    finally:
        await backend.stop()
