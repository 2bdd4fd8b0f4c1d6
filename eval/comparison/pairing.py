"""Matching an arm's episodes with the baseline's, in one split."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..record.outcomes import Outcome, SplitOutcomes
from .result import Reason


class Pair(NamedTuple):
    """A task's episodes for the repeats that both runs scored."""

    task: str
    baseline: list[Outcome]
    arm: list[Outcome]


@dataclass
class Pairing:
    pairs: list[Pair] = field(default_factory=list)
    """In the order of the tasks' ids."""
    left_out: Counter[Reason] = field(default_factory=Counter)
    unpaired_episodes: int = 0


def pair_tasks(baseline: SplitOutcomes, arm: SplitOutcomes) -> Pairing:
    """Only like is set against like: the tests are exact only if the two sides of a task average as many plays."""
    pairing = Pairing()
    for task in sorted(baseline.keys() | arm.keys()):
        if task not in baseline or task not in arm:
            pairing.left_out["not_in_both"] += 1
            continue
        first, second = baseline[task], arm[task]
        if first.game_sha256 != second.game_sha256:
            pairing.left_out["different_game"] += 1
        elif repeats := sorted(first.scored.keys() & second.scored.keys()):
            pairing.pairs.append(Pair(task, [first.scored[k] for k in repeats], [second.scored[k] for k in repeats]))
            pairing.unpaired_episodes += len(first.scored.keys() ^ second.scored.keys())
        else:
            pairing.left_out["failed" if first.failed or second.failed else "not_played"] += 1
    return pairing
