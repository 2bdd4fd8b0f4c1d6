"""The result of a comparison, which is also its JSON form. `docs/reference/comparing.md` describes each field."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from ..notebook import html_table
from ..statistics import Estimate
from ..summary import Tokens

COMPARISON_FORMAT_VERSION = 4
"""Earlier versions had fewer fields, whose defaults say what they did."""

Reason = Literal["not_in_both", "different_game", "failed", "not_played", "stopped_early"]


class Sides(BaseModel):
    baseline: float | None
    arm: float | None


class TrialLimits(BaseModel):
    baseline: int = 1
    arm: int = 1

    @property
    def most(self) -> int:
        return max(self.baseline, self.arm)


class Effect(BaseModel):
    """One metric over the paired tasks."""

    baseline: Estimate
    arm: Estimate
    difference: Estimate
    """The arm minus the baseline. Its interval is not adjusted for the number of arms."""
    test: Literal["betting", "mcnemar", "sign_flip", "wild_bootstrap"]
    """The last is of version 3 and earlier."""
    p: float
    p_adjusted: float
    """It allows for further looks, and for all other arms and splits."""
    significant: bool
    smallest_detectable: float | None
    """Where it is not significant, the least difference that would have been. `None` with too few tasks for any."""
    tasks_needed: int | None = None
    """Where it is not significant, how many more tasks like these would make it so. `None` for a tie."""
    won: int
    """Tasks where the arm is better: with more success, a higher return, or fewer rounds."""
    lost: int
    tied: int


class DeclaredEffect(Effect):
    """A metric of the world's own, over the paired episodes that gave it on both sides."""

    label: str
    higher_is_better: bool
    lacking: int
    """The pairs of episodes in which a side gave none."""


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
    streams: int | None = None
    """How many are paired, where a side learns online."""
    unpaired_episodes: int
    """Scored episodes of paired tasks that are not used, because the other run has no score for that repeat."""
    decided_by: str
    """`success`, `return` or the name of a world's metric."""
    outcome: Literal["better", "worse", "no_difference", "no_pairs"]
    unsafe: bool = False
    """Up to version 3, a verdict that rare episodes could undo. Such a verdict is no longer given."""
    verdict: str
    notes: list[str]
    success: Effect | None
    return_: Effect | None = Field(validation_alias="return", serialization_alias="return")
    rounds: Effect | None
    metrics: dict[str, DeclaredEffect] = {}
    trials: TrialLimits = TrialLimits()
    """How many each side may play of a task. The outcome and the metrics above are of the first."""
    success_within: dict[int, Effect] = {}
    """By the number of trials, from 2. It ends before the first number for which a paired play lacks a trial."""
    no_action_share: Sides
    calls: Sides = Sides(baseline=None, arm=None)
    """This and the tokens are means for one task and repeat, with all its trials."""
    prompt_tokens: Sides
    completion_tokens: Sides
    flipped: list[Flip]

    @property
    def differences(self) -> dict[str, Effect]:
        """The metrics worth showing: the return only where it decides, or is more than the success over again."""
        if not (self.return_ and self.rounds):
            return {}
        again = self.success and self.decided_by != "return" and _figures(self.return_) == _figures(self.success)
        return {
            **({"success": self.success} if self.success else {}),
            **({} if again else {"return": self.return_}),
            **self.metrics,
            "rounds": self.rounds,
        }


def _figures(found: Effect) -> tuple[float, ...]:
    return found.baseline.mean, found.arm.mean, found.won, found.lost


class Change(BaseModel):
    baseline: JsonValue
    arm: JsonValue


class ComparedArm(BaseModel):
    name: str
    baseline: str | None = None
    """The arm that it is tested against. `None` for a baseline."""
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
    """What differs from its baseline and can change a result."""
    template_diff: str
    notes: list[str] = []
    """Those of its own summary."""


class Comparison(BaseModel):
    format_version: int
    baseline: str
    within: str | None = None
    """The setting at each of whose values the arms have a baseline of their own."""
    complete: bool
    """Whether every run has a score for every episode that it planned."""
    arms: list[ComparedArm]
    """The baseline comes first."""
    contrasts: list[Contrast]
    """For each other arm in turn, one for each split."""

    @property
    def tested(self) -> list[ComparedArm]:
        return [arm for arm in self.arms if any(contrast.arm == arm.name for contrast in self.contrasts)]

    def _repr_html_(self) -> str:
        rows = ([each.arm, each.split, " ".join([each.verdict, *each.notes])] for each in self.contrasts)
        title = f"Against {self.baseline}" + ", incomplete" * (not self.complete)
        return html_table(title, ["Arm", "Split", "Verdict"], rows)

    def baseline_of(self, name: str) -> ComparedArm:
        own = next(arm.baseline for arm in self.arms if arm.name == name) or self.baseline
        return next(arm for arm in self.arms if arm.name == own)
