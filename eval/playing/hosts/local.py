"""Playing in this process."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ....agents.backends.choice import model_key, open_backend
from ....agents.backends.reply_cache import CachedBackend
from ....agents.core import Agent, Backend
from ....agents.model_agent import ModelAgent
from ....envs.errors import AgentEvalError, CrashError, FatalModelError, InputError
from ....envs.latency.delays import Delays
from ....envs.process import RemoteGame, Workers, cores
from ...record.manifest import describe_run
from ..episode import play_episode
from ..plan import Plan, Sample
from ..play import Play, Table
from ..realtime import RealtimeEpisode
from ..traffic import Traffic
from .core import REPLAYS, OnStep, Played

logger = logging.getLogger(__name__)

_MOST_SHARED_WORKERS = 16


class LocalExecutor:
    def __init__(self, plan: Plan, agent: Agent) -> None:
        config = plan.config
        concurrency = config.concurrency or (1 if config.watch or plan.latency.timed else agent.concurrency)
        self.manifest = describe_run(plan, agent.info, concurrency)
        self._plan = plan
        served_model = plan.begun.served_model if plan.begun else None
        self._table = Table(config, agent, Delays(plan.latency, config.told_tics), Traffic(), served_model)
        # A game that keeps to the wall clock must not wait for another.
        shared = plan.world.shares_process and not (config.watch or plan.latency.mode == "realtime")
        count = min(cores(), _MOST_SHARED_WORKERS) if shared else concurrency
        frames = config.frames or agent.info.backend != "baseline"
        self.workers = Workers(plan.world, count, watch=config.watch, frames=frames, timeout_s=config.game_timeout_s)
        self._games: dict[int, RemoteGame] = {}

    async def play(self, slot: int, task: int, repeat: int, on_step: OnStep) -> Played:
        game = self._games.setdefault(slot, RemoteGame(self.workers, len(self._games)))
        realtime, replays = self._plan.latency.mode == "realtime", 0
        while True:
            play = Play(self._table, slot, self._plan.tasks[task], repeat, on_step)
            try:
                outcome = await (RealtimeEpisode(play, game).play() if realtime else play_episode(play, game))
            except AgentEvalError as error:
                outcome = error
            if not isinstance(outcome, CrashError) or replays == REPLAYS:
                return Played(play.episode(outcome), isinstance(outcome, FatalModelError | InputError))
            logger.warning("%s Its episodes are begun again.", f"{str(outcome).rstrip('.')}.")
            replays += 1


class LocalHost:
    def __init__(self) -> None:
        self._loaded: dict[str, Backend] = {}
        """One model at most."""
        self._unload = AsyncExitStack()

    @asynccontextmanager
    async def open(self, plan: Plan) -> AsyncIterator[LocalExecutor]:
        player = plan.player
        executor = LocalExecutor(plan, await self._model_agent(plan, player) if isinstance(player, Sample) else player)
        try:
            yield executor
        finally:
            await executor.workers.stop()

    async def aclose(self) -> None:
        self._loaded.clear()
        await self._unload.aclose()

    async def _model_agent(self, plan: Plan, sample: Sample) -> Agent:
        config, key = plan.config, model_key(plan.config)
        if key not in self._loaded:
            await self.aclose()
            self._loaded[key] = await self._unload.enter_async_context(open_backend(config))
        backend = self._loaded[key]
        if config.cache:
            backend = CachedBackend(backend, config, plan.fingerprint)
        tagged = sample.mentions("<action>")
        return ModelAgent(plan.prompt, backend, plan.world.action_kind, config, config.history or 0, tagged)
