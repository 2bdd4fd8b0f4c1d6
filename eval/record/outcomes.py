"""What comparisons and benchmarks keep of a run: each episode's result, without its steps."""

from collections import defaultdict
from typing import NamedTuple

from ...envs.errors import InputError
from .episodes import Episode
from .folder import EPISODES, Run
from .trials import Trials


class Outcome(NamedTuple):
    """The first trial of a task and repeat."""

    success: bool
    return_: float
    rounds: int
    metrics: dict[str, float]
    no_action: int
    """Decisions whose reply held no action."""
    trials: Trials
    """This one and the later ones."""
    started_at: float
    ended_at: float


class TaskOutcomes(NamedTuple):
    game_sha256: str | None
    scored: dict[int, Outcome]
    """By repeat."""
    failed: set[int]
    """The repeats that failed and have no score."""


SplitOutcomes = dict[str, TaskOutcomes]
"""By task id, in the planned order."""


def read_outcomes(run: Run) -> dict[str, SplitOutcomes]:
    """Every planned task of each split, played or not. The order of the episode lines makes no difference."""
    splits: dict[str, SplitOutcomes] = {}
    for planned in run.manifest.tasks:
        splits.setdefault(planned.split, {})[planned.id] = TaskOutcomes(planned.game_sha256, {}, set())
    plays: defaultdict[tuple[str, str, int], Trials] = defaultdict(lambda: Trials(run.manifest.trials))
    for episode in run.episodes():
        task, repeat = splits[episode.split].get(episode.task), episode.repeat
        where = f"{run.folder / EPISODES} has task {episode.task}, repeat {repeat}"
        if task is None or episode.game_sha256 != task.game_sha256 or repeat not in range(run.manifest.config.repeats):
            raise InputError(f"{where}, which is not of this run. Remove that line.")
        trials = plays[episode.split, episode.task, repeat]
        if episode.status == "ok":
            if episode.trial in trials.won:
                raise InputError(f"{where}, with two scores. Remove one of the lines.")
            trials.add(episode)
        if episode.trial:
            continue
        if episode.status == "ok":
            task.scored[repeat] = _outcome(episode, trials)
            task.failed.discard(repeat)
        elif repeat not in task.scored:
            task.failed.add(repeat)
    return splits


def _outcome(episode: Episode, trials: Trials) -> Outcome:
    return Outcome(
        success=bool(episode.success),
        return_=episode.return_ or 0.0,
        rounds=episode.rounds,
        metrics=episode.metrics,
        no_action=sum(step.action is None for step in episode.steps),
        trials=trials,
        started_at=episode.started_at,
        ended_at=episode.ended_at,
    )
