"""Rollouts for code outside the harness, such as a trainer or a tree search."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from anyio.from_thread import BlockingPortal, start_blocking_portal

from ...agents.agent import Decision
from ...agents.core import PlayerInfo, Reply
from ...agents.episode import Episode
from ...agents.settings import AgentSettings
from ...envs.core import Task
from ...envs.errors import InputError
from ...envs.metrics import known_metric
from ..analysis.runs import Run
from ..config import RunConfig
from ..record.journal import Unfinished
from ..record.manifest import FROM_OUTSIDE
from .describing import describe_run
from .games import Games, setup_of
from .plan import Plan, Planner
from .rollout import Rollout
from .writer import RunWriter

_OPEN_ROLLOUTS, _OPEN_LIGHT_ROLLOUTS = 64, 1024


class Rollouts:
    """Makes rollouts of the `tasks` of a world, with the prompts, parser and delays that a run has."""

    def __init__(self, plan: Plan, games: Games, slots: int, reward: str = "return") -> None:
        self.tasks = plan.tasks
        self._plan, self._setup, self._games, self._slots = plan, setup_of(plan, reward=reward), games, slots
        self._open: WeakValueDictionary[int, Rollout] = WeakValueDictionary()

    def new(self, task: Task, repeat: int = 0) -> Rollout:
        """It has a game to itself until it has ended, is closed, or is no longer referred to."""
        slot = next(slot for slot in count() if slot not in self._open or self._open[slot].ended)
        if slot >= self._slots:
            raise InputError(f"{self._slots} rollouts are open. End some, or pass a higher concurrency.")
        rollout = Rollout(self._setup(task.split), self._games[slot], task, Unfinished(task=task.id, repeat=repeat))
        self._open[slot] = rollout
        return rollout

    async def copy(self, rollout: Rollout) -> Rollout:
        """Another rollout at the same turn, with a game of its own, in which the steps so far are played again."""
        if rollout.turn is None:
            raise InputError("Only a rollout with an open turn can be copied. Copy it before its last step.")
        twin = self.new(rollout.task, rollout.turn.repeat)
        await twin._follow(rollout)
        return twin

    def save(self, episodes: Iterable[Episode], out: str | os.PathLike[str], model: str = "rollouts") -> Run:
        """Write a run folder, without frames. The episodes of a task become its repeats, in the order given."""
        episodes, plays = list(episodes), Counter[str]()
        planned, repeats = {task.id: task for task in self.tasks}, Counter(episode.task for episode in episodes)
        if not repeats or not repeats.keys() <= planned.keys():
            raise InputError("save takes one episode or more, and all must be of these rollouts' tasks.")
        as_played = {"model": model, "repeats": max(repeats.values()), "frames": False, "out": Path(out)}
        config, tasks = self._plan.config.changed(as_played), [planned[task] for task in repeats]
        plan = replace(self._plan, config=config, tasks=tasks)
        with RunWriter(Path(out), describe_run(plan, PlayerInfo(id=model, backend=FROM_OUTSIDE), None)) as writer:
            for episode in episodes:
                writer.append(episode.model_copy(update={"repeat": plays[episode.task]}))
                plays[episode.task] += 1
        return writer.result()


@asynccontextmanager
async def open_rollouts(env: str = "", *, reward: str = "return", **settings: Any) -> AsyncIterator[Rollouts]:
    """Episodes for your own code to play. `settings` are those of `RunConfig` for the world, the prompt and the parser.

    With a `protocol`, `env` may be left out. `reward` is "return", "success" or a metric, such as "progress".
    `concurrency` rollouts may be open at once: by default 1,024 where text games share a process, and otherwise 64.
    """
    if of_a_player := next((name for name in settings if name in AgentSettings.model_fields.keys() - {"parser"}), None):
        raise InputError(f"A rollout has no player, so {of_a_player} has no meaning. Leave it out.")
    plan = await Planner().plan_rollouts(RunConfig(model="random", env=env, **settings))
    world = plan.world
    reward = known_metric(reward, world.metric_names)
    light = world.shares_process and not world.has_frames
    slots = plan.config.concurrency or (_OPEN_LIGHT_ROLLOUTS if light else _OPEN_ROLLOUTS)
    async with aclosing(Games(plan, slots, frames=plan.config.observation != "text")) as games:
        yield Rollouts(plan, games, slots, reward)


class SyncRollouts:
    """`Rollouts` for code without `await`. The rollouts of a batch are played at the same time."""

    def __init__(self, rollouts: Rollouts, portal: BlockingPortal) -> None:
        self.tasks = rollouts.tasks
        self._rollouts, self._portal = rollouts, portal
        self._begun = Counter[str]()

    def reset(self, tasks: Iterable[Task]) -> list[Rollout]:
        """A new rollout of each, at its first turn. Each time that a task is begun counts as another repeat."""
        batch = []
        for task in tasks:
            batch.append(self._rollouts.new(task, self._begun[task.id]))
            self._begun[task.id] += 1
        self._portal.call(_all, (rollout.reset() for rollout in batch))
        return batch

    def step(self, rollouts: Sequence[Rollout], answers: Sequence[Decision | Reply | str]) -> list[float]:
        """Play an answer in each, and return their rewards."""
        if isinstance(answers, str) or len(answers) != len(rollouts):
            raise InputError(f"step takes a list with an answer for each of the {len(rollouts)} rollouts.")
        if len({rollout for rollout in rollouts if rollout.turn}) < len(rollouts):
            raise InputError("A rollout has ended, or is given twice. Give each that still has a turn, once.")
        self._portal.call(_all, map(Rollout.step, rollouts, answers))
        return [rollout.reward for rollout in rollouts]

    def copy(self, rollout: Rollout) -> Rollout:
        """As `Rollouts.copy`."""
        return self._portal.call(self._rollouts.copy, rollout)

    def save(self, episodes: Iterable[Episode], out: str | os.PathLike[str], model: str = "rollouts") -> Run:
        """As `Rollouts.save`."""
        return self._rollouts.save(episodes, out, model)


async def _all(calls: Iterable[Awaitable[object]]) -> None:
    """None is left half done when another fails."""
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


@contextmanager
def open_sync_rollouts(env: str = "", *, reward: str = "return", **settings: Any) -> Iterator[SyncRollouts]:
    """As `open_rollouts`. The games are served by a thread, so this also works in a notebook."""
    opening = open_rollouts(env, reward=reward, **settings)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as rollouts:
        yield SyncRollouts(rollouts, portal)
