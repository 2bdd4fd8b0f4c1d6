"""The arguments of `vllm serve`. They follow the source of vLLM 0.32 and 0.35."""

import json
import re
import shlex
from typing import NamedTuple

from ...envs.errors import InputError
from ..settings import AgentSettings
from .chat_template import reads_date, with_fixed_date
from .checkpoint import Checkpoint
from .layouts import MERGE_IT, Adapter

_TILING_MODEL_TYPES = ("idefics3", "smolvlm")
_LORA_RANKS = (16, 32, 64, 128, 256, 320, 512)
"""What `--max-lora-rank` takes, from its default upwards."""
_TOWER_LAYER = re.compile(r"\.(visual|vision_\w+|connector|multi_modal_projector)\.")
_OTHERWISE = f"{MERGE_IT} Or use --backend transformers."


class Serving(NamedTuple):
    arguments: list[str]
    """They are recorded, so they are the same at every start."""
    chat_template: str | None
    """To give in a file, in place of the one that vLLM would find."""


def plan_serving(settings: AgentSettings, checkpoint: Checkpoint) -> Serving:
    try:
        own = shlex.split(settings.vllm_args or "")
    except ValueError as error:
        raise InputError(f"--vllm-args cannot be split into words: {error}. Check its quotes.") from None
    own_flags = {word.partition("=")[0].replace("_", "-") for word in own}
    arguments = [
        *("serve", checkpoint.base),
        # Otherwise the checkpoint's own top-k, top-p and penalties would shape replies unrecorded.
        *("--generation-config", "vllm"),
        # The longest window that fits the GPU. Qwen3-VL's full one does not fit a small card.
        *("--max-model-len", "auto"),
        "--enable-prompt-tokens-details",
        "--disable-uvicorn-access-log",
    ]
    if checkpoint.commit:
        arguments += ["--revision", checkpoint.commit, "--tokenizer-revision", checkpoint.commit]
    if settings.dtype:
        arguments += ["--dtype", settings.dtype]
    if settings.trust_remote_code:
        arguments += ["--trust-remote-code", *(["--code-revision", checkpoint.commit] if checkpoint.commit else [])]
    if checkpoint.model_type in _TILING_MODEL_TYPES:
        arguments += ["--mm-processor-kwargs", json.dumps({"do_image_splitting": settings.image_splitting})]
    if checkpoint.adapter:
        _require_servable(checkpoint.adapter, tower="--enable-tower-connector-lora" in own_flags)
        arguments += _adapter_arguments(checkpoint.adapter)
    template = None if own_flags & {"--chat-template", "--tokenizer"} else checkpoint.chat_template()
    replaced = template and (checkpoint.adapter or reads_date(template))
    return Serving(arguments + own, with_fixed_date(template) if template and replaced else None)


def _adapter_arguments(adapter: Adapter) -> list[str]:
    folder = str(adapter.folder)
    return [
        "--enable-lora",
        *("--lora-modules", json.dumps({"name": folder, "path": folder})),
        *("--max-lora-rank", str(next(rank for rank in _LORA_RANKS if rank >= adapter.rank))),
        *(("--tokenizer", folder) if adapter.has_tokenizer else ()),
    ]


def _require_servable(adapter: Adapter, tower: bool) -> None:
    """vLLM refuses other options of LoRA by itself, but it passes over layers of a vision tower in silence."""
    if adapter.config.peft_type != "LORA":
        raise InputError(f"vLLM applies only LoRA, and {adapter.folder} is {adapter.config.peft_type}. {_OTHERWISE}")
    if adapter.rank > _LORA_RANKS[-1]:
        raise InputError(
            f"{adapter.folder} has rank {adapter.rank}, and vLLM's limit is {_LORA_RANKS[-1]}. {_OTHERWISE}"
        )
    if adapter.weights.suffix != ".safetensors":
        raise InputError(f"{adapter.weights} cannot be checked for vLLM. Save the adapter again, as safetensors.")
    if not tower and (name := next(filter(_TOWER_LAYER.search, adapter.weight_names()), None)):
        raise InputError(
            f"{adapter.folder} also changes the vision tower ({name}), which vLLM would leave out. Where vLLM "
            f"supports it for this model, add --vllm-args=--enable-tower-connector-lora. {_OTHERWISE}"
        )
