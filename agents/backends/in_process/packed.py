"""The fast runner. The new tokens of all requests, prompts and replies alike, go through the model as one row."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import torch
import transformers

from ...core import Request
from .attention import IMPLEMENTATION
from .chat import EncodedPrompt
from .device import Limits, reorder_weights
from .images import VisionTower
from .prefixes import Prefixes, shared_length
from .runner import Ask, path_sums
from .sequences import Feed, PackedContext

# In these, tokens meet only in plain causal attention, and the logits are the head of the decoder's output.
TEXT_MODELS = ("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3")
VISION_MODELS = ("idefics3", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe")

_MIN_TOKENS = 32
"""The smallest step, and the shortest prefix that is worth waiting a step for."""
_HEAD_ROWS = 128
"""Logits are as wide as the vocabulary, so a tree's are made this many at a time."""


def why_not_packed(model: Any) -> str | None:
    config, text = model.config, model.config.get_text_config()
    if not type(model).__module__.startswith("transformers."):
        return "it brings code of its own"
    if config.model_type not in (*TEXT_MODELS, *VISION_MODELS):
        return f"batching is not known to be sound for {config.model_type}"
    if config.model_type == "idefics3" and text.model_type not in TEXT_MODELS:
        return f"batching is not known to be sound for {text.model_type}"
    if any(transformers.DynamicCache(config=text).is_sliding) or not getattr(text, "is_causal", True):
        return "its attention has a sliding window or is not causal"
    if text.rope_parameters.get("rope_type") in ("dynamic", "longrope"):
        return "its position encoding changes with the length of the sequence"
    return None


@contextmanager
def _only_rows(mlp: torch.nn.Module, wanted: list[int], rows: int) -> Iterator[None]:
    """For the last layer, whose output no other token reads. In a short decoder that is a large part of the work."""

    def spread(_: object, __: object, made: torch.Tensor) -> torch.Tensor:
        whole = made.new_zeros(1, rows, made.shape[-1])
        whole[:, wanted] = made
        return whole

    with mlp.register_forward_pre_hook(lambda _, given: given[0][:, wanted]), mlp.register_forward_hook(spread):
        yield


class PackedRunner:
    def __init__(self, model: Any, limits: Limits) -> None:
        text = model.config.get_text_config()
        width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        self._token_bytes = 2 * text.num_hidden_layers * text.num_key_value_heads * width * model.dtype.itemsize
        self._model = model
        self._limits = limits
        self._step_tokens = limits.step_tokens
        self._prefixes = Prefixes(limits.batch_bytes // 2, self._token_bytes, limits.reuse_tokens)
        self._vision = VisionTower(model, limits.step_images, limits.batch_bytes // 8)
        self._decoder = model.get_decoder()
        self._decoder.set_attn_implementation(IMPLEMENTATION)
        reorder_weights(model)

    def open(self, prompt: EncodedPrompt, request: Request) -> PackedContext:
        return PackedContext(prompt, request, self._model)

    def fits(self, contexts: Sequence[PackedContext]) -> bool:
        return sum(context.held.capacity for context in contexts) * self._token_bytes <= self._limits.batch_bytes

    def shrink(self) -> bool:
        self._prefixes.shrink()
        self._vision.shrink()
        before, self._step_tokens = self._step_tokens, max(_MIN_TOKENS, self._step_tokens // 2)
        return self._step_tokens < before

    def advance(self, asks: Mapping[PackedContext, Ask]) -> dict[PackedContext, torch.Tensor | None]:
        feeds = self._plan(asks)
        hidden = self._forward(feeds).split([feed.span.size for feed in feeds])
        answers: dict[PackedContext, torch.Tensor | None] = {feed.context: None for feed in feeds}
        lasts = {}
        for feed, rows in zip(feeds, hidden, strict=True):
            if feed.tree:
                answers[feed.context] = self._score(feed, rows[-len(feed.tree) :])
            elif feed.complete:
                lasts[feed.context] = rows[-1]
        if lasts:
            answers |= zip(lasts, self._model.lm_head(torch.stack(list(lasts.values()))).float(), strict=True)
        for feed in feeds:
            if feed.start < len(feed.context.prompt) <= feed.end:
                self._prefixes.keep(feed.context.episode, feed.context.prompt, feed.context.held)
        for feed in feeds:
            feed.context.length = feed.end
        return answers

    def _plan(self, asks: Mapping[PackedContext, Ask]) -> list[Feed]:
        """Replies always go on. Prompts share the step's tokens, oldest first."""
        feeds: list[Feed] = []
        reading: list[np.ndarray] = []
        room = self._step_tokens
        for context, ask in asks.items():
            start, end = context.turn_to(ask.tokens)
            if start < len(context.prompt) or end - start > _MIN_TOKENS:
                if room < _MIN_TOKENS or (not start and not self._reuse_prefix(context, reading)):
                    continue
                start = context.length
                if end > start + room:
                    end = start + room - (start + room) % self._limits.reuse_tokens
                room -= end - start
                reading.append(context.prompt)
            feeds.append(Feed(context, ask, end, self._limits.block_tokens))
        return feeds

    def _reuse_prefix(self, context: PackedContext, reading: Sequence[np.ndarray]) -> bool:
        """Returns false if it is better to wait for a prompt that is being read now."""
        length, cached = self._prefixes.longest(context.prompt)
        if any(shared_length(context.prompt[:-1], other) >= length + _MIN_TOKENS for other in reading):
            return False
        if length and cached:
            context.held = cached.copy(length, context.held.capacity)
            context.length = context.cached_tokens = length
        return True

    def _forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        """A row for each token. Only each feed's last, or those of its tree, have been through the whole decoder."""
        device = self._model.device
        tokens = torch.tensor([token for feed in feeds for token in feed.tokens], device=device)
        embeddings = self._decoder.get_input_embeddings()(tokens)
        deepstack = self._insert_images(feeds, embeddings)
        ends = accumulate(feed.span.size for feed in feeds)
        wanted = [row for feed, end in zip(feeds, ends, strict=True) for row in range(end - (len(feed.tree) or 1), end)]
        with _only_rows(self._decoder.layers[-1].mlp, wanted, len(tokens)):
            output = self._decoder(
                inputs_embeds=embeddings[None],
                position_ids=torch.cat([feed.positions for feed in feeds], -1).to(device),
                use_cache=False,
                spans=[feed.span for feed in feeds],
                **deepstack,
            )
        return output.last_hidden_state[0]

    def _insert_images(self, feeds: Sequence[Feed], embeddings: torch.Tensor) -> dict[str, Any]:
        """Writes features over placeholders. Returns the decoder's arguments for features of deeper levels."""
        is_image = torch.zeros(len(embeddings), dtype=torch.bool)
        tiles, pieces = [], []
        for feed, row in zip(feeds, accumulate((feed.span.size for feed in feeds), initial=0), strict=False):
            for tile in feed.context.tiles:
                first, last = max(tile.start, feed.start), min(tile.end, feed.end)
                if first < last:
                    is_image[row + first - feed.start : row + last - feed.start] = True
                    tiles.append(tile)
                    pieces.append(slice(first - tile.start, last - tile.start))
        if not tiles:
            return {}
        features = [whole[:, piece] for whole, piece in zip(self._vision.features(tiles), pieces, strict=True)]
        top, *deeper = torch.cat(features, 1).to(embeddings.device)
        is_image = is_image.to(embeddings.device)
        embeddings[is_image] = top
        return {"visual_pos_masks": is_image[None], "deepstack_visual_embeds": deeper} if deeper else {}

    def _score(self, feed: Feed, hidden: torch.Tensor) -> torch.Tensor:
        """`hidden` has a row for each node of the tree."""
        nodes, log_probs = list(feed.tree), {}
        for first in range(0, len(nodes), _HEAD_ROWS):
            table = self._model.lm_head(hidden[first : first + _HEAD_ROWS]).float().log_softmax(-1)
            group = nodes[first : first + _HEAD_ROWS]
            edges = {(*node, token): row for row, node in enumerate(group) for token in feed.tree[node]}
            log_probs |= zip(edges, table[list(edges.values()), [path[-1] for path in edges]].tolist(), strict=True)
        return path_sums(feed.ask.endings, log_probs)
