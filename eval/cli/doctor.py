"""`agent-eval doctor`."""

import asyncio
import importlib.util
import subprocess
import sys
from collections.abc import Coroutine, Iterator
from typing import Literal, NamedTuple

from ...agents.backends.gpus import nvidia_gpus
from ...agents.backends.redaction import redact_url
from ...agents.backends.servers import connect
from ...agents.backends.vllm_server import find_vllm
from ...agents.settings import AgentSettings
from ...envs.alfworld.download import HARD_LIST, data_root, has_games
from ...envs.alfworld.splits import SPLITS, load_split
from ...envs.errors import EXTRAS, AgentEvalError, InputError, install_hint
from ...envs.process import EnvProcess
from ...envs.registry import installed_envs, make_world
from ...envs.settings import WorldSettings
from ..terminal import plain, stdout

_STYLES = {"ok": "green", "absent": "yellow", "failed": "red"}


class Finding(NamedTuple):
    state: Literal["ok", "absent", "failed"]
    subject: str
    detail: str


def doctor(*, base_url: tuple[str, ...] = (), model: str | None = None, api_key_env: str | None = None) -> int:
    """Check Doom, the games, the GPU, the extras and a server, and say how to mend each.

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


def _findings(servers: list[AgentSettings], named: bool) -> Iterator[Finding]:
    yield _attempt("Doom", _play("deadly_corridor"), " Reinstall it with: pip install --force-reinstall vizdoom")
    yield _attempt("ALFWorld's demo games", _play("alfworld_demo"))
    yield _games()
    for name in installed_envs():
        yield _attempt(name, _play(name))
    yield from map(_extra, EXTRAS)
    vllm = find_vllm()
    yield Finding("ok" if vllm else "absent", "Extra vllm", vllm or f"not installed. {install_hint('vllm')}")
    yield _gpu()
    for settings in servers:
        yield _attempt(redact_url(settings.base_urls[0]), _reach(settings, named))


def _attempt(subject: str, check: Coroutine[None, None, str], fix: str = "") -> Finding:
    try:
        return Finding("ok", subject, asyncio.run(check))
    except (AgentEvalError, ImportError, OSError) as error:
        return Finding("failed", subject, f"{str(error).rstrip('.')}.{fix}")


async def _play(env: str) -> str:
    world = make_world(WorldSettings(env=env))
    async with EnvProcess(world) as game:
        await game.step((await game.reset(world.tasks()[0])).choices[0])
    return "a game starts and steps"


async def _reach(settings: AgentSettings, named: bool) -> str:
    async with connect(settings) as (server,):
        listed = ", ".join(model.id for model in (await server.listing()).data[:5])
        if not listed:
            raise InputError("It answers, but lists no model. Check the path, which usually ends in /v1.")
        if named and not await server.check():
            raise InputError(f"It does not list {settings.model}. Pass one of its models, such as: {listed}.")
        return f"it serves {server.info.id if named else listed}"


def _games() -> Finding:
    root, subject = data_root(), "ALFWorld's games"
    if not (has_games(root) and (root / HARD_LIST.name).exists()):
        return Finding("absent", subject, f"{root} lacks them or the hard list. Fetch them with: agent-eval data")
    try:
        short = [name for name, split in SPLITS.items() if len(load_split(root, name)) != split.size]
    except InputError as error:
        return Finding("failed", subject, str(error))
    if short:
        fix = f"Move {root} away and run: agent-eval data"
        return Finding("failed", subject, f"not the published number in {', '.join(short)}. {fix}")
    return Finding("ok", subject, f"every split is whole in {root}")


def _extra(extra: str) -> Finding:
    subject = f"Extra {extra}"
    if not all(map(importlib.util.find_spec, EXTRAS[extra])):
        return Finding("absent", subject, f"not installed. {install_hint(extra)}")
    tried = _python(f"import {', '.join(EXTRAS[extra])}")
    if tried.returncode:
        cause = tried.stderr.strip().rpartition("\n")[2].rstrip(".")
        return Finding("failed", subject, f"it cannot be imported ({cause}). {install_hint(extra)} --force-reinstall")
    return Finding("ok", subject, "installed")


def _gpu() -> Finding:
    if not (gpus := nvidia_gpus()):
        fix = "If there is one, check nvidia-smi and CUDA_VISIBLE_DEVICES."
        return Finding("absent", "NVIDIA GPU", f"none is visible, so local models use the CPU, or MPS on a Mac. {fix}")
    if importlib.util.find_spec("torch") and _python("import torch; torch.ones(1, device='cuda') + 1").returncode:
        fix = "Install the build of torch for your driver's CUDA version, from https://pytorch.org/get-started."
        return Finding("failed", "NVIDIA GPU", f"torch cannot use {gpus[0]}. {fix}")
    return Finding("ok", "NVIDIA GPU", "; ".join(gpus))


def _python(code: str) -> subprocess.CompletedProcess[str]:
    """A broken native library can take its process down."""
    return subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=False)
