"""Where episodes are played: the interface that the scheduler drives, and its form in this process."""

import asyncio
from contextlib import AsyncExitStack
from typing import Protocol

from ...agents.backends.choice import model_key, open_backend
from ...agents.core import Backend
from ...agents.episode import Episode
from ...agents.model import ModelSetup
from ...agents.player import Player, Seat
from ...agents.reply_cache import ReplyCache
from ...agents.settings import AgentSettings
from ...envs.user_code import hashes, is_ours
from ..record.journal import Unfinished
from ..record.manifest import Manifest
from .describing import describe_run
from .episode import EpisodeLog, ResumingAgent, Traffic, play_episode
from .games import Games, setup_of
from .plan import Plan
from .realtime import RealtimeRollout
from .rollout import Rollout


class Executor(Protocol):
    """Plays one run after another, and keeps the last model and games for the next."""

    async def prepare(self, plan: Plan) -> Manifest:
        """Gets the plan's player ready. It is the one that plays from now on."""
        ...

    async def play(self, seat: Seat, so_far: Unfinished, log: EpisodeLog) -> Episode:
        """Returns the scored episode, or raises an `AgentEvalError`."""
        ...

    async def aclose(self) -> None: ...


class Backends:
    """The opened models, each of which serves all runs that can share it."""

    def __init__(self) -> None:
        self.opened: dict[str, Backend] = {}
        self._closing, self._turn = AsyncExitStack(), asyncio.Lock()

    async def get(self, settings: AgentSettings) -> Backend:
        async with self._turn:
            if (key := model_key(settings)) not in self.opened:
                self.opened[key] = await self._closing.enter_async_context(open_backend(settings))
            return self.opened[key]

    async def aclose(self) -> None:
        self.opened.clear()
        await self._closing.aclose()


class LocalExecutor:
    def __init__(self, shared: Backends | None = None) -> None:
        """Unless it is given some that are `shared`, it holds one model at most."""
        self._shared, self._own = shared, Backends()
        self._games: Games | None = None
        """Starting them takes longer than a short run does."""

    async def prepare(self, plan: Plan) -> Manifest:
        config, player = plan.config, plan.player or await self._model_player(plan)
        concurrency = config.concurrency or (1 if config.watch or plan.latency.timed else player.concurrency)
        sees_frames = player.info.backend != "baseline" and config.observation != "text"
        games = Games(plan, concurrency, frames=config.frames or sees_frames)
        if not (self._games and self._games.kind == games.kind):
            await self._close_games()
            self._games = games
        self._plan, self._player, self._setup = plan, player, setup_of(plan, player.info.privileged)
        self._traffic = Traffic() if plan.latency.timed else None
        self._hashed: set[str] = set()
        return describe_run(plan, player.info, concurrency)

    async def play(self, seat: Seat, so_far: Unfinished, log: EpisodeLog) -> Episode:
        assert self._games
        plan, player, game = self._plan, self._player, self._games[seat.slot]
        agent = ResumingAgent(player.agent(seat, log), so_far, log, self._traffic, stateless=player.stateless)
        parts = (self._setup(seat.task.split), game, seat.task, so_far, log.add_step, seat.memory)
        if plan.latency.mode == "realtime":
            episode = await RealtimeRollout(*parts).play(agent)
        else:
            episode = await play_episode(Rollout(*parts), agent)
        files = plan.files() | (set() if is_ours(type(plan.world)) else await game.files_read())
        episode.files = hashes(files - self._hashed) if files else {}
        self._hashed |= files
        episode.place = seat.place
        return episode

    async def aclose(self) -> None:
        await self._close_games()
        await self._own.aclose()

    async def backend(self, settings: AgentSettings) -> Backend:
        if not self._shared and model_key(settings) not in self._own.opened:
            for holder in ("_player", "model_setup"):  # Their model has to make room.
                vars(self).pop(holder, None)
            await self.aclose()
        return await (self._shared or self._own).get(settings)

    async def _close_games(self) -> None:
        if games := self._games:
            self._games = None
            await games.aclose()

    async def _model_player(self, plan: Plan) -> Player:
        assert plan.preview
        config, backend = plan.config, await self.backend(plan.config)
        cache = ReplyCache(config, backend.info, plan.fingerprint) if config.cache else None
        history, tagged = None if config.keep_chat else config.history or 0, plan.preview.mentions("<action>")
        self.model_setup = ModelSetup(backend, config, cache, tagged, history, config.verbatim)
        return Player.of_model(self.model_setup, plan.agent.kind)
