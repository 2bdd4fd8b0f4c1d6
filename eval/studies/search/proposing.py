"""The proposer: what it is told of episodes, asking it for a block's new text, and reading its reply.

Only `privileged` tells it anything that the player could not have seen.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from ....agents.core import Backend, Request
from ....agents.episode import Episode
from ....agents.model import seed_of
from ....agents.parsing.reasoning import after_thinking
from ....envs.core import World
from ....prompts.catalog import proposal_request
from ....prompts.messages import Message
from ....prompts.rewriting import clean
from ...analysis.failures import OUTCOMES, goal_of, outcome, step_faults
from ...record.studies import Proposal
from .planning import SearchPlan

_MOST_CHARACTERS = 2000
"""Or twice the block's starting length, if that is more."""
_FENCED = re.compile(r"```(?:\w*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_TEMPLATE = jinja2.Template(proposal_request(), trim_blocks=True, undefined=jinja2.StrictUndefined)


def _most_characters(plan: SearchPlan, block: str) -> int:
    return max(_MOST_CHARACTERS, 2 * len(plan.texts[block]))


def request_for(
    plan: SearchPlan, prompt: Sequence[Message], block: str, text: str, accounts: Sequence[Mapping[str, Any]]
) -> str:
    parts = (part if isinstance(part, str) else "[image]" for message in prompt for part in message.parts)
    return _TEMPLATE.render(
        prompt="\n".join(parts),
        block=block,
        text=text,
        accounts=accounts,
        metric=plan.record.metric,
        higher_is_better=plan.metric.higher_is_better,
        most_words=_most_characters(plan, block) // 20,
    )


async def propose(plan: SearchPlan, backend: Backend, request: str, block: str, iteration: int) -> Proposal:
    seed = seed_of(plan.configs["confirm"].seed, "proposal", len(plan.record.proposals))
    messages = [Message("user", (request,))]
    reply = await backend.complete(Request(messages, seed, plan.proposer, (), False, ("proposal", iteration), 0))
    written = after_thinking(reply.text)
    fenced = _FENCED.search(written)
    text = clean(fenced[1] if fenced else written).removeprefix("<part>").removesuffix("</part>").strip()
    oversized = len(text) > _most_characters(plan, block)
    return Proposal(
        iteration=iteration,
        block=block,
        request=request,
        reply=reply.text,
        tokens=None if reply.prompt_tokens is None else reply.tokens + reply.discarded_tokens,
        text=text,
        dropped="oversized" if oversized else "cut_off" if reply.cut_off else None if text else "empty",
    )


_SAMPLE_ROUNDS = 4
_EXCERPT_CHARACTERS = 240
_FAULTS = {
    "cut_off": "with a reply that was cut off",
    "no_action": "with no action in the reply",
    "not_admissible": "with an action that was not on offer",
    "repeat": "repeating an action in the same situation",
}


def feedback_on(episode: Episode, score: float, world: World, privileged: bool) -> dict[str, Any]:
    steps, faults, cause = episode.steps, step_faults(episode.steps), OUTCOMES[outcome(episode)]
    first_wasted = [faults.index(fault) for fault in _FAULTS if fault in faults]
    spread = [len(steps) * part // _SAMPLE_ROUNDS for part in range(_SAMPLE_ROUNDS - 1)]
    shown = sorted(list(dict.fromkeys([len(steps) - 1, *first_wasted, *spread]))[:_SAMPLE_ROUNDS])
    actions = Counter(_short(step.action) for step in steps if step.action)
    return {
        "score": score,
        "rounds": episode.rounds,
        "outcome": f"{cause.label}: {cause.rule}",
        "goal": goal_of(episode, world.goal_prefix),
        "milestones": world.milestones(episode.task_type, episode.metrics),
        "wasted": Counter(_FAULTS[fault] for fault in faults if fault),
        "actions": actions.most_common(3),
        "samples": [
            {
                "number": index + 1,
                "observation": _short(steps[index].observation),
                "reply": _short(steps[index].reply),
                "action": _short(steps[index].action),
                "expert_action": steps[index].expert_action if privileged else None,
            }
            for index in shown
        ],
    }


def _short(text: str | None) -> str:
    text, half = " ".join((text or "").split()), _EXCERPT_CHARACTERS // 2
    return text if len(text) <= _EXCERPT_CHARACTERS else f"{text[:half]} ... {text[-half:]}"
