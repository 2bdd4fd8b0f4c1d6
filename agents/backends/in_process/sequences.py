"""What the packed runner keeps for a request, and the part of it that goes into one pass."""

from typing import Any

import numpy as np
import torch

from ...core import Request
from .attention import KeyValues, Span
from .chat import EncodedPrompt
from .images import find_tiles
from .prefixes import shared_length
from .runner import Ask, Tokens, branches

_TOKENS_PER_ACTION = 8
"""An estimate, for the memory that an action or a tree of them takes."""


class PackedContext:
    def __init__(self, prompt: EncodedPrompt, request: Request, model: Any) -> None:
        self.episode = request.episode
        self.prompt_tokens = prompt.tokens
        self.tiles = find_tiles(prompt, model.config)
        self.prompt = np.array(prompt.tokens, dtype=np.int64)
        """With each image's identity in place of its placeholders, which are the same for all images."""
        for tile in self.tiles:
            self.prompt[tile.start : tile.end] = tile.identity
        self.positions = _positions(prompt, model)
        self.reply_position = int(self.positions.max()) + 1
        window = model.config.get_text_config().max_position_embeddings
        self.held = KeyValues(min(window, len(prompt.tokens) + _reply_room(request)))
        self.length = 0
        """How many tokens of the prompt and the reply are in `held`."""
        self.cached_tokens = 0
        self._reply = np.array([])

    def turn_to(self, reply: Tokens) -> tuple[int, int]:
        """Gives up what differs from `reply`. Returns the range of tokens to read, which has at least the last."""
        before, self._reply = self._reply, np.array(reply)
        end = len(self.prompt) + len(reply)
        self.length = min(self.length, len(self.prompt) + shared_length(before, self._reply), end - 1)
        return self.length, end


class Feed:
    """The tokens from what is held up to `end`. If they complete the question, the tree of its endings follows."""

    def __init__(self, context: PackedContext, ask: Ask, end: int, block_tokens: int) -> None:
        self.context, self.ask, self.start, self.end = context, ask, context.length, end
        prompt_length = len(context.prompt)
        self.complete = end == prompt_length + len(ask.tokens)
        self.tree = branches(ask.endings) if self.complete and ask.endings else {}
        nodes = list(self.tree)[1:]  # The root is the last token before them.
        in_reply = range(max(0, self.start - prompt_length), max(0, end - prompt_length))
        self.tokens = [
            *context.prompt_tokens[self.start : end],
            *ask.tokens[in_reply.start : in_reply.stop],
            *(node[-1] for node in nodes),
        ]
        depths = torch.tensor([*in_reply, *(len(ask.tokens) + len(node) - 1 for node in nodes)], dtype=torch.long)
        later = (context.reply_position + depths).expand(*context.positions.shape[:-1], -1)
        self.positions = torch.cat([context.positions[..., self.start : end], later], -1)
        self.span = Span(context.held, self.start, end, _ancestry(nodes), block_tokens)


def _ancestry(nodes: list[Tokens]) -> torch.Tensor:
    """Row i is true at node i and at its ancestors."""
    seen, rows = np.eye(len(nodes), dtype=bool), {node: row for row, node in enumerate(nodes)}
    for node, row in rows.items():
        if len(node) > 1:
            seen[row] |= seen[rows[node[:-1]]]
    return torch.from_numpy(seen)


def _positions(prompt: EncodedPrompt, model: Any) -> torch.Tensor:
    """Shaped (1, tokens), or (3, 1, tokens) for Qwen's vision models, which count time, rows and columns."""
    counted = torch.arange(len(prompt.tokens))[None]
    if not hasattr(model.base_model, "get_rope_index"):
        return counted
    return (
        model.base_model.get_rope_index(**prompt.inputs)[0]
        if "pixel_values" in prompt.inputs
        else counted.expand(3, 1, -1)
    )


def _reply_room(request: Request) -> int:
    sampling = request.sampling
    written = (sampling.max_tokens or 0) if sampling.decode == "free" or sampling.reasoning else 0
    actions = {"free": 0, "constrained": 4, "score": 4 + len(request.actions)}[sampling.decode]
    return written + actions * _TOKENS_PER_ACTION
