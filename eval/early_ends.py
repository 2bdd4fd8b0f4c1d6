"""The rules of `--early-end`, which play and replay share. Each is as the paper's code that brought it has it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..agents.episode import Step
from ..envs.core import Transition
from .config import EarlyEnd


def after_early_ends(
    rules: Collection[EarlyEnd], earlier: Sequence[Step], reply: str | None, action: str | None, last: Transition
) -> Transition:
    """`last` is what the game made of `action`. A baseline has no `reply`, and its action stands in."""
    if not rules:
        return last
    said = {action if reply is None else reply, *(s.action if s.reply is None else s.reply for s in earlier[-2:])}
    # AgentBench looks for this from the fourth round on, and before it looks for a win.
    if "repeated_reply" in rules and len(earlier) >= 3 and len(said) == 1:
        return replace(last, ending="repeated_reply", success=False, reward=0.0 if last.success else last.reward)
    if last.ending:
        return last
    if "no_action" in rules and action is None:
        return replace(last, ending="no_action")
    # Reflexion starts as if no action had come before.
    if "repeated_action" in rules and action == (earlier[-1].action if earlier else None):
        return replace(last, ending="repeated_action")
    return last
