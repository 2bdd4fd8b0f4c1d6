"""The result of scoring, which is also its JSON form. `docs/reference/benchmark-scores.md` describes each field."""

from pydantic import BaseModel

from .definitions import Scorer

SCORE_FORMAT_VERSION = 2
"""Version 1 always had a total."""


class CountedTrial(BaseModel):
    input: str
    score: float
    episodes: int
    kept: int
    """The episodes within the budget."""


class TaskResult(BaseModel):
    name: str
    score: float
    solved: bool
    trials: list[CountedTrial]
    missing_trials: int


class BenchmarkResult(BaseModel):
    format_version: int
    benchmark: str
    scorer: Scorer
    score: float | None
    """`None` where runs leave a trial missing, since that was never played and is no loss."""
    num_envs_solved: int
    summed_training_seconds: float
    summed_task_wall_time: float
    start_to_finish_seconds: float
    tasks: list[TaskResult]
    notes: list[str]
    """Each input that does not count, with the reason, and what else a reader of the score should know."""
    incomplete: list[str]
    """The runs that do not count because some of their episodes have no score."""
