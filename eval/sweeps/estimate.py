"""A rough count of an arm's tokens, made with no tokenizer and no model."""

import io
from typing import NamedTuple

from PIL import Image

from ...prompts.messages import Message
from ..playing.plan import Plan, Sample

CHARACTERS_PER_TOKEN = 4
PIXELS_PER_TOKEN = 28 * 28
"""As in Qwen2.5-VL. Other models take from half as many tokens for a frame to several times as many."""


class TokenEstimate(NamedTuple):
    rounds: int
    prompt: int
    """For one task, in episodes of that many rounds, if the agent makes every call and trial that it may."""
    most_replies: int


def estimate_tokens(plan: Plan) -> TokenEstimate | None:
    config, sample = plan.config, plan.player
    if not isinstance(sample, Sample):
        return None
    rounds = min(config.max_steps or 1, plan.world.typical_rounds)
    first = _tokens(sample.first)
    each_earlier = (_tokens(sample.later) - first) / sample.rounds if sample.rounds else 0
    prompt = sum(first + each_earlier * min(step, config.history or 0) for step in range(rounds))
    times = plan.agent.kind.most_calls * plan.agent.kind.trials
    return TokenEstimate(rounds, round(times * prompt), times * rounds * (config.max_tokens or 0))


def _tokens(messages: list[Message]) -> float:
    sizes = [Image.open(io.BytesIO(picture.frame.data)).size for message in messages for picture in message.pictures]
    text = sum(len(message.text) for message in messages)
    return text / CHARACTERS_PER_TOKEN + sum(width * height for width, height in sizes) / PIXELS_PER_TOKEN
