"""The result of a comparison, which is also its JSON form. `docs/comparing.md` describes each field."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from ..record.summary import Tokens
from ..statistics import Estimate

COMPARISON_FORMAT_VERSION = 1

Metric = Literal["success", "return", "rounds"]
Reason = Literal["not_in_both", "different_game", "failed", "not_played"]


class Sides(BaseModel):
    baseline: float | None
    arm: float | None


class TrialLimits(BaseModel):
    baseline: int = 1
    arm: int = 1

    @property
    def most(self) -> int:
        return max(self.baseline, self.arm)


class Difference(BaseModel):
    """One metric over the paired tasks."""

    baseline: Estimate
    arm: Estimate
    difference: Estimate
    """The arm minus the baseline. Its interval is not adjusted for the number of arms."""
    test: Literal["mcnemar", "sign_flip", "wild_bootstrap"]
    p: float
    p_adjusted: float
    significant: bool
    smallest_detectable: float | None
    """Where it is not significant, the least difference that would have been. `None` with too few tasks for any."""
    won: int
    """Tasks where the arm has more success, a higher return, or fewer rounds."""
    lost: int
    tied: int


class Flip(BaseModel):
    """A task whose success, averaged over its repeats, differs."""

    task: str
    baseline: float
    arm: float


class Contrast(BaseModel):
    """One arm against the baseline in one split. Everything but the counts covers the paired episodes only."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    arm: str
    split: str
    paired: int
    left_out: dict[Reason, int]
    """Tasks, by why they have no pair."""
    unpaired_episodes: int
    """Scored episodes of paired tasks that are not used, because the other run has no score for that repeat."""
    decided_by: Literal["success", "return"]
    outcome: Literal["better", "worse", "no_difference", "no_pairs"]
    unsafe: bool = False
    """Whether `better` or `worse` could be undone by rare episodes that this many tasks can miss."""
    verdict: str
    notes: list[str]
    success: Difference | None
    return_: Difference | None = Field(validation_alias="return", serialization_alias="return")
    rounds: Difference | None
    trials: TrialLimits = TrialLimits()
    """How many each side may play of a task. The outcome and the three metrics above are of the first."""
    success_within: dict[int, Difference] = {}
    """By the number of trials, from 2. It ends before the first number for which a paired play lacks a trial."""
    no_action_share: Sides
    calls: Sides = Sides(baseline=None, arm=None)
    """This and the tokens are means for one task and repeat, with all its trials."""
    prompt_tokens: Sides
    completion_tokens: Sides
    flipped: list[Flip]

    @property
    def differences(self) -> dict[Metric, Difference]:
        """The metrics worth showing: the return only where it is more than the success over again."""
        metrics: dict[Metric, Difference | None] = {
            "success": self.success,
            "return": self.return_ if self.decided_by == "return" else None,
            "rounds": self.rounds,
        }
        return {metric: found for metric, found in metrics.items() if found}


class Change(BaseModel):
    baseline: JsonValue
    arm: JsonValue


class ComparedArm(BaseModel):
    name: str
    folder: str
    model: str
    privileged: bool
    planned: int
    scored: int
    failed: int
    lacking_trials: int = 0
    calls: int | None = None
    tokens: Tokens
    """Of the whole run, as are the calls."""
    settings: dict[str, Change]
    """What differs from the baseline and can change a result."""
    template_diff: str


class Comparison(BaseModel):
    format_version: int
    baseline: str
    complete: bool
    """Whether every run has a score for every episode that it planned."""
    arms: list[ComparedArm]
    """The baseline comes first."""
    contrasts: list[Contrast]
    """For each other arm in turn, one for each split."""
