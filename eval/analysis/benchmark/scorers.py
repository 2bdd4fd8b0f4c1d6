"""The three scorers of OpenAI Gym's benchmark suites."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .definitions import Benchmark, BenchmarkTask


class Played(NamedTuple):
    """An episode, as a scorer sees it."""

    length: int
    reward: float
    training: bool
    seconds: float
    end: float


class Trial(NamedTuple):
    start: float
    episodes: list[Played]


class TrialScore(NamedTuple):
    score: float
    solved: bool
    training_seconds: float
    kept: int
    """Episodes within the budget."""
    start: float
    end: float


def score_trial(benchmark: Benchmark, task: BenchmarkTask, trial: Trial) -> TrialScore:
    tests_apart = benchmark.scorer == "clip_average" and not all(episode.training for episode in trial.episodes)
    kept = _within_budget(task, trial.episodes, tests_apart)
    seconds = math.fsum(episode.seconds for episode in kept if episode.training or not tests_apart)
    rewards = [episode.reward for episode in kept if not (episode.training and tests_apart)]

    def scaled(value: float) -> float:
        return min(max((value - task.reward_floor) / (task.reward_ceiling - task.reward_floor), 0.0), 1.0)

    if benchmark.scorer == "clip_average":
        rewards = rewards[-benchmark.num_episodes :]
        # The padding is the floor, which scales to 0.
        score, solvable = (
            math.fsum(map(scaled, rewards)) / benchmark.num_episodes,
            len(rewards) == benchmark.num_episodes,
        )
    elif benchmark.scorer == "total_reward":
        score, solvable = scaled(math.fsum(rewards) / len(rewards)) if rewards else 0.0, bool(rewards)
    else:
        score, solvable = scaled(math.fsum(rewards) / seconds if seconds > 0 else 0.0), False
    solved = solvable and min(rewards) >= task.reward_ceiling
    return TrialScore(score, solved, seconds, len(kept), trial.start, kept[-1].end if kept else trial.start)


def _within_budget(task: BenchmarkTask, episodes: Sequence[Played], tests_are_free: bool) -> Sequence[Played]:
    max_steps, max_seconds = (
        math.inf if budget is None else budget for budget in (task.max_timesteps, task.max_seconds)
    )
    steps, seconds = 0, 0.0
    for index, episode in enumerate(episodes):
        if episode.training or not tests_are_free:
            steps, seconds = steps + episode.length, seconds + episode.seconds
            if steps > max_steps or seconds > max_seconds:
                return episodes[:index]
    return episodes
