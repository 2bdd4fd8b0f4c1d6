"""Handing a run's episodes to guests. The run itself is an ordinary one, on a schedule that waits for them."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from itertools import count, cycle

from ...agents.agent import ABANDONED, Agent, Turn
from ...agents.core import PlayerInfo
from ...agents.episode import Episode
from ...agents.model import CallLog, Model, ModelSetup
from ...agents.player import Player, Seat
from ...envs.core import Task
from ...envs.errors import AgentEvalError, InputError, did_you_mean
from ...envs.launching import keeping_launcher
from ..analysis.runs import Run
from ..config import MAX_REPEATS, RunConfig
from ..play.episode import EpisodeLog
from ..play.executor import LocalExecutor
from ..play.plan import Plan, Planner
from ..play.running import Resources, play_run
from ..play.schedule import Budget, Play, Schedule
from ..record.folder import MANIFEST, read_manifest
from ..record.journal import Unfinished
from ..record.manifest import GUEST, Manifest
from .guest import Sitting, View

IDLE_S = 600.0
_FINISHING_S = 20
"""The last answer waits so long for the baselines and the summary, since its client may end this process next."""
_AGAIN = "give the same command again, with its folder as --out"
_TRAINING = "training: the player chose its tasks"


class Lobby(Schedule):
    run: asyncio.Task[Run]

    def __init__(self, plan: Plan, training: bool, idle_s: float) -> None:
        super().__init__(plan.tasks)
        self.plan, self.training, self.idle_s = plan, training, idle_s
        self.info = PlayerInfo(id=plan.config.model, backend=GUEST, details={"training": training})
        self.sittings: dict[tuple[str, int], Sitting] = {}
        self.is_open = asyncio.Event()
        self._asked = asyncio.Queue[Play]()
        self._in_turn = cycle(self.tasks)
        self._by_id = {task.id: task for task in self.tasks}
        self._extra = Counter[str]()

    def begin(self, lacking: Iterator[Play], concurrency: int) -> int:
        self._lacking_plays, self._spare = deque(lacking), {task.id: deque[Play]() for task in self.tasks}
        for play in self._lacking_plays:
            self._spare[play.task.id].append(play)
        self.is_open.set()
        return concurrency

    async def next(self) -> Play | None:
        return None if self.left == 0 and self._asked.empty() else await self._asked.get()

    def ended(self, play: Play, trials: Sequence[Episode], error: AgentEvalError | None) -> None:
        sitting = self.sittings.pop((play.task.id, play.repeat))
        failure = AgentEvalError(
            f"This episode has no score, and that is not your fault. {error or 'The run stopped.'}"
        )
        sitting.news.put_nowait(trials[-1] if trials else failure)

    def turn_away(self, _: object) -> None:
        for sitting in self.sittings.values():
            sitting.news.put_nowait(AgentEvalError("The run has stopped, and this episode has no score."))

    async def settle(self) -> None:
        """Waits until the episodes in play are recorded, and for the run's end if they were its last."""
        while self.sittings and not self.run.done():
            await asyncio.sleep(0.02)
        if self.left == 0:
            await asyncio.wait([self.run])

    async def stop(self) -> None:
        """Episodes in play stay unfinished."""
        self.run.cancel()
        await asyncio.wait([self.run])

    @property
    def left(self) -> int | None:
        return None if self.training else len(self._lacking_plays)

    def seat(self, task: str | None, seed: int | None) -> Sitting:
        """In evaluation the seed means nothing."""
        if task is not None and not self.training:
            raise InputError(
                "This is an evaluation, so the server chooses the tasks. To choose, serve with --training."
            )
        if self.left == 0 or self.run.done():
            raise InputError("No episode is left to play.")
        play = self._play_of(self._chosen(task, seed)) if self.training else self._lacking_plays.popleft()
        self.sittings[play.task.id, play.repeat] = sitting = Sitting(self.info, self.idle_s)
        self._asked.put_nowait(play)
        return sitting

    def _chosen(self, task: str | None, seed: int | None) -> Task:
        if task is None:
            return next(self._in_turn) if seed is None else self.tasks[seed % len(self.tasks)]
        if task not in self._by_id:
            raise InputError(f"There is no task {task!r:.200}.{did_you_mean(task[:200], self._by_id)}")
        return self._by_id[task]

    def _play_of(self, task: Task) -> Play:
        if spare := self._spare[task.id]:
            return spare.popleft()
        if (repeat := self.plan.config.repeats + self._extra[task.id]) >= MAX_REPEATS:
            raise InputError(f"A folder holds {MAX_REPEATS:,} plays of a task. Serve again with another --out.")
        self._extra[task.id] += 1
        return Play(task, repeat)


class Visit:
    """One connection, which plays one episode at a time. Each mistake of the guest's is an `InputError`."""

    def __init__(self, lobby: Lobby) -> None:
        self._lobby = lobby
        self._sitting: Sitting | None = None
        self._one_at_a_time = asyncio.Lock()

    @property
    def steps(self) -> int:
        return len(self._sitting.steps) if self._sitting else 0

    async def start(self, task: str | None = None, seed: int | None = None) -> View:
        """An episode in play is abandoned."""
        async with self._one_at_a_time:
            while True:
                before, self._sitting = self._sitting, self._lobby.seat(task, seed)
                if before:
                    before.abandon()
                if (view := await self._view(self._sitting)).turn:  # Else it had been abandoned in an earlier run.
                    return view

    async def act(self, text: str) -> View:
        async with self._one_at_a_time:
            if not (sitting := self._sitting):
                raise InputError("No episode is in play. Start one.")
            sitting.answer(text)
            return await self._view(sitting)

    def leave(self) -> None:
        if self._sitting:
            self._sitting.abandon()

    async def _view(self, sitting: Sitting) -> View:
        lobby, news = self._lobby, await sitting.news.get()
        if isinstance(news, Turn):
            return View(news, None, sitting.new_reward() if lobby.training else 0.0, lobby.left)
        self._sitting = None
        if isinstance(news, AgentEvalError):
            raise news
        if lobby.left == 0 and not lobby.sittings:
            await asyncio.wait([lobby.run], timeout=_FINISHING_S)
        return View(None, news, sitting.new_reward(), lobby.left)


class _GuestExecutor(LocalExecutor):
    def __init__(self, lobby: Lobby) -> None:
        super().__init__()
        self._lobby = lobby
        self._seated: dict[int, Sitting] = {}

    async def prepare(self, plan: Plan) -> Manifest:
        manifest = await super().prepare(replace(plan, player=Player(self._lobby.info, self._agent, 1, stateless=True)))
        if not self._lobby.training:
            return manifest
        note = "It was served for training. The player chose and repeated its tasks, so its score is no evaluation."
        world = manifest.world.model_copy(
            update={"variant": "; ".join(filter(None, (manifest.world.variant, _TRAINING)))}
        )
        return manifest.model_copy(update={"world": world, "task_notes": [*manifest.task_notes, note]})

    def _agent(self, seat: Seat, log: CallLog) -> Agent:
        sitting, config = self._seated[seat.slot], self._plan.config
        sitting.model = Model(ModelSetup(sitting, config, None, False, None, True), seat.checks, log, seat.slot)
        return sitting

    async def play(self, seat: Seat, so_far: Unfinished, log: EpisodeLog) -> Episode:
        """It takes the lowest free slot, so that one guest needs one game."""
        slot = next(slot for slot in count() if slot not in self._seated)
        self._seated[slot] = sitting = self._lobby.sittings[seat.task.id, so_far.repeat]
        sitting.steps = so_far.steps
        sitting.abandoned |= any(step.parsed_by == ABANDONED for step in so_far.steps)
        try:
            return await super().play(seat._replace(slot=slot), so_far, log)
        finally:
            del self._seated[slot]


async def _plan(planner: Planner, config: RunConfig, training: bool) -> Plan:
    if training and config.baselines:
        raise InputError("--baselines is for an evaluation. Leave it out, or --training.")
    if training and config.out and (config.out / MANIFEST).exists():
        config = config.changed({"repeats": max(config.repeats, read_manifest(config.out).config.repeats)})
    plan = await planner.plan_rollouts(config.changed({"model": "random"}), timed=True)
    if plan.latency.mode == "realtime" and plan.config.capacity != 1:
        raise InputError("A player from outside answers one frame at a time, so --latency realtime needs --capacity 1.")
    return replace(plan, config=plan.config.changed({"model": config.model}))


@asynccontextmanager
async def open_lobby(config: RunConfig, *, training: bool = False, idle_s: float = IDLE_S) -> AsyncIterator[Lobby]:
    """`config.model` is the guests' name. Episodes still in play at the end go on when the folder is served again."""
    async with keeping_launcher():
        planner = Planner()
        lobby = Lobby(await _plan(planner, config, training), training, idle_s)
        async with aclosing(_GuestExecutor(lobby)) as executor:
            resources = Resources(executor, planner, Budget(None), progress=False, again=_AGAIN)
            lobby.run = asyncio.create_task(play_run(lobby.plan, resources, resume=True, schedule=lobby))
            lobby.run.add_done_callback(lobby.turn_away)
            opening = asyncio.create_task(lobby.is_open.wait())
            try:
                await asyncio.wait([lobby.run, opening], return_when=asyncio.FIRST_COMPLETED)
                if lobby.run.done():
                    lobby.run.result()
                yield lobby
            finally:
                opening.cancel()
                await lobby.stop()
