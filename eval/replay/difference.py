"""Where a replay and its record part."""

from ...envs.errors import AgentEvalError
from ..record.episodes import Episode

_SHOWN_CHARACTERS = 100


class Difference(AgentEvalError):
    """The game did not do what the record says."""


def which(task: str, repeat: int, trial: int) -> str:
    return f"{task}, repeat {repeat}" + (f", trial {trial}" if trial else "")


def where(episode: Episode, step: int) -> str:
    return f"Task {which(*episode.key)}, step {step}"


def require_same(episode: Episode, step: int, /, **pairs: tuple[object, object]) -> None:
    """Each keyword is a field of the record, with its recorded and its replayed value."""
    for field, (recorded, replayed) in pairs.items():
        if not _same(recorded, replayed):
            texts = [repr(recorded), repr(replayed)]
            alike = next((at for at, (old, new) in enumerate(zip(*texts, strict=False)) if old != new), 0)
            start = max(alike - _SHOWN_CHARACTERS // 2, 0)
            was, now = (_excerpt(text, start) for text in texts)
            raise Difference(
                f"{where(episode, step)}: {field.removesuffix('_')} is {was} in the record and {now} in the replay."
            )


def _same(recorded: object, replayed: object) -> bool:
    if isinstance(recorded, float) and isinstance(replayed, float):
        return abs(recorded - replayed) <= 1e-6  # Realtime adds up a round's reward in other portions than a replay.
    return recorded == replayed


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN_CHARACTERS
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
