"""The gepa library's part: which candidate to change next, in which block, and which changes to keep.

gepa is synchronous, so it runs in a thread and hands each question to the event loop. It catches every exception of a
proposer, overshoots its budget and keeps its state in a pickle, so errors, the budget and the record all stay on our
side. Its choices depend on its seed and on our answers alone, and a search goes on by giving it the same answers again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any, Protocol

from gepa.api import optimize as gepa_optimize
from gepa.core.adapter import EvaluationBatch

from ....envs.core import Task

Texts = dict[str, str]
Account = dict[str, Any]


class Questions(Protocol):
    async def scores(self, texts: Texts, tasks: Sequence[Task]) -> list[tuple[float, Account]]:
        """Higher is better."""
        ...

    async def rewrite(self, texts: Texts, block: str, accounts: Sequence[Mapping[str, Any]]) -> str | None: ...

    async def goes_on(self) -> bool:
        """Asked before each iteration."""
        ...


class _Abandoned(BaseException):
    """gepa does not catch it."""


class _Adapter:
    """It is also gepa's sampler of batches, its stopper and its logger."""

    def __init__(self, questions: Questions, ask: Callable[[Callable[[], Awaitable[Any]]], Any], batch: int) -> None:
        self._questions, self._ask, self._batch = questions, ask, batch

    def evaluate(self, batch: list[Task], candidate: Texts, capture_traces: bool = False) -> Any:
        scores, accounts = zip(*self._ask(lambda: self._questions.scores(candidate, batch)), strict=True)
        return EvaluationBatch(outputs=[None] * len(batch), scores=list(scores), trajectories=list(accounts))

    def make_reflective_dataset(self, candidate: Texts, eval_batch: Any, components_to_update: list[str]) -> Any:
        return dict.fromkeys(components_to_update, eval_batch.trajectories)

    def propose_new_texts(self, candidate: Texts, reflective_dataset: Any, components_to_update: list[str]) -> Texts:
        (block,) = components_to_update
        text = self._ask(lambda: self._questions.rewrite(candidate, block, reflective_dataset[block]))
        return {} if text is None else {block: text}

    def next_minibatch_ids(self, loader: Any, state: Any) -> list[int]:
        """In their order, so that a larger budget begins with the same batches."""
        return [index % len(loader) for index in range(state.i * self._batch, (state.i + 1) * self._batch)]

    def __call__(self, gepa_state: Any) -> bool:
        return not self._ask(self._questions.goes_on)

    def log(self, message: str) -> None:
        pass


async def run_gepa(
    questions: Questions,
    start: Texts,
    learning: list[Task],
    choosing: list[Task],
    *,
    batch: int,
    perfect: float | None,
    seed: int,
) -> None:
    loop, asked, closed = asyncio.get_running_loop(), asyncio.Queue[Any](), Future[None]()

    def ask(question: Callable[[], Awaitable[Any]]) -> Any:
        loop.call_soon_threadsafe(asked.put_nowait, (question, answer := Future[Any]()))
        wait([answer, closed], return_when=FIRST_COMPLETED)
        if not answer.done():
            raise _Abandoned
        return answer.result()

    def optimize() -> None:
        adapter: Any = _Adapter(questions, ask, batch)
        with suppress(_Abandoned):
            gepa_optimize(
                start,
                learning,
                choosing,
                adapter=adapter,
                batch_sampler=adapter,
                stop_callbacks=adapter,
                logger=adapter,
                skip_perfect_score=perfect is not None,
                perfect_score=perfect or 0.0,
                seed=seed,
            )

    thread = loop.run_in_executor(None, optimize)
    thread.add_done_callback(lambda _: asked.put_nowait(None))
    try:
        while pair := await asked.get():
            question, answer = pair
            answer.set_result(await question())
    finally:
        closed.set_result(None)
        await thread
