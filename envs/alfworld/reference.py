"""Whether a run's games are those on which the reference scores of `docs/results.md` were measured."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from ..core import Task
from .games import game_parts
from .splits import EVALUATION_SPLITS, SPLITS

DIGESTS = Path(__file__).with_name("reference_games.txt")


@lru_cache(maxsize=1024)  # Every arm of a sweep asks.
def digest(task: Task) -> str:
    """Of all that shapes play. The walkthrough and the file's layout do not."""
    return hashlib.sha256("\0".join((task.id, *game_parts(task))).encode()).hexdigest()[:10]


def departures(tasks: Sequence[Task]) -> Iterator[str]:
    """Clauses on the splits that have reference scores."""
    known = set(DIGESTS.read_text().split())
    played = [task for task in tasks if task.split in EVALUATION_SPLITS]
    for split, count in Counter(task.split for task in played).items():
        if count != SPLITS[split].size:
            yield f"it has {count} of the {SPLITS[split].size} games of {split}"
    if other := sum(digest(task) not in known for task in played):
        yield f"{other} of its {len(played)} game files {'differs' if other == 1 else 'differ'} from theirs"
