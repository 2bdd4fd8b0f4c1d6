"""The images of a prompt: where they stand, what tells them apart, and their features."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .chat import EncodedPrompt
from .recent import Recent


@dataclass(frozen=True)
class Tile:
    """An image, or a piece that the processor cut from one. It fills a run of placeholder tokens."""

    start: int
    end: int
    identity: int
    """A hash of what the vision tower gets. It is negative, so it equals no token."""
    inputs: dict[str, torch.Tensor]


def find_tiles(prompt: EncodedPrompt, config: Any) -> list[Tile]:
    inputs = prompt.inputs
    if "pixel_values" not in inputs:
        return []
    if "image_grid_thw" in inputs:  # Qwen: the patches of all images in one list.
        grids = inputs["image_grid_thw"]
        columns = {
            "pixel_values": inputs["pixel_values"].split(grids.prod(1).tolist()),
            "image_grid_thw": grids.split(1),
        }
    else:  # Idefics3: (1, tiles, ...).
        columns = {
            name: inputs[name].split(1, 1) for name in ("pixel_values", "pixel_attention_mask") if name in inputs
        }
    placeholders = np.array(prompt.tokens) == config.image_token_id
    runs = np.flatnonzero(np.diff(placeholders, prepend=False, append=False)).reshape(-1, 2).tolist()
    tiles = []
    for (start, end), *tensors in zip(runs, *columns.values(), strict=True):
        digest = hashlib.sha256()
        for tensor in tensors:
            digest.update(tensor.contiguous().numpy())
        identity = -1 - (int.from_bytes(digest.digest()[:8]) >> 1)
        tiles.append(Tile(start, end, identity, dict(zip(columns, tensors, strict=True))))
    return tiles


class VisionTower:
    """Keeps recent features, because a frame comes back in the history at another position."""

    def __init__(self, model: Any, step_images: int, max_bytes: int) -> None:
        self._model = model
        self._step_images = step_images
        self._recent: Recent[torch.Tensor] = Recent(max_bytes, max_entries=1024)

    def features(self, tiles: Sequence[Tile]) -> list[torch.Tensor]:
        """For each tile (levels, tokens, width): its embeddings, then what Qwen3-VL adds after its first layers."""
        known = {tile.identity: found for tile in tiles if (found := self._recent.get(tile.identity)) is not None}
        new = list({tile.identity: tile for tile in tiles if tile.identity not in known}.values())
        for first in range(0, len(new), self._step_images):
            group = new[first : first + self._step_images]
            inputs = {
                name: torch.cat([t.inputs[name] for t in group]).to(self._model.device) for name in group[0].inputs
            }
            output = self._model.base_model.get_image_features(**inputs, return_dict=True)
            levels = [output.pooler_output, *(output.get("deepstack_features") or ())]
            for index, tile in enumerate(group):
                rows = [level[index].to(self._model.device, self._model.dtype).flatten(0, -2) for level in levels]
                known[tile.identity] = stacked = torch.stack(rows)
                self._recent.put(tile.identity, stacked, stacked.nbytes)
        return [known[tile.identity] for tile in tiles]

    def shrink(self) -> None:
        self._recent.shrink()
        self._step_images = max(1, self._step_images // 2)
