"""Playing on a Ray cluster. Each worker is a `LocalHost` with its own player and games; only the driver writes."""

import asyncio
import logging
import math
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from time import time
from typing import Any, NamedTuple

import anyio.to_thread
import ray
from ray.exceptions import RayError

from ....envs.core import Frame
from ....envs.errors import AgentEvalError, InputError, WorldError
from ...record.episodes import failed_episode
from ...record.manifest import Manifest, describe_run, differences, other_versions
from ..plan import Plan, Planner, Sample
from .core import REPLAYS, Executor, OnStep, Played
from .local import LocalHost

logger = logging.getLogger(__name__)


class Order(NamedTuple):
    """A run for the workers. It is fetched from Ray's store only when it is new to one."""

    plan_from: Any
    """A reference to the configuration and to what the run was begun with."""


class EpisodeWorker:
    """The Ray actor. Every call names its run, because a restarted actor remembers nothing.

    Our own errors are returned rather than raised, since Ray would wrap them in a traceback.
    """

    def __init__(self, folder: Path) -> None:
        if folder.is_dir():  # Relative paths then mean what they mean to the driver.
            os.chdir(folder)
        self._host, self._planner = LocalHost(), Planner()
        self._turn = asyncio.Lock()
        self._run = AsyncExitStack()
        self._open: tuple[Order, Executor] | None = None
        self._checked: str | None = None

    async def prepare(self, order: Order) -> Manifest | AgentEvalError:
        try:
            return (await self._executor(order)).manifest
        except AgentEvalError as error:
            return error

    async def play(
        self, order: Order, digest: str, slot: int, task: int, repeat: int
    ) -> tuple[Played, list[Frame | None]] | AgentEvalError:
        try:
            executor = await self._executor(order)
        except AgentEvalError as error:
            return error
        self._checked = self._checked or executor.manifest.digest()
        if self._checked != digest:
            return InputError("A Ray worker was restarted and found other files or packages. Restore them.")
        frames: list[Frame | None] = []
        return await executor.play(slot, task, repeat, lambda _, __, frame: frames.append(frame)), frames

    async def close(self) -> None:
        await self._run.aclose()
        await self._host.aclose()

    async def _executor(self, order: Order) -> Executor:
        async with self._turn:
            if self._open is None or self._open[0] != order:
                self._open = self._checked = None
                await self._run.aclose()
                plan = await self._planner.plan(*await order.plan_from)
                self._open = order, await self._run.enter_async_context(self._host.open(plan))
            return self._open[1]


class RayExecutor:
    def __init__(self, plan: Plan, workers: list[Any], sent: Order, theirs: Manifest) -> None:
        concurrency = plan.config.concurrency or (theirs.config.concurrency or 1) * len(workers)
        ours = describe_run(plan, theirs.model, concurrency)
        self.manifest = ours.model_copy(update={"versions": theirs.versions, "platform": theirs.platform})
        self._plan, self._workers, self._sent, self._digest = plan, workers, sent, theirs.digest()

    async def play(self, slot: int, task: int, repeat: int, on_step: OnStep) -> Played:
        worker, started_at = self._workers[slot % len(self._workers)], time()
        try:
            played, frames = await _answer(worker.play.remote(self._sent, self._digest, slot, task, repeat))
        except AgentEvalError as error:
            privileged = self.manifest.model.privileged
            episode = failed_episode(self._plan.tasks[task], repeat, privileged, started_at, [], error)
            return Played(episode, fatal=not isinstance(error, WorldError))
        for index, (step, frame) in enumerate(zip(played.episode.steps, frames, strict=True)):
            on_step(index, step, frame)
        return played


class RayHost:
    def __init__(self, address: str) -> None:
        self._address = address
        self._workers: list[Any] = []
        self._gpus = 0
        self._connected = False

    @asynccontextmanager
    async def open(self, plan: Plan) -> AsyncIterator[RayExecutor]:
        if not ray.is_initialized():
            await anyio.to_thread.run_sync(self._connect, abandon_on_cancel=True)
        await self._start_workers(plan)
        each = plan.config.concurrency and math.ceil(plan.config.concurrency / len(self._workers))
        rate = plan.config.requests_per_minute and plan.config.requests_per_minute / len(self._workers)
        drivers_own = dict.fromkeys(("ray", "ray_workers", "tensorboard", "wandb", "log_step"))
        theirs = {**drivers_own, "watch": False, "concurrency": each, "requests_per_minute": rate}
        sent = Order(ray.put((plan.config.model_copy(update=theirs), plan.begun)))
        manifests = await asyncio.gather(*(_answer(worker.prepare.remote(sent)) for worker in self._workers))
        executor = RayExecutor(plan, self._workers, sent, manifests[0])
        for manifest in manifests:
            if unequal := [*differences(executor.manifest, manifest), *other_versions(executor.manifest, manifest)]:
                raise InputError(
                    f"The Ray workers and this machine differ in {', '.join(unequal)}. "
                    "Give every node the same packages, and the same files at the same paths."
                )
        yield executor

    async def aclose(self) -> None:
        await self._stop_workers()
        if self._connected:
            await asyncio.to_thread(ray.shutdown)

    def _connect(self) -> None:
        own = {"include_dashboard": False} if self._address == "local" else {}
        try:
            ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **own)  # pyright: ignore
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot use Ray at {self._address!r}: {' '.join(str(error).split())[:200].rstrip('.')}. "
                "Start a cluster with `ray start`, or pass --ray local."
            ) from None
        self._connected = True

    async def _start_workers(self, plan: Plan) -> None:
        available = int(ray.cluster_resources().get("GPU", 0))
        local_model = isinstance(plan.player, Sample) and plan.config.backend != "openai"
        gpus = int(local_model and available > 0 and plan.config.device != "cpu")
        count = plan.config.ray_workers or (available if gpus else sum(node["Alive"] for node in ray.nodes()))
        if gpus and count > available:  # Ray would wait for them for ever.
            raise InputError(f"The cluster has {available} GPUs, and each worker takes one. Lower --ray-workers.")
        if (count, gpus) != (len(self._workers), self._gpus):
            await self._stop_workers()
            logger.info("Starting %d Ray workers%s.", count, " with a GPU each" * gpus)
            actor: Any = ray.remote(EpisodeWorker)
            options = {"max_restarts": -1, "max_task_retries": REPLAYS, "max_concurrency": 2048}
            spread = actor.options(num_cpus=0, num_gpus=gpus, scheduling_strategy="SPREAD", **options)
            self._workers, self._gpus = [spread.remote(Path.cwd()) for _ in range(count)], gpus

    async def _stop_workers(self) -> None:
        with suppress(TimeoutError):  # Games and servers also end when their worker is killed.
            async with asyncio.timeout(10):
                await asyncio.gather(*(worker.close.remote() for worker in self._workers), return_exceptions=True)
        while self._workers:
            ray.kill(self._workers.pop())


async def _answer(call: Awaitable[Any]) -> Any:
    try:
        answer = await call
    except RayError as error:
        raise WorldError(f"A Ray worker failed: {' '.join(str(error).split())[-400:]}") from None
    if isinstance(answer, AgentEvalError):
        raise answer
    return answer
