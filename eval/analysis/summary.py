"""The form of `summary.json`. `docs/reference/run-folder.md` describes each field."""

from pydantic import BaseModel, ConfigDict, Field, computed_field

from .statistics import Bounds, Estimate


class Score(BaseModel):
    """The result of some episodes. The estimates are `None` where there are none."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    scored: int
    tasks: int
    success: Estimate | None
    return_: Estimate | None = Field(validation_alias="return", serialization_alias="return")
    rounds: Estimate | None
    metrics: dict[str, Estimate] = {}
    """The world's own, each over the episodes that gave it."""
    calls: float | None = None
    """This and the tokens are means for one task and repeat, with all its trials."""
    prompt_tokens: float | None = None
    completion_tokens: float | None = None

    def estimate(self, metric: str) -> Estimate | None:
        return ({"success": self.success, "return": self.return_, "rounds": self.rounds} | self.metrics).get(metric)


class WithinTrials(BaseModel):
    """The share of plays that were won in their first `trials` trials."""

    trials: int
    success: Estimate | None
    """`None` while a scored play lacks a trial. Leaving it out would favour wins, which need no more trials."""
    bounds: Bounds | None


class BaselineScore(Score):
    privileged: bool


class LatencySummary(BaseModel):
    mean_tics: float
    decisions_by_tics: dict[str, int]
    dropped_frames: int
    most_in_flight: int | None
    late_actions: int
    max_lag_s: float | None


class SplitSummary(Score):
    """Everything but the first two counts and the bounds covers the scored episodes only, and their first trials."""

    planned: int
    failed: int
    success_bounds: Bounds | None = None
    """Over all planned episodes, where some have no score."""
    return_bounds: Bounds | None = None
    success_within: list[WithinTrials] = []
    """Empty where the agent has one trial."""
    pass_at_k: float | None
    endings: dict[str, int]
    by_task_type: dict[str, Score]
    by_latency: dict[str, Score]
    latency: LatencySummary | None
    decisions: int
    no_action_share: float | None
    not_admissible_share: float | None
    cut_off_share: float | None
    expert_agreement: float | None
    actions: dict[str, int]
    baselines: dict[str, BaselineScore]
    normalised_score: float | None
    notes: list[str]

    @computed_field
    @property
    def kills(self) -> Estimate | None:
        return self.metrics.get("kills")

    @computed_field
    @property
    def cost(self) -> Estimate | None:
        return self.metrics.get("cost")


class Tokens(BaseModel):
    """Over all episodes, the failed and unfinished ones too. `None` where no reply gave a count."""

    prompt: int | None = None
    completion: int | None = None
    cached: int | None = None
    reasoning: int | None = Field(default=None, exclude_if=lambda count: count is None)
    """The part of `completion` that the server counted as reasoning."""


class MemoryUsage(BaseModel):
    """The memory's own calls. They count in `paid_tokens`, and in no other figure."""

    calls: int
    tokens: Tokens
    token_cost: float | None


class Summary(BaseModel):
    format_version: int
    model: str
    privileged: bool
    env: str
    variant: str | None = None
    """How its games differ from those that `env` stands for."""
    repeats: int
    trials: int = 1
    complete: bool
    planned: int
    scored: int
    failed: int
    lacking_trials: int = 0
    """Scored plays that have no win yet, and a trial to come."""
    restarted: int = 0
    """Episodes that could not go on from their record, and were begun again."""
    errors: dict[str, int]
    errors_repeat: bool = False
    """Whether there are errors, and resuming the run as it is would meet each again."""
    missing_baselines: list[str]
    served_models: list[str]
    providers: list[str] = []
    calls: int = 0
    tokens: Tokens
    cache_hits: int
    """Replies that came from `--cache`. Their tokens are counted like any others."""
    paid_tokens: int
    """What `--token-limit` counts: without cache hits, and with the manifest's `discarded_tokens`."""
    token_cost: float | None
    """Of the recorded episodes without cache hits, at the run's prices."""
    memory: MemoryUsage | None = None
    splits: dict[str, SplitSummary]
    notes: list[str] = []
    metrics: dict[str, float]

    @property
    def env_title(self) -> str:
        return f"{self.env} ({self.variant})" if self.variant else self.env

    @property
    def all_notes(self) -> list[str]:
        """For wherever its scores are shown apart from it."""
        several = len(self.splits) > 1
        of_splits = (f"In {name}: " * several + note for name, split in self.splits.items() for note in split.notes)
        return [*self.notes, *of_splits]
