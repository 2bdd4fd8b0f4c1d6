"""The games on which a plan's rollouts are played, and their setup."""

from collections.abc import Callable
from functools import cache

from ...agents.agent import TextFormat
from ...envs.latency.delays import Delays
from ...envs.process import RemoteGame, Workers, cores
from .plan import Plan
from .rollout import RolloutSetup

_MOST_SHARED_WORKERS = 16


def setup_of(plan: Plan, privileged: bool = False, reward: str = "return") -> Callable[[str], RolloutSetup]:
    """For the name of a split."""
    config, delays = plan.config, Delays(plan.latency, plan.world.told_tics)

    @cache
    def setup(split: str) -> RolloutSetup:
        world = plan.world.of_split(split)
        text_format = TextFormat(plan.prompt, world.actions, config.parser, config.decode, plan.agent_templates)
        teacher = world.scripted_players.get(config.teacher)
        return RolloutSetup(
            config,
            text_format,
            delays,
            world.metrics,
            world.has_success,
            privileged,
            teacher,
            world.goal_prefix,
            reward,
        )

    return setup


class Games:
    """One game for each slot. It starts when it is first used, and is kept from one episode to the next."""

    def __init__(self, plan: Plan, slots: int, *, frames: bool) -> None:
        config = plan.config
        # A game that keeps to the wall clock must not wait for another.
        shared = plan.world.shares_process and not (config.watch or plan.latency.mode == "realtime")
        # Drawing is most of the work in a game with pictures, and its worker often waits for the engine's process.
        # In a text game with a model, this process has more to do than the games, and needs a core to itself.
        useful = 2 * cores() if plan.world.has_frames else max(cores() - bool(plan.preview), 1)
        workers = min(useful, _MOST_SHARED_WORKERS) if shared else slots
        self._workers = Workers(plan.world, workers, watch=config.watch, frames=frames, timeout_s=config.game_timeout_s)
        self._games: dict[int, RemoteGame] = {}
        self.kind = (type(plan.world), plan.world.settings, workers, frames, config.watch, config.game_timeout_s)
        """Games of one kind can stand in for each other."""

    def __getitem__(self, slot: int) -> RemoteGame:
        return self._games.setdefault(slot, RemoteGame(self._workers, len(self._games)))

    async def aclose(self) -> None:
        await self._workers.stop()
