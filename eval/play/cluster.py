"""Playing on a Ray cluster. Each worker is a `LocalExecutor` with its own player and games; only the driver writes."""

import asyncio
import logging
import math
import os
import re
from collections.abc import AsyncIterator, Awaitable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from ...agents.episode import Call, Episode, Step
from ...agents.player import Seat
from ...envs.core import Frame
from ...envs.errors import AgentEvalError, CrashError, InputError, ModelError
from ..record.fingerprint import differences, digest
from ..record.journal import Unfinished
from ..record.manifest import Manifest, other_versions
from .describing import describe_run
from .episode import EpisodeLog
from .executor import LocalExecutor
from .plan import Plan, Planner

logger = logging.getLogger(__name__)


class Order(NamedTuple):
    """A run for the workers. It is fetched from Ray's store only when it is new to one."""

    plan_from: Any
    """A reference to the configuration and to what the run was begun with."""


Entry = Call | tuple[Step, Frame | None] | int | Episode | Exception
"""What a worker reports of an episode. A number is discarded tokens, and the last entry is the outcome."""


class _Outbox(asyncio.Queue[Entry]):
    """The `EpisodeLog` on a worker."""

    why_stop = None

    def add_call(self, call: Call) -> None:
        self.put_nowait(call)

    def add_step(self, step: Step, frame: Frame | None) -> None:
        self.put_nowait((step, frame))

    def discard_tokens(self, tokens: int) -> None:
        self.put_nowait(tokens)


class EpisodeWorker:
    """The Ray actor. Every call names its run, because a restarted actor remembers nothing.

    Our own errors are returned rather than raised, since Ray would wrap them in a traceback.
    """

    def __init__(self, folder: Path) -> None:
        if folder.is_dir():  # Relative paths then mean what they mean to the driver.
            os.chdir(folder)
        self._executor, self._planner = LocalExecutor(), Planner()
        self._turn = asyncio.Lock()
        self._prepared: tuple[Order, Manifest] | None = None
        self._checked: str | None = None

    @ray.method(max_task_retries=-1)
    async def is_up(self) -> None:
        """Returns once a worker that was killed is back."""

    async def prepare(self, order: Order) -> Manifest | AgentEvalError:
        try:
            return await self._prepare(order)
        except AgentEvalError as error:
            return error

    async def play(self, order: Order, expected: str, seat: Seat, so_far: Unfinished) -> AsyncIterator[Entry]:
        outbox = _Outbox()
        playing = asyncio.create_task(self._play(order, expected, seat, so_far, outbox))
        try:
            while not isinstance(entry := await outbox.get(), Episode | Exception):
                yield entry
            yield entry
        finally:
            playing.cancel()

    async def _play(self, order: Order, expected: str, seat: Seat, so_far: Unfinished, outbox: _Outbox) -> None:
        try:
            manifest = await self._prepare(order)
            self._checked = self._checked or digest(manifest)
            if self._checked != expected:
                raise InputError("A Ray worker was restarted and found other files or packages. Restore them.")
            outbox.put_nowait(await self._executor.play(seat, so_far, outbox))
        except Exception as error:
            outbox.put_nowait(error)

    async def close(self) -> None:
        await self._executor.aclose()

    async def _prepare(self, order: Order) -> Manifest:
        async with self._turn:
            if self._prepared is None or self._prepared[0] != order:
                self._prepared = self._checked = None
                self._prepared = order, await self._executor.prepare(await self._planner.plan(*await order.plan_from))
            return self._prepared[1]


def _admit(seat: Seat, call: Call, log: EpisodeLog) -> None:
    """A worker knows only its own replies."""
    try:
        seat.checks.admit(call.as_reply(), call.purpose)
    except ModelError:
        log.discard_tokens(call.paid_tokens)
        raise
    log.add_call(call)


class RayExecutor:
    def __init__(self, address: str) -> None:
        if address.startswith("ray://"):
            raise InputError(
                "Ray Client cannot stream an episode's steps, so --ray takes no ray:// address. Run this command on a "
                "node of the cluster, or through `ray job submit`, with --ray auto."
            )
        self._address = address
        self._workers: list[Any] = []
        self._gpus = 0
        self._connected = False
        # Linux kills a local cluster when the thread that started it ends, so this one lasts until `aclose`.
        self._thread = ThreadPoolExecutor(1)

    async def prepare(self, plan: Plan) -> Manifest:
        if not ray.is_initialized():
            await asyncio.wrap_future(self._thread.submit(self._connect))
        await self._start_workers(plan)
        each = plan.config.concurrency and math.ceil(plan.config.concurrency / len(self._workers))
        rate = plan.config.requests_per_minute and plan.config.requests_per_minute / len(self._workers)
        drivers_own = dict.fromkeys(("ray", "ray_workers", "tensorboard", "wandb", "log_step"))
        theirs = {**drivers_own, "watch": False, "concurrency": each, "requests_per_minute": rate}
        self._sent = Order(ray.put((plan.config.changed(theirs), plan.recorded)))
        manifests = await asyncio.gather(*(_answer(worker.prepare.remote(self._sent)) for worker in self._workers))
        first, self._digest = manifests[0], digest(manifests[0])
        ours = describe_run(plan, first.model, plan.config.concurrency or first.config.concurrency * len(manifests))
        ours = ours.model_copy(update={"versions": first.versions, "platform": first.platform})
        for manifest in manifests:
            if unequal := [*differences(ours, manifest), *other_versions(ours, manifest)]:
                raise InputError(
                    f"The Ray workers and this machine differ in {', '.join(unequal)}. "
                    "Give every node the same packages, and the same files at the same paths."
                )
        return ours

    async def play(self, seat: Seat, so_far: Unfinished, log: EpisodeLog) -> Episode:
        worker = self._workers[seat.slot % len(self._workers)]
        await _answer(worker.is_up.remote())
        entries = worker.play.remote(self._sent, self._digest, seat, so_far)
        try:
            async for reference in entries:
                match await _answer(reference):
                    case Call() as call:
                        _admit(seat, call, log)
                    case (step, frame):
                        log.add_step(step, frame)
                    case int(tokens):
                        log.discard_tokens(tokens)
                    case episode:
                        return episode
        except BaseException:
            ray.cancel(entries)
            raise
        raise CrashError("A Ray worker ended an episode with no outcome.")

    async def aclose(self) -> None:
        await self._stop_workers()
        if self._connected:
            await asyncio.to_thread(ray.shutdown)
        self._thread.shutdown(wait=False)  # Connecting cannot be interrupted.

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
        nodes = [int(node["Resources"].get("GPU", 0)) for node in ray.nodes() if node["Alive"]]
        local_model = plan.preview and plan.config.backend != "openai"
        gpus = _gpus_of_a_worker(plan) if local_model and any(nodes) and plan.config.device != "cpu" else 0
        count = worker_count(nodes, gpus, plan.config.ray_workers)
        if (count, gpus) != (len(self._workers), self._gpus):
            await self._stop_workers()
            logger.info("Starting %d Ray workers%s.", count, f" with {gpus} GPUs each" if gpus else "")
            actor: Any = ray.remote(EpisodeWorker)
            options = {"max_restarts": -1, "max_concurrency": 2048}
            spread = actor.options(num_cpus=0, num_gpus=gpus, scheduling_strategy="SPREAD", **options)
            self._workers, self._gpus = [spread.remote(Path.cwd()) for _ in range(count)], gpus

    async def _stop_workers(self) -> None:
        with suppress(TimeoutError):  # Games and servers also end when their worker is killed.
            async with asyncio.timeout(10):
                await asyncio.gather(*(worker.close.remote() for worker in self._workers), return_exceptions=True)
        while self._workers:
            ray.kill(self._workers.pop())


def worker_count(nodes: list[int], gpus: int, wanted: int | None) -> int:
    """`nodes` are the GPUs of each node, and `gpus` those of a worker."""
    room = sum(each // gpus for each in nodes) if gpus else len(nodes)
    count = wanted or max(room, 1)
    if gpus and count > room:  # Ray would wait for them for ever.
        raise InputError(
            f"{count} workers take {gpus} GPUs each, all on one node, and the nodes have {nodes}. "
            "Lower --ray-workers, or the parallel sizes in --vllm-args."
        )
    return count


def _gpus_of_a_worker(plan: Plan) -> int:
    sizes = re.findall(
        r"(?:^|\s)(?:--(?:tensor|pipeline|data)[-_]parallel[-_]size|-[tpd]p)[=\s]+(\d+)", plan.config.vllm_args or ""
    )
    return math.prod(map(int, sizes))


async def _answer(call: Awaitable[Any]) -> Any:
    try:
        answer = await call
    except RayError as error:
        raise CrashError(f"A Ray worker failed: {' '.join(str(error).split())[-400:]}") from None
    if isinstance(answer, Exception):
        raise answer
    return answer
