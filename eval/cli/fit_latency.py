"""`agent-eval fit-latency`."""

from pathlib import Path

from pydantic import BaseModel
from scipy.optimize import nnls

from ...envs.errors import InputError
from ...envs.terminal import print_data, say
from ..analysis.runs import load_arms
from .flags import Switch, located


class TokenClock(BaseModel):
    format_version: int = 1
    latency: str
    call_ms: float
    token_ms: float
    calls: int
    error_ms: float
    """The root of the mean square of what the fit leaves unexplained."""


def fit_latency(folder: Path, /, *, json: Switch = False) -> int:
    """Fit the two figures of --latency tokens to the times of a run's calls.

    Args:
        folder: A run or a sweep of one model. Play it with --concurrency 1, or the calls slow each other.
        json: Print the fit as JSON.
    """
    folder = located(folder)
    calls = (call for arm in load_arms([folder]) for episode in arm.run.episodes() for call in episode.all_calls())
    timed = [
        (call.completion_tokens, call.model_s) for call in calls if call.completion_tokens is not None and call.model_s
    ]
    if len({tokens for tokens, _ in timed}) < 2:
        raise InputError(
            f"The fit needs timed replies of several lengths, and {folder} has {len(timed)} replies of at most one. "
            "Name a run in which a model reasons before it answers, and whose server counts tokens."
        )
    (call_ms, token_ms), residual = nnls([(1, tokens) for tokens, _ in timed], [1000 * seconds for _, seconds in timed])
    latency, error_ms = f"tokens:{call_ms:.0f}ms,{round(token_ms, 2):g}ms", residual / len(timed) ** 0.5
    if json:
        print_data(TokenClock(latency=latency, call_ms=call_ms, token_ms=token_ms, calls=len(timed), error_ms=error_ms))
    else:
        say(f"--latency {latency}")
        say(f"That is the least-squares fit to {len(timed):,} calls. It misses one by about {error_ms:.0f} ms.", "dim")
    return 0
