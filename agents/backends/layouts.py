"""The folders that trainers leave: TRL and LLaMA-Factory through transformers' `Trainer`, and verl."""

import re
from pathlib import Path

from ...envs.errors import InputError

WHOLE_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
VOCABULARIES = ("tokenizer.json", "vocab.json", "tokenizer.model", "tekken.json", "tiktoken.model", "vocab.txt")
"""Without one of these, transformers makes an empty tokenizer and says nothing."""
INNER_ADAPTERS = ("lora_adapter", "adapter", "lora")
"""Subfolders. verl writes the first."""
_ANY_WEIGHTS = ("*.safetensors", "pytorch_model.bin", "pytorch_model-*.bin", "consolidated*")


def holds(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def require_weights(folder: Path) -> None:
    """Raises `InputError` with the way to a model that can be played, unless the folder is one."""
    if holds(folder, _ANY_WEIGHTS):
        return
    around = [folder, folder / "actor", *[folder.parent] * (folder.name == "huggingface")]
    for actor in (each for each in around if holds(each, ("model_world_size_*_rank_*.pt", "dist_ckpt"))):
        if (adapter := actor / "lora_adapter").is_dir():
            raise InputError(f"{folder} holds verl's shards and its adapter. Pass --model {adapter}.")
        if holds(whole := actor / "huggingface", WHOLE_WEIGHTS):
            raise InputError(f"{folder} holds verl's shards and a whole model. Pass --model {whole}.")
        backend = "megatron" if (actor / "dist_ckpt").exists() else "fsdp"
        raise InputError(
            f"The weights in {actor} are verl's shards. Run `python -m verl.model_merger merge --backend {backend} "
            f"--local_dir {actor} --target_dir FOLDER`, and pass --model FOLDER."
        )
    if (folder / "zero_to_fp32.py").exists():
        raise InputError(f"The weights in {folder} are DeepSpeed's shards. Gather them with its zero_to_fp32.py.")
    if holds(folder, ("pytorch_model_fsdp*",)):
        raise InputError(f"The weights in {folder} are FSDP's shards. Gather them with `accelerate merge-weights`.")
    steps = {
        int(found[1]): each
        for each in folder.iterdir()
        if (found := re.fullmatch(r"(?:checkpoint-|global_step_)(\d+)", each.name))
    }
    if steps:
        raise InputError(
            f"{folder} holds only the checkpoints of a training run. Name one, such as {steps[max(steps)]}."
        )
    if (folder / "config.json").exists():
        raise InputError(f"{folder} has a configuration and no weights. Pass a folder written by save_pretrained.")
