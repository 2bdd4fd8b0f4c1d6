"""What a run's clock charges, and the times that a run folder holds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...agents.episode import Call
from ...envs.errors import SettingError
from ...envs.latency.modes import Latency
from .folder import read_episodes, read_manifest


def charged_s(latency: Latency, calls: Sequence[Call], model_s: float | None) -> float | None:
    """For one decision. `None` if it took no time, as a baseline's does."""
    if latency.mode != "tokens" or not calls:
        return model_s
    if None in (written := [call.completion_tokens for call in calls]):
        raise SettingError(
            "The server reports no usage, so --latency tokens cannot charge for its replies. Use a server that counts "
            "tokens, or --latency measured."
        )
    return latency.charge_s([tokens or 0 for tokens in written])


def decision_times_s(folder: Path) -> Iterator[float]:
    """In the order in which they were played."""
    latency = read_manifest(folder).latency
    steps = (step for episode in read_episodes(folder) for step in episode.steps)
    return (seconds for step in steps if (seconds := charged_s(latency, step.calls, step.model_s)) is not None)
