"""Attention for the tokens of several requests laid end to end, each over its own keys and values, with no padding."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
import transformers

IMPLEMENTATION = "agent_eval_packed"


@dataclass
class KeyValues:
    """One sequence's keys and values for each layer, shaped (1, heads, tokens, width), with room to grow."""

    capacity: int
    layers: dict[int, list[torch.Tensor]] = field(default_factory=dict)

    def write(self, layer: int, start: int, keys: torch.Tensor, values: torch.Tensor) -> list[torch.Tensor]:
        end, old = start + keys.shape[2], self.layers.get(layer)
        if old is None or old[0].shape[2] < end:
            # It is made on first use, because the layers may be on several devices.
            grown = [new.new_empty(*new.shape[:2], max(end, self.capacity), new.shape[3]) for new in (keys, values)]
            for target, source in zip(grown, old or (), strict=False):
                target[:, :, :start] = source[:, :, :start]
            self.layers[layer] = grown
        held = self.layers[layer]
        held[0][:, :, start:end], held[1][:, :, start:end] = keys, values
        return held

    def copy(self, tokens: int, capacity: int) -> "KeyValues":
        """Of the first `tokens`."""
        copy = KeyValues(capacity)
        for layer, (keys, values) in self.layers.items():
            copy.write(layer, 0, keys[:, :, :tokens], values[:, :, :tokens])
        return copy


class Span:
    """The new tokens of one request in a pass. They go into `held` from `start` on.

    Up to `end` each sees all before it. The nodes of a tree may follow, of which row i sees node j if `tree[i, j]`.
    """

    def __init__(self, held: KeyValues, start: int, end: int, tree: torch.Tensor, block_tokens: int) -> None:
        self.size = end + len(tree) - start
        self._held = held
        self._start = start
        self._end = end
        self._tree = tree
        cuts = [start, *range(start - start % block_tokens + block_tokens, end, block_tokens), end]
        self._blocks = [*pairwise(cuts), *([(end, end + len(tree))] if len(tree) else [])]
        self._masks: dict[int, torch.Tensor] = {}

    def attend(
        self, layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float
    ) -> list[torch.Tensor]:
        """`queries` is (1, key heads, tokens, group, width), and so is each block of the result."""
        keys, values = self._held.write(layer, self._start, keys, values)
        results = []
        for first, last in self._blocks:
            block = queries[:, :, first - self._start : last - self._start]
            mask = self._mask(first, last, block) if last - first > 1 else None
            # The heads that share a key count as further rows, so no key is copied and every kernel takes the mask.
            result = torch.nn.functional.scaled_dot_product_attention(
                block.flatten(2, 3), keys[:, :, :last], values[:, :, :last], mask, scale=scale
            )
            results.append(result.unflatten(2, block.shape[2:4]))
        return results

    def _mask(self, first: int, last: int, block: torch.Tensor) -> torch.Tensor:
        if first not in self._masks:
            size = last - first
            seen = self._tree if first == self._end else torch.ones(size, size, dtype=torch.bool).tril()
            mask = block.new_zeros(size, last)
            mask[:, first:].masked_fill_(~seen.to(mask.device), -torch.inf)
            self._masks[first] = mask.repeat_interleave(block.shape[3], dim=0)
        return self._masks[first].to(block.device)


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: None, *, scaling: float, spans: list[Span], **_: Any
) -> tuple[torch.Tensor, None]:
    sizes = [span.size for span in spans]
    grouped = query.unflatten(1, (key.shape[1], -1)).transpose(2, 3).contiguous()
    parts = zip(spans, grouped.split(sizes, 2), key.split(sizes, 2), value.split(sizes, 2), strict=True)
    blocks = [block for span, *new in parts for block in span.attend(module.layer_idx, *new, scaling)]  # type: ignore
    return torch.cat(blocks, 2).transpose(1, 2).flatten(2, 3), None


transformers.AttentionInterface.register(IMPLEMENTATION, _attention)
