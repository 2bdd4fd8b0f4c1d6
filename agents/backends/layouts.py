"""The folders that TRL, LLaMA-Factory, verl and PEFT leave. They are read here without torch."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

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


MERGE_IT = "Merge it into its base with PEFT's merge_and_unload, and pass the saved model."

_CONFIG = "adapter_config.json"
_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# A trainer's checkpoint also holds its optimizer and logs, which shape no reply.
_SHAPING = ("adapter_*", "*token*", "vocab.*", "merges.txt", "chat_template.*", "*processor_config.json")
# These change single layers, token by token. Other kinds add virtual tokens or need PEFT's own forward pass.
_KINDS = ("LORA", "IA3", "LOHA", "LOKR")
_UNSUPPORTED_OPTIONS = ("alora_invocation_tokens", "arrow_config", "layer_replication")


class AdapterConfig(BaseModel, extra="allow"):
    peft_type: str
    task_type: str | None = None
    base_model_name_or_path: str | None = None
    revision: str | None = None
    """Of the base."""
    r: int | None = None
    lora_alpha: float | None = None
    rank_pattern: dict[str, int] | None = None


@dataclass(frozen=True)
class Adapter:
    folder: Path
    weights: Path
    config: AdapterConfig

    @property
    def rank(self) -> int:
        """The largest of any layer."""
        return max([self.config.r or 0, *(self.config.rank_pattern or {}).values()])

    @property
    def has_tokenizer(self) -> bool:
        return (self.folder / "tokenizer_config.json").is_file() and holds(self.folder, VOCABULARIES)

    @property
    def has_processor(self) -> bool:
        return self.has_tokenizer and any(self.folder.glob("*processor_config.json"))

    @cached_property
    def sha256(self) -> str:
        """Of the names and contents of its weights, configuration, tokenizer and chat template."""
        digest = hashlib.sha256()
        for file in sorted({file for pattern in _SHAPING for file in self.folder.glob(pattern) if file.is_file()}):
            with file.open("rb") as content:
                digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()

    def details(self) -> dict[str, JsonValue]:
        return {"type": self.config.peft_type, "rank": self.rank or None, "sha256": self.sha256}

    def weight_names(self) -> list[str]:
        """From the header of a safetensors file, which is JSON after its length in eight bytes."""
        with self.weights.open("rb") as file:
            size = min(int.from_bytes(file.read(8), "little"), 100_000_000)  # The format's own limit.
            try:
                return [name for name in dict(json.loads(file.read(size))) if name != "__metadata__"]
            except (ValueError, TypeError):
                raise InputError(f"{self.weights} is not a safetensors file. Copy or save it again.") from None


def inner_adapter(folder: Path) -> Adapter | None:
    """One in a subfolder beside whole weights. verl's merger leaves that, with the weights those of the base."""
    found = (read_adapter(folder / name) for name in INNER_ADAPTERS if holds(folder, WHOLE_WEIGHTS))
    adapter = next(filter(None, found), None)
    named = adapter and adapter.config.base_model_name_or_path
    if adapter and named and Path(named).expanduser().resolve() != folder.resolve():
        raise InputError(
            f"{folder} holds whole weights and the adapter {adapter.folder.name}, which may or may not be merged into "
            f"them. Pass --model {adapter.folder} to apply it to {named}, or move it out to play the weights."
        )
    return adapter


def read_adapter(folder: Path) -> Adapter | None:
    """`None` if the folder holds no adapter."""
    if not (folder / _CONFIG).is_file():
        return None
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if holds(folder, WHOLE_WEIGHTS):
        if weights:
            raise InputError(f"{folder} holds both a whole model and an adapter. Give each a folder of its own.")
        return None
    if not weights:
        raise InputError(f"{folder} has {_CONFIG} but no {_WEIGHTS[0]}. Pass the whole folder that PEFT saved.")
    try:
        config = AdapterConfig.model_validate_json((folder / _CONFIG).read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{folder / _CONFIG} is not a PEFT configuration. Save the adapter again.") from None
    if config.peft_type not in _KINDS:
        raise InputError(
            f"{folder} is a {config.peft_type} adapter, and only {', '.join(_KINDS)} can be applied. Pass a model "
            "that it has been merged into, or serve it yourself and pass --base-url."
        )
    if option := next((name for name in _UNSUPPORTED_OPTIONS if getattr(config, name, None)), None):
        raise InputError(f"{folder} uses {option}, which cannot be applied. Serve it yourself and pass --base-url.")
    if config.peft_type == "LORA" and config.lora_alpha == 0:
        raise InputError(
            f"{folder / _CONFIG} has lora_alpha 0, as verl's merger writes it, so the adapter would change nothing. "
            "Set it to the value that you trained with."
        )
    if config.task_type not in (None, "CAUSAL_LM", "SEQ_2_SEQ_LM"):
        raise InputError(f"{folder} was trained for {config.task_type}, not to write text. Pass another adapter.")
    return Adapter(folder, weights, config)
