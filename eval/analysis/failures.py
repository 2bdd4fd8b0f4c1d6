"""Why an episode was lost. `docs/reference/report.md` states these rules."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from ...agents.agent import ABANDONED
from ...agents.episode import Episode, Step
from ...agents.memory.core import goal_in
from ...agents.parsing.published import THOUGHT
from ..config import EarlyEnd
from ..play.schedule import is_stop_by_limit

LOOP_WINDOW = 10
LOOP_REPEATS = 8


class Cause(NamedTuple):
    label: str
    rule: str


_WASTED = "A third or more of the rounds were wasted, most often because"

CAUSES = {
    ABANDONED: Cause("Abandoned", "A player from outside left, or was idle for too long."),
    "cut_off": Cause("Cut off", f"{_WASTED} the reply hit the token limit."),
    "no_action": Cause("No action", f"{_WASTED} the reply held no action."),
    "not_admissible": Cause("Not admissible", f"{_WASTED} the action was not on offer."),
    "loop": Cause(
        "Stuck in a loop",
        f"{LOOP_REPEATS} of the last {LOOP_WINDOW} rounds repeated an earlier action on the same observation.",
    ),
    "died": Cause("Died", "The player was killed."),
    "missed": Cause("Missed", "The only shot missed."),
    "timed_out": Cause("Timed out", "The game's own clock ran out."),
    "out_of_rounds": Cause("Out of rounds", "The episode reached the step limit."),
    "out_of_tokens": Cause("Out of tokens", "The episode reached --episode-tokens."),
    "ended_early": Cause("Ended early", "A rule of --early-end stopped the episode."),
    "other": Cause("Other ending", "The game ended in a way that these rules do not know."),
}
"""In the order in which they are tried."""

OUTCOMES = {
    "won": Cause("Won", "The task was done."),
    **CAUSES,
    "error": Cause("Error", "The server or the harness failed."),
    "limit": Cause("Token limit", "The run's --token-limit stopped it."),
    "unplayed": Cause("Not played", "Planned, but not in the record."),
}

WASTES = ("cut_off", "no_action", "not_admissible")
_BY_ENDING: dict[str | None, str] = {
    "death": "died",
    "miss": "missed",
    "timeout": "timed_out",
    "step_cap": "out_of_rounds",
    "token_cap": "out_of_tokens",
}
_BY_ENDING |= dict.fromkeys(get_args(EarlyEnd), "ended_early")


def step_faults(steps: Sequence[Step]) -> list[str | None]:
    """For each step: why its round was wasted, or `repeat`, or `None`."""
    faults: list[str | None] = []
    played = set()
    for step in steps:
        seen = step.frame_sha256 or step.observation  # A baseline that ran with --no-frames has neither.
        if (step.action is not None and step.action_admissible is not False) or step.parsed_by == THOUGHT:
            faults.append("repeat" if seen and (seen, step.action) in played else None)
        elif step.finish_reason == "length":
            faults.append("cut_off")
        else:
            faults.append("no_action" if step.action is None else "not_admissible")
        played.add((seen, step.action))
    return faults


def outcome(episode: Episode) -> str:
    """One key of `OUTCOMES`. An episode without a score is never laid at the player's door."""
    if episode.status != "ok":
        return "limit" if is_stop_by_limit(episode.error or "") else "error"
    if episode.success:
        return "won"
    if episode.ending == ABANDONED:
        return ABANDONED
    faults = step_faults(episode.steps)
    wasted = Counter(fault for fault in faults if fault in WASTES)
    if wasted and 3 * wasted.total() >= len(faults):
        return max(WASTES, key=lambda waste: wasted[waste])
    if faults[-LOOP_WINDOW:].count("repeat") >= LOOP_REPEATS:
        return "loop"
    return _BY_ENDING.get(episode.ending, "other")


def goal_of(episode: Episode, prefix: str | None) -> str | None:
    return goal_in(episode.steps[0].observation, prefix) if episode.steps else None
