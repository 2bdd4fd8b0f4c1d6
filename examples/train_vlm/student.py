"""Making a published SmolVLM or Qwen3-VL small enough to train on a CPU, and reading frames and chats as it does."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_HAS_BFLOAT16 = (
    torch.cuda.is_bf16_supported(including_emulation=False)
    if DEVICE.type == "cuda"
    else torch.cpu._is_avx512_bf16_supported()
)
DTYPE = torch.bfloat16 if _HAS_BFLOAT16 else torch.float32

_PROJECTIONS = {"idefics3": "model.connector.modality_projection.proj", "qwen3_vl": "model.visual.merger.linear_fc2"}
"""The linear layer that turns what the vision tower saw into the decoder's tokens."""
_COMPONENTS = 96
_FRAMES_AT_ONCE = 64 if DEVICE.type == "cuda" else 4


class Chat(NamedTuple):
    request: tuple[int, ...]
    answer: tuple[int, ...]
    """With the end of its turn."""
    positions: torch.Tensor
    """(1, tokens), or (3, 1, tokens) for Qwen, which counts time, rows and columns."""


class Row(NamedTuple):
    """A chat, and what the frozen vision tower made of its frame."""

    chat: Chat
    tokens: torch.Tensor
    """(levels, tokens, width): the decoder's input, and then what Qwen3-VL adds after its first layers."""
    components: torch.Tensor
    """(tokens, components): the projection's input, whitened."""


def shrink(name: str, pixels: int, vision_layers: int, text_layers: int, folder: Path) -> None:
    """Saves the first layers of a published model, with a processor for small frames. Play reads both from there."""
    config, processor = AutoConfig.from_pretrained(name), AutoProcessor.from_pretrained(name)
    if config.model_type not in _PROJECTIONS:
        raise SystemExit(f"{name} is a {config.model_type}. This recipe takes SmolVLM or Qwen3-VL.")
    vision, text, images = config.vision_config, config.text_config, processor.image_processor
    text.num_hidden_layers = min(text.num_hidden_layers, text_layers)
    if config.model_type == "idefics3":
        side, depth = vision.patch_size * config.scale_factor, vision.num_hidden_layers
        if pixels % side:
            raise SystemExit(f"One token of {name} is {side} pixels wide, so --pixels should be a multiple of that.")
        vision.num_hidden_layers = min(depth, vision_layers)
        images.do_resize = images.do_image_splitting = False
        images.max_image_size, processor.image_seq_len = {"longest_edge": pixels}, (pixels // side) ** 2
    else:
        depth, vision.depth = vision.depth, min(vision.depth, vision_layers)
        vision.deepstack_visual_indexes = [at for at in vision.deepstack_visual_indexes if at < vision.depth]
        images.size = {"shortest_edge": pixels**2 // 4, "longest_edge": pixels**2}  # Both are areas.
    model = AutoModelForImageTextToText.from_pretrained(name, config=config, dtype=torch.bfloat16)
    if vision_layers < depth:  # It was made for the output of a layer that is gone.
        model.get_submodule(_PROJECTIONS[config.model_type]).weight.data.zero_()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


class Student:
    """A shrunk model in training. Its projection stays as it is until it is saved, and `change` is learnt beside it."""

    def __init__(self, folder: Path) -> None:
        self.processor = AutoProcessor.from_pretrained(folder)
        self.model: Any = AutoModelForImageTextToText.from_pretrained(folder, dtype=DTYPE).to(DEVICE)
        self.projection = self.model.get_submodule(_PROJECTIONS[self.model.config.model_type])
        decoder, self._width = (
            self.model.requires_grad_(False).get_decoder(),
            self.model.config.vision_config.hidden_size,
        )
        decoder.layers.float()
        decoder.norm.float()
        torch.manual_seed(0)
        components = self.projection.in_features // self._width * min(_COMPONENTS, self._width)
        self.change = torch.nn.Linear(components, self.projection.out_features, bias=False).to(DEVICE)

    def chat(self, row: dict[str, Any]) -> Chat:
        """Of a row of `agent-eval export --format chat`."""

        def encoded(messages: list[Any], asking: bool) -> Any:
            text = self.processor.apply_chat_template(messages, add_generation_prompt=asking)
            return self.processor(text=text, images=[[_opened(row["images"][0]["bytes"])]], return_tensors="pt")

        request, whole = encoded(row["prompt"], True), encoded(row["prompt"] + row["completion"], False)
        ids, answer_at = whole["input_ids"][0].tolist(), request["input_ids"].shape[1]
        if ids[:answer_at] != request["input_ids"][0].tolist():
            raise SystemExit("The chat template writes a request otherwise once it is answered. Use an Instruct model.")
        end = ids.index(self.processor.tokenizer.eos_token_id, answer_at) + 1
        base = self.model.base_model
        positions = base.get_rope_index(**whole)[0] if hasattr(base, "get_rope_index") else torch.arange(end)[None]
        return Chat(tuple(ids[:answer_at]), tuple(ids[answer_at:end]), positions[..., :end])

    def pixels(self, frames: Sequence[bytes]) -> Any:
        return self.processor.image_processor([[_opened(frame)] for frame in frames], return_tensors="pt")

    def whitening(self, frames: Sequence[bytes]) -> torch.Tensor:
        """The main directions of the tower's output, each scaled to one size.

        Most of a frame is wall, so without this a few directions would dwarf those that show a distant monster.
        """
        patches = torch.cat([self._look(part)[1].flatten(0, 2).float().cpu() for part in _in_parts(frames)])
        sizes, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        return (directions / sizes.clamp_min(1e-4 * sizes[-1]).sqrt())[:, -_COMPONENTS:]

    def features(self, frames: Sequence[bytes], whitening: torch.Tensor) -> list[torch.Tensor]:
        """`Row.tokens` of all the frames, and their `Row.components`."""
        matrix, looks = whitening.to(DEVICE, DTYPE), map(self._look, _in_parts(frames))
        parts = [(tokens.cpu(), (patches @ matrix).flatten(2).cpu()) for tokens, patches in looks]
        return [torch.cat(column).bfloat16() for column in zip(*parts, strict=True)]

    def embed(self, rows: Sequence[Row], dropout: float = 0) -> torch.Tensor:
        """The frames as (levels, rows, tokens, width)."""
        top, *deeper = torch.stack([row.tokens for row in rows], 1).to(DEVICE, torch.float32)
        components = torch.stack([row.components for row in rows]).to(DEVICE, DTYPE)
        return torch.stack([top + self.change(torch.nn.functional.dropout(components, dropout)), *deeper])

    def save(self, whitening: torch.Tensor, folder: Path) -> None:
        """With `change` folded into the projection, it is an ordinary checkpoint. It cannot be trained further."""
        folded = self.change.weight.detach().cpu().unflatten(1, (-1, whitening.shape[1])) @ whitening.T
        self.projection.weight.data += folded.flatten(1).to(self.projection.weight)
        self.model.to(torch.bfloat16).save_pretrained(folder)
        self.processor.save_pretrained(folder)

    @torch.no_grad()
    def _look(self, frames: Sequence[bytes]) -> tuple[torch.Tensor, torch.Tensor]:
        """`Row.tokens`, and the projection's input as (frames, tokens, patches, width)."""
        seen, inputs = [], self.pixels(frames).to(DEVICE)
        with self.projection.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            output = self.model.base_model.get_image_features(**inputs, return_dict=True)
        levels = [output.pooler_output, *(output.get("deepstack_features") or ())]
        tokens = torch.stack([torch.stack(list(level)) for level in levels], 1)
        return tokens, seen[0].reshape(len(frames), tokens.shape[2], -1, self._width)


def _opened(frame: bytes) -> Image.Image:
    return Image.open(io.BytesIO(frame)).convert("RGB")


def _in_parts(frames: Sequence[bytes]) -> list[Sequence[bytes]]:
    return [frames[at : at + _FRAMES_AT_ONCE] for at in range(0, len(frames), _FRAMES_AT_ONCE)]
