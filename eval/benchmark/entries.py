"""Turning evaluation files and run folders into trials, and deciding which tasks they count for."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...envs.alfworld.games import demo_tasks
from ...envs.alfworld.splits import SPLITS
from ...envs.core import World
from ...envs.errors import InputError
from ...envs.latency.modes import parse_latency
from ...envs.registry import make_world
from ...envs.settings import WorldSettings, flag
from ..record.folder import Run
from ..record.outcomes import SplitOutcomes
from .definitions import BenchmarkTask, Evaluation
from .scorers import Played, Trial

_RULES_OF_PLAY = ("latency", "capacity", "sticky", "skill", "frame_skip", "max_steps", "blind")
"""They make another game of it. The view, the prompt and the sampling are the player's to choose."""


class Refusal(NamedTuple):
    """Why an entry does not count for a task."""

    reasons: list[str]
    incomplete: bool = False
    """Whether it would count if all its episodes had a score."""


class Demands:
    """What a task with `settings` asks of a run: those settings, and the default for every other rule of play."""

    def __init__(self, task: BenchmarkTask) -> None:
        assert task.settings is not None
        self.named = task.settings.named
        try:
            self.world: World = make_world(WorldSettings(env=task.env_id, **self.named))
        except InputError as error:
            raise InputError(f"The settings of the benchmark's task {task.name} cannot be met. {error}") from None
        self.seeds = [task.id for task in self.world.tasks()] if self.world.family == "doom" else []
        self.split_size = len(self.seeds) or (SPLITS[task.env_id].size if task.env_id in SPLITS else len(demo_tasks()))
        self.games = min(self.world.settings.episodes or self.split_size, self.split_size)

    def unmet(self, settings: Mapping[str, Any]) -> list[str]:
        """A setting that is not given is taken to have its default, unless the task names it."""
        checked = dict.fromkeys([*_RULES_OF_PLAY, *(name for name in self.named if name not in ("seed", "episodes"))])
        wanted = {name: getattr(self.world.settings, name) for name in checked}
        return [
            f"{flag(name)} is {'not stated' if settings.get(name) is None else settings[name]}, where it needs {value}"
            for name, value in wanted.items()
            if (name in settings or name in self.named) and _meaning(name, settings.get(name)) != _meaning(name, value)
        ]

    def other_games(self, run: Run, planned: list[str]) -> list[str]:
        """Why the task's games are not all among those that the run planned, if they are not."""
        if self.seeds:
            needed = f"--seed {self.seeds[0]} --episodes {self.games}"
            has_all = set(self.seeds) <= set(planned)
            return [] if has_all else [f"it has seeds {planned[0]} to {planned[-1]}, where it needs {needed}"]
        config = run.manifest.config
        departures = {
            "a --games list": config.games,
            "a --sample": config.sample,
            "only some --task-type": config.task_type,
            "--goals human": config.goals == "human",
        }
        if any(departures.values()):
            return [f"it played {what}, where it needs the split" for what, found in departures.items() if found]
        has_all = self.games <= len(planned) <= self.split_size
        return [] if has_all else [f"it has {len(planned)} games, where it needs {self.games}"]


def _meaning(setting: str, value: Any) -> Any:
    """One delay has several spellings: 57ms is 2 tics."""
    if value is None or not setting.endswith("latency"):
        return value
    latency = parse_latency(value)
    return latency.draw(random.Random(0)) if latency.mode == "fixed" else latency


@dataclass(frozen=True)
class FileEntry:
    name: str
    env_id: str
    evaluation: Evaluation

    def trial(self, demands: Demands | None) -> Trial | Refusal:
        given = self.evaluation
        if demands:
            reasons = demands.unmet(given.settings.named if given.settings else {})
            if len(given.timestamps) < demands.games:
                reasons.append(f"it has {len(given.timestamps)} episodes, where it needs {demands.games}")
            if reasons:
                return Refusal(reasons)
        clocks = list(given.initial_reset_timestamps)
        episodes = []
        columns = (
            given.data_sources,
            given.episode_lengths,
            given.episode_rewards,
            given.episode_types,
            given.timestamps,
        )
        for worker, length, reward, kind, end in zip(*columns, strict=True):
            episodes.append(Played(length, reward, kind == "t", end - clocks[worker], end))
            clocks[worker] = end
        return Trial(min(given.initial_reset_timestamps), episodes)


@dataclass(frozen=True)
class RunEntry:
    """One split of a run."""

    name: str
    env_id: str
    run: Run
    outcomes: SplitOutcomes

    def trial(self, demands: Demands | None) -> Trial | Refusal:
        """The episodes go in their planned order, so that no budget or window depends on which of them ended first."""
        config, tasks = self.run.manifest.config, list(self.outcomes)
        if demands:
            if reasons := demands.unmet(dict(config)) + demands.other_games(self.run, tasks):
                return Refusal(reasons)
            tasks = demands.seeds or tasks[: demands.games]
        games = [self.outcomes[task] for task in tasks]
        planned = len(games) * config.repeats
        if unscored := planned - sum(len(game.scored) for game in games):
            failed = sum(len(game.failed) for game in games)
            reason = f"it is incomplete: of {planned} episodes, {failed} failed and {unscored - failed} were not played"
            return Refusal([reason], incomplete=True)
        plays = [game.scored[repeat] for repeat in range(config.repeats) for game in games]
        start = end = min(play.started_at for play in plays)
        episodes = []
        for play in plays:
            end = max(end, play.ended_at)
            episodes.append(Played(play.rounds, play.return_, True, play.ended_at - play.started_at, end))
        return Trial(start, episodes)
