"""The trials of one task and repeat. An agent that learns from its losses gets several, and stops at a win."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from ...agents.core import total_tokens
from ...agents.episode import Episode


@dataclass
class Trials:
    """The scored ones, added in any order. Calls and tokens are those of all of them."""

    allowed: int
    won: dict[int, bool] = field(default_factory=dict)
    calls: int = 0
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    def add(self, episode: Episode) -> None:
        self.won[episode.trial] = bool(episode.success)
        for call in episode.all_calls():
            self.calls += 1
            self.prompt_tokens = total_tokens((self.prompt_tokens, call.prompt_tokens))
            self.completion_tokens = total_tokens((self.completion_tokens, call.completion_tokens))

    def won_within(self, count: int) -> bool | None:
        """`None` where a trial that could decide it has no score."""
        first = [self.won.get(trial) for trial in range(min(count, self.allowed))]
        return True if True in first else None if None in first else False


class MeanUsage(NamedTuple):
    """For one task and repeat. `None` for a player that makes no calls, and for tokens that no reply counted."""

    calls: float | None
    prompt_tokens: float | None
    completion_tokens: float | None


def mean_usage(plays: Sequence[Trials]) -> MeanUsage:
    def mean(counts: list[int | None]) -> float | None:
        known = [count for count in counts if count is not None]
        return fmean(known) if known else None

    return MeanUsage(
        calls=mean([play.calls for play in plays]) or None,
        prompt_tokens=mean([play.prompt_tokens for play in plays]),
        completion_tokens=mean([play.completion_tokens for play in plays]),
    )
