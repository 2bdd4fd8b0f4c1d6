"""`agent-eval doctor`."""

import asyncio
import importlib.util
import random
import subprocess
import sys
from collections.abc import Coroutine, Iterator
from typing import Literal, NamedTuple

from ...agents.backends.gpus import nvidia_gpus
from ...agents.backends.keys import redact_url
from ...agents.backends.servers import connect
from ...agents.backends.vllm_server import find_vllm
from ...agents.settings import AgentSettings
from ...envs import built_in
from ...envs.errors import EXTRAS, AgentEvalError, InputError, install_hint
from ...envs.process import EnvProcess
from ...envs.registry import built_in_class, installed_envs, make_world
from ...envs.settings import WorldSettings
from ...envs.terminal import plain, stdout

_STYLES = {"ok": "green", "absent": "yellow", "failed": "red"}


class Diagnosis(NamedTuple):
    state: Literal["ok", "absent", "failed"]
    subject: str
    detail: str


def doctor(*, base_url: tuple[str, ...] = (), model: str | None = None, api_key_env: str | None = None) -> int:
    """Check the worlds, their games, the GPU, the extras and a server, and say how to mend each.

    Nothing is downloaded, and no completion is asked for. The exit status is 1 if a check fails, but not for something
    optional that is absent.

    Args:
        base_url: A server to check. Repeat the flag for several.
        model: The model that it should serve.
        api_key_env: The environment variable that holds its key.
    """
    if (model or api_key_env) and not base_url:
        raise InputError(f"{'--model' if model else '--api-key-env'} is for a server. Add --base-url.")
    servers = [AgentSettings(model=model or "any", base_url=url, api_key_env=api_key_env) for url in base_url]
    failed = False
    for state, subject, detail in _findings(servers, named=model is not None):
        stdout.print(plain(f"{state:<6}", _STYLES[state]), plain(f"{subject}: {detail}"), soft_wrap=True)
        failed |= state == "failed"
    return int(failed)


def _findings(servers: list[AgentSettings], named: bool) -> Iterator[Diagnosis]:
    for name, title in built_in.WITHOUT_DATA.items():
        yield _attempt(title, _play(name))
    for subject, check in built_in.CHECKS.items():
        state, detail = built_in.load(check)()
        yield Diagnosis(state, subject, detail)
    for name in installed_envs():
        yield _attempt(name, _play(name))
    yield from map(_extra, EXTRAS)
    vllm = find_vllm()
    yield Diagnosis("ok" if vllm else "absent", "Extra vllm", vllm or f"not installed. {install_hint('vllm')}")
    yield _gpu()
    for settings in servers:
        yield _attempt(redact_url(settings.base_urls[0]), _reach(settings, named))


def _attempt(subject: str, check: Coroutine[None, None, str]) -> Diagnosis:
    try:
        return Diagnosis("ok", subject, asyncio.run(check))
    except (AgentEvalError, ImportError, OSError) as error:
        return Diagnosis("failed", subject, f"{str(error).rstrip('.')}.")


async def _play(env: str) -> str:
    kind = built_in_class(env)
    try:
        world = make_world(WorldSettings(env=env))
        async with EnvProcess(world) as game:
            await game.step((await game.reset(world.tasks()[0])).any_choice(random.Random(0)))
    except (AgentEvalError, ImportError, OSError) as error:
        if kind and isinstance(kind.packages, tuple):
            fix = f"Reinstall it with: pip install --force-reinstall {kind.packages[0]}"
            raise InputError(f"{str(error).rstrip('.')}. {fix}") from None
        raise
    return "a game starts and steps"


async def _reach(settings: AgentSettings, named: bool) -> str:
    async with connect(settings) as (server,):
        listed = ", ".join(model.id for model in (await server.listing()).data[:5])
        if not listed:
            raise InputError("It answers, but lists no model. Check the path, which usually ends in /v1.")
        if named and not await server.check():
            raise InputError(f"It does not list {settings.model}. Pass one of its models, such as: {listed}.")
        return f"it serves {server.info.id if named else listed}"


def _extra(extra: str) -> Diagnosis:
    subject = f"Extra {extra}"
    if not all(map(importlib.util.find_spec, EXTRAS[extra])):
        return Diagnosis("absent", subject, f"not installed. {install_hint(extra)}")
    tried = _python(f"import {', '.join(EXTRAS[extra])}")
    if tried.returncode:
        cause = tried.stderr.strip().rpartition("\n")[2].rstrip(".")
        return Diagnosis("failed", subject, f"it cannot be imported ({cause}). {install_hint(extra)} --force-reinstall")
    return Diagnosis("ok", subject, "installed")


def _gpu() -> Diagnosis:
    if not (gpus := nvidia_gpus()):
        fix = "If there is one, check nvidia-smi and CUDA_VISIBLE_DEVICES."
        return Diagnosis(
            "absent", "NVIDIA GPU", f"none is visible, so local models use the CPU, or MPS on a Mac. {fix}"
        )
    if importlib.util.find_spec("torch") and _python("import torch; torch.ones(1, device='cuda') + 1").returncode:
        fix = "Install the build of torch for your driver's CUDA version, from https://pytorch.org/get-started."
        return Diagnosis("failed", "NVIDIA GPU", f"torch cannot use {gpus[0]}. {fix}")
    return Diagnosis("ok", "NVIDIA GPU", "; ".join(gpus))


def _python(code: str) -> subprocess.CompletedProcess[str]:
    """A broken native library can take its process down."""
    return subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=False)
