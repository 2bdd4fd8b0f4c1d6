"""Continuous batching: one thread steps all requests together, and each joins and leaves between two passes."""

import contextlib
import logging
import time
from collections import deque
from concurrent.futures import Future, InvalidStateError
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import torch
from torch.nn.attention import sdpa_kernel

from ....envs.errors import AgentEvalError, FatalModelError, ModelError
from ...core import Reply, Request
from ..endings import shortening
from .chat import Chat
from .decoding import Decoder
from .device import ATTENTION_KERNELS, out_of_memory
from .runner import Ask, Runner

logger = logging.getLogger(__name__)

_MAX_REQUESTS = 128


class _Job:
    """A request on its way to a reply."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.future: Future[Reply] = Future()
        self.context: Any = None
        self.model_s = 0.0

    def start(self, chat: Chat, runner: Runner[Any]) -> None:
        started = time.perf_counter()
        try:
            messages, sampling = self.request.messages, self.request.sampling
            if sampling.completions:
                self.prompt = chat.encode_text(messages[0].text)
            else:
                answer_next = sampling.decode != "free" and not sampling.reasoning
                self.prompt = chat.encode(messages, sampling.thinking, self.request.tools, answer_next)
            self.context = runner.open(self.prompt, self.request)
            self._decoding = Decoder(self.request, self.prompt, chat).reply()
        except Exception as error:
            self.fail(error)
        else:
            self.resume(None, started)

    def resume(self, answer: Any, since: float) -> None:
        """Hand the runner's answer to the decoder, which has been waiting for the model `since`."""
        try:
            self.ask: Ask = self._decoding.send(answer)
            self.model_s += time.perf_counter() - since
        except StopIteration as done:
            model_s = self.model_s + time.perf_counter() - since
            with contextlib.suppress(InvalidStateError):  # It has just been cancelled.
                self.future.set_result(replace(done.value, model_s=model_s, cached_tokens=self.context.cached_tokens))
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        if out_of_memory(error):
            error = FatalModelError(
                f"The device is out of memory. {shortening(self.request.history)}, or use a smaller model."
            )
        elif not isinstance(
            error, AgentEvalError
        ):  # Chat templates, processors and kernels each raise their own kinds.
            cause, error = error, ModelError(f"transformers failed with {type(error).__name__}: {error}")
            error.__cause__ = cause
        with contextlib.suppress(InvalidStateError):
            self.future.set_exception(error)


class Batch:
    def __init__(self, chat: Chat, runner: Runner[Any]) -> None:
        self._chat = chat
        self._runner = runner
        self._arrivals: SimpleQueue[_Job | None] = SimpleQueue()
        self._waiting: deque[_Job] = deque()
        self._running: list[_Job] = []
        self._max_requests = _MAX_REQUESTS

    def submit(self, request: Request) -> Future[Reply]:
        """From any thread. Cancelling the future takes the request out of the batch."""
        job = _Job(request)
        self._arrivals.put(job)
        return job.future

    def close(self) -> None:
        """From any thread. `serve` returns after the pass that it is in."""
        self._arrivals.put(None)

    @torch.inference_mode()
    @sdpa_kernel(ATTENTION_KERNELS)
    def serve(self) -> None:
        while self._receive():
            self._admit()
            if self._running:
                self._step(self._running)
            self._running = [job for job in self._running if not job.future.done()]
        for job in (*self._running, *self._waiting):
            job.future.cancel()

    def _receive(self) -> bool:
        """Takes what has arrived, and waits only when there is nothing to do. Returns whether to go on."""
        while not (self._arrivals.empty() and (self._running or self._waiting)):
            if (job := self._arrivals.get()) is None:
                return False
            self._waiting.append(job)
        return True

    def _admit(self) -> None:
        while self._waiting and len(self._running) < self._max_requests:
            job = self._waiting[0]
            if job.context is None and not job.future.done():
                job.start(self._chat, self._runner)
            if not job.future.done():
                if self._running and not self._runner.fits([each.context for each in (*self._running, job)]):
                    return
                self._running.append(job)
            self._waiting.popleft()

    def _step(self, jobs: list[_Job]) -> None:
        started = time.perf_counter()
        try:
            answers = self._runner.advance({job.context: job.ask for job in jobs})
        except Exception as error:
            # The traceback holds the tensors of the failed pass.
            self._recover(jobs, error.with_traceback(None) if out_of_memory(error) else error)
            return
        for job in jobs:
            if (answer := answers.get(job.context)) is not None:
                job.resume(answer, started)
            elif job.context in answers:
                job.model_s += time.perf_counter() - started

    def _recover(self, jobs: list[_Job], error: Exception) -> None:
        if out_of_memory(error) and self._make_room():
            return
        if len(jobs) == 1:
            jobs[0].fail(error)
            return
        for job in jobs:  # A pass for each shows whose fault it was.
            if job in self._running:
                self._step([job])

    def _make_room(self) -> bool:
        """Halves the batch for good. The newer half lose their keys and values, and read their tokens again later."""
        shrunk = self._runner.shrink()
        if len(self._running) == 1:
            return shrunk
        self._max_requests = kept = len(self._running) // 2
        logger.warning("The device ran out of memory, so a batch now holds at most %d.", kept)
        for job in reversed(self._running[kept:]):
            job.context = self._runner.open(job.prompt, job.request)
            self._waiting.appendleft(job)
        self._running = self._running[:kept]
        return True
