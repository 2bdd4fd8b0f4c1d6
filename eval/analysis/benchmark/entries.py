"""Turning evaluation files and run folders into trials, and deciding which tasks they count for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....envs.core import World
from ....envs.errors import InputError
from ....envs.latency.modes import parse_latency
from ....envs.registry import make_world
from ....envs.settings import WorldSettings, flag
from ..results import SplitResults
from ..runs import Run
from .definitions import BenchmarkTask, Evaluation
from .scorers import Played, Trial

_RULES_OF_PLAY = ("latency", "capacity", "sticky", "skill", "frame_skip", "max_steps", "blind")
"""They make another game of it. The view, the prompt and the sampling are the player's to choose."""


class Refusal(NamedTuple):
    """Why an entry does not count for a task."""

    reasons: list[str]
    incomplete: bool = False
    """Whether it would count if all its episodes had a score."""


class Requirements:
    """What a task with `settings` asks of a run: those settings, and the default for every other rule of play."""

    def __init__(self, task: BenchmarkTask) -> None:
        assert task.settings is not None
        self.named = task.settings.named
        try:
            self.world: World = make_world(WorldSettings(env=task.env_id, **self.named))
        except InputError as error:
            raise InputError(f"The settings of the benchmark's task {task.name} cannot be met. {error}") from None
        self.task_ids = [] if self.world.published_size else [task.id for task in self.world.tasks()]
        self.split_size = self.world.published_size or len(self.task_ids)
        self.games = min(self.world.settings.episodes or self.split_size, self.split_size)

    def unmet(self, settings: Mapping[str, Any]) -> list[str]:
        """A setting that is not given is taken to have its default, unless the task names it."""
        checked = dict.fromkeys([*_RULES_OF_PLAY, *(name for name in self.named if name not in ("seed", "episodes"))])
        wanted = {name: getattr(self.world.settings, name) for name in checked}
        return [
            f"{flag(name)} is {'not stated' if settings.get(name) is None else settings[name]}, where it needs {value}"
            for name, value in wanted.items()
            if (name in settings or name in self.named)
            and self._meaning(name, settings.get(name)) != self._meaning(name, value)
        ]

    def other_games(self, run: Run, planned: list[str]) -> list[str]:
        """Why the task's games are not all among those that the run planned, if they are not."""
        config = run.manifest.config
        departures = {
            "a --games list": config.games,
            "a --sample": config.sample,
            "only some --task-type": config.task_type,
            "--goals human": config.goals == "human",
            f"a variant ({run.summary.variant})": run.summary.variant,
        }
        if any(departures.values()):
            return [f"it played {what}, where it needs the split" for what, found in departures.items() if found]
        if not set(self.task_ids) <= set(planned) and "episodes" in self.world.defaults:
            needed = f"--seed {self.world.settings.seed} --episodes {self.games}"
            return [f"it has tasks {planned[0]} to {planned[-1]}, where it needs {needed}"]
        has_all = set(self.task_ids) <= set(planned) if self.task_ids else self.games <= len(planned) <= self.split_size
        return [] if has_all else [f"it has {len(planned)} games, where it needs {self.games}"]

    def _meaning(self, setting: str, value: Any) -> Any:
        """One delay has several spellings, in tics and in milliseconds."""
        if value is None or not setting.endswith("latency"):
            return value
        latency = parse_latency(value, self.world.tics_per_s)
        return latency.fixed_tics if latency.mode == "fixed" else latency


@dataclass(frozen=True)
class FileEntry:
    name: str
    env_id: str
    evaluation: Evaluation

    def trial(self, needs: Requirements | None) -> Trial | Refusal:
        given = self.evaluation
        if needs:
            reasons = needs.unmet(given.settings.named if given.settings else {})
            if len(given.timestamps) < needs.games:
                reasons.append(f"it has {len(given.timestamps)} episodes, where it needs {needs.games}")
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
    results: SplitResults

    def trial(self, needs: Requirements | None) -> Trial | Refusal:
        """The episodes go in their planned order, so that no budget or window depends on which of them ended first."""
        config, tasks = self.run.manifest.config, list(self.results.games)
        if needs:
            if reasons := needs.unmet(dict(config)) + needs.other_games(self.run, tasks):
                return Refusal(reasons)
            tasks = needs.task_ids or tasks[: needs.games]
        wanted = [(task, repeat) for repeat in range(config.repeats) for task in tasks]
        scored, planned = {(result.task, result.repeat): result for result in self.results.scored}, len(wanted)
        if unscored := len({*wanted} - scored.keys()):
            failed = len(self.results.failed.intersection(wanted))
            reason = f"it is incomplete: of {planned} episodes, {failed} failed and {unscored - failed} were not played"
            return Refusal([reason], incomplete=True)
        plays = [scored[play] for play in wanted]
        start = end = min(play.started_at for play in plays)
        episodes = []
        for play in plays:
            end, seconds = max(end, play.ended_at), play.ended_at - play.started_at
            episodes.append(Played(int(play.values["rounds"]), play.values["return"], True, seconds, end))
        return Trial(start, episodes)
