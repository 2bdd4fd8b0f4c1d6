"""Where a replay and its record part."""

import math

from ...envs.errors import AgentEvalError
from ..record.episodes import Episode

_SHOWN_CHARACTERS = 100


class Difference(AgentEvalError):
    """The game did not do what the record says."""


def require_same(episode: Episode, step: int, **pairs: tuple[object, object]) -> None:
    """Each keyword is a field of the record, with its recorded and its replayed value."""
    for field, (recorded, replayed) in pairs.items():
        # In realtime a round's reward is added up in other portions than here.
        numbers = isinstance(recorded, float) and isinstance(replayed, float)
        if not (math.isclose(recorded, replayed, rel_tol=0, abs_tol=1e-6) if numbers else recorded == replayed):
            texts = [repr(recorded), repr(replayed)]
            alike = next((at for at, (old, new) in enumerate(zip(*texts, strict=False)) if old != new), 0)
            start = max(alike - _SHOWN_CHARACTERS // 2, 0)
            was, now = (_excerpt(text, start) for text in texts)
            raise Difference(
                f"Task {episode.task}, repeat {episode.repeat}, step {step}: "
                f"{field.removesuffix('_')} is {was} in the record and {now} in the replay."
            )


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN_CHARACTERS
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
