"""Asking the proposer for a block's new text, and reading its reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from ...agents.core import Backend, Request
from ...agents.model import seed_of
from ...agents.parsing.reasoning import after_thinking
from ...prompts.catalog import proposal_request
from ...prompts.messages import Message
from ...prompts.rewriting import clean
from ..record.search import Proposal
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
        higher_is_better=plan.higher_is_better,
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
