"""Playing in this process."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ....agents.agent import Player
from ....agents.backends.choice import model_key, open_backend
from ....agents.baselines import Baseline, Scripted
from ....agents.core import Backend
from ....agents.episode import Episode
from ....agents.model import Model, ModelSource, start_agent
from ....agents.reply_cache import ReplyCache
from ....agents.settings import AgentSettings
from ....envs.user_code import hashes, is_ours
from ..describing import describe_run
from ..episode import ContinuingAgent, play_episode
from ..games import Games, rules_of
from ..plan import Plan, Sample
from ..realtime import RealtimeRollout
from ..rollout import Rollout
from ..traffic import Traffic
from .core import EpisodeLog, Job


class LocalExecutor:
    def __init__(self, plan: Plan, player: Player | Scripted | ModelSource) -> None:
        config, opened = plan.config, player.backend if isinstance(player, ModelSource) else player
        concurrency = config.concurrency or (1 if config.watch or plan.latency.timed else opened.concurrency)
        self.manifest = describe_run(plan, opened.info, concurrency)
        sees_frames = opened.info.backend != "baseline" and config.observation != "text"
        self.games = Games(plan, concurrency, frames=config.frames or sees_frames)
        self._plan, self._player = plan, player
        self._rules = rules_of(plan, opened.info.privileged)
        self._traffic = Traffic() if plan.latency.timed else None
        self._hashed: set[str] = set()

    async def play(self, job: Job, log: EpisodeLog) -> Episode:
        if isinstance(self._player, ModelSource):
            model, kind = Model(self._player, job.checks, log, job.slot), self._plan.agent.kind
            agent, stateless = start_agent(kind.make, model, job.task, job.earlier), kind.stateless
        elif isinstance(self._player, Scripted):
            agent, stateless = self._player.new_agent(), False
        else:
            agent, stateless = self._player, isinstance(self._player, Baseline)
        agent = ContinuingAgent(agent, job.so_far, log, self._traffic, stateless=stateless)
        game = self.games[job.slot]
        parts = (self._rules(job.task.split), game, job.task, job.so_far, log.add_step)
        if self._plan.latency.mode == "realtime":
            episode = await RealtimeRollout(*parts).play(agent)
        else:
            episode = await play_episode(Rollout(*parts), agent)
        files = self._plan.files() | (set() if is_ours(type(self._plan.world)) else await game.files_read())
        episode.files = hashes(files - self._hashed) if files else {}
        self._hashed |= files
        return episode


class LocalHost:
    def __init__(self) -> None:
        self._loaded: dict[str, Backend] = {}
        """One model at most."""
        self._unload = AsyncExitStack()
        self._idle_games: Games | None = None
        """Those of the last run. Starting them takes longer than a short run does."""

    @asynccontextmanager
    async def open(self, plan: Plan) -> AsyncIterator[LocalExecutor]:
        player = plan.player
        executor = LocalExecutor(plan, await self._model(plan, player) if isinstance(player, Sample) else player)
        if self._idle_games and self._idle_games.kind == executor.games.kind:
            executor.games, self._idle_games = self._idle_games, None
        await self._close_games()
        try:
            yield executor
        except BaseException:
            await executor.games.aclose()
            raise
        self._idle_games = executor.games

    async def _close_games(self) -> None:
        if games := self._idle_games:
            self._idle_games = None
            await games.aclose()

    async def aclose(self) -> None:
        await self._close_games()
        self._loaded.clear()
        await self._unload.aclose()

    async def backend(self, settings: AgentSettings) -> Backend:
        if (key := model_key(settings)) not in self._loaded:
            await self.aclose()
            self._loaded[key] = await self._unload.enter_async_context(open_backend(settings))
        return self._loaded[key]

    async def _model(self, plan: Plan, sample: Sample) -> ModelSource:
        config, backend = plan.config, await self.backend(plan.config)
        cache = ReplyCache(config, backend.info, plan.fingerprint) if config.cache else None
        history = None if config.keep_chat else config.history or 0
        return ModelSource(backend, config, cache, sample.mentions("<action>"), history, config.verbatim)
