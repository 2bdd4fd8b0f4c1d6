"""What a plan will take, from the requests of a few episodes of random play. No model is asked."""

import io
import random
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from PIL import Image

from ...agents.agent import Decision
from ...agents.core import Reply
from ...prompts.messages import Message
from .games import Games
from .plan import Plan
from .rollouts import Rollouts

_TASKS, _ROUNDS = 6, 40
_REPLY = "<think>\ue002</think><action>{}</action>"
_LIKELY_REPLY_TOKENS = 24


class Span(NamedTuple):
    least: float = 0
    likely: float = 0
    most: float = 0

    def times(self, factor: float) -> "Span":
        return Span(*(value * factor for value in self))

    @staticmethod
    def total(spans: Sequence["Span"]) -> "Span":
        return Span(*map(sum, zip(*spans, strict=True)))


_CHARACTERS_PER_TOKEN = Span(5.5, 3.4, 2.3)
_TOKENS_PER_MESSAGE = Span(0, 5, 12)
_PIXELS_PER_TOKEN = Span(3000, 28 * 28, 60)
"""The likely figure is Qwen2.5-VL's. SmolVLM takes many times as many tokens where it splits a frame."""
_ADDED_BY_AN_AGENT, _ADDED_BY_A_MEMORY = 400, 4000


class Expense(NamedTuple):
    rounds: int
    """The likely length of an episode."""
    requests: Span
    prompt_tokens: Span
    reply_tokens: Span
    cost: Span | None

    def times(self, plays: float) -> "Expense":
        requests, prompts, replies = (span.times(plays) for span in self[1:4])  # pyright: ignore
        return Expense(self.rounds, requests, prompts, replies, self.cost and self.cost.times(plays))


async def estimate(plan: Plan) -> Expense | None:
    """For one task and repeat. The least is an episode of one round, and the most one that reaches every limit."""
    if not plan.preview:
        return None
    config, kind, room = plan.config, plan.agent.kind, plan.config.max_tokens or 0
    reply = Span(0, min(room, _LIKELY_REPLY_TOKENS * (4 if plan.preview.mentions("<think>") else 1)), room)
    episodes, longest = await _requests(plan, reply)
    rounds = min(longest, plan.world.typical_rounds)
    sizes = [[each[step] for each in episodes if step < len(each)] for step in range(max(map(len, episodes)))]
    added = (_ADDED_BY_AN_AGENT + room) * (config.agent != "single") + _ADDED_BY_A_MEMORY * bool(plan.memory)
    remembered = longest if config.keep_chat or config.agent == "tools" else config.history or 0
    prompts = Span(
        min(size.least for size in sizes[0]),
        _summed([fmean(size.likely for size in own) for own in sizes], rounds, remembered),
        _summed([max(size.most for size in own) + added for own in sizes], longest, remembered),
    )
    in_two = config.decode == "constrained" and bool(config.reasoning) and config.backend != "transformers"
    calls = kind.most_calls * kind.trials * (1 + in_two) * (1 + config.blind_control)
    requests = Span(1, calls * rounds, calls * (longest + (kind.trials > 1)) + bool(plan.memory))
    prompts = Span(prompts.least, calls * prompts.likely, calls * prompts.most)
    replies = Span(*(count * tokens for count, tokens in zip(requests, reply, strict=True)))
    if config.prompt_price is None or config.reply_price is None:
        return Expense(rounds, requests, prompts, replies, None)
    cost = Span.total([prompts.times(config.prompt_price / 1e6), replies.times(config.reply_price / 1e6)])
    cheapest = min(config.prompt_price, config.prompt_price if config.cached_price is None else config.cached_price)
    return Expense(rounds, requests, prompts, replies, cost._replace(least=prompts.least * cheapest / 1e6))


def _summed(by_step: Sequence[float], rounds: int, remembered: int) -> float:
    """Past the steps that were played, a request grows as it did so far, until its history is full."""
    known = len(by_step)
    growth = max(by_step[-1] - by_step[0], 0) / max(known - 1, 1)
    later = (by_step[-1] + growth * max(min(step, remembered) - known + 1, 0) for step in range(known, rounds))
    return sum(by_step[:rounds]) + sum(later)


async def _requests(plan: Plan, reply: Span) -> tuple[list[list[Span]], int]:
    """The tokens of each request by episode, and the most rounds of an episode."""
    unchecked = {"episode_tokens": None, "expert_labels": False, "early_end": ()}
    plan, draw, episodes = replace(plan, config=plan.config.changed(unchecked)), random.Random(0), []
    async with aclosing(Games(plan, 1, frames=plan.config.observation != "text")) as games:
        rollouts = Rollouts(plan, games, 1)
        for task in draw.sample(plan.tasks, min(_TASKS, len(plan.tasks))):
            turn, sizes = await (rollout := rollouts.new(task)).reset(), []
            while turn and len(sizes) < _ROUNDS:
                sizes.append(_tokens(turn.messages, reply))
                action = turn.observation.any_choice(draw)
                said = Reply(_REPLY.format(action or ""), completion_tokens=round(reply.likely))
                turn = await rollout.step(Decision(action, reply=said))
            rollout.close()
            episodes.append(sizes)
    return episodes, plan.config.max_steps or plan.world.typical_rounds


def _tokens(messages: Sequence[Message], reply: Span) -> Span:
    text = "".join(message.text for message in messages)
    frames = (picture.frame for message in messages for picture in message.pictures)
    pixels = sum(width * height for width, height in (Image.open(io.BytesIO(frame.data)).size for frame in frames))
    own = Span(*(len(text) / each for each in _CHARACTERS_PER_TOKEN))
    seen = Span(*(pixels / each for each in _PIXELS_PER_TOKEN))
    thoughts = reply._replace(likely=max(reply.likely - _LIKELY_REPLY_TOKENS / 2, 0)).times(text.count("\ue002"))
    return Span.total([own, seen, thoughts, _TOKENS_PER_MESSAGE.times(len(messages))])
