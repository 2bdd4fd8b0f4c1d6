"""Short names for models."""

from typing import NamedTuple


class Alias(NamedTuple):
    id: str
    vision: bool


ALIASES = {
    "qwen": Alias("Qwen/Qwen3-VL-2B-Instruct", vision=True),
    "qwen-4b": Alias("Qwen/Qwen3-VL-4B-Instruct", vision=True),
    "qwen-8b": Alias("Qwen/Qwen3-VL-8B-Instruct", vision=True),
    "qwen-32b": Alias("Qwen/Qwen3-VL-32B-Instruct", vision=True),
    "qwen2.5-3b": Alias("Qwen/Qwen2.5-3B-Instruct", vision=False),
    "qwen2.5-7b": Alias("Qwen/Qwen2.5-7B-Instruct", vision=False),
    "smolvlm": Alias("HuggingFaceTB/SmolVLM-256M-Instruct", vision=True),
    "smollm": Alias("HuggingFaceTB/SmolLM2-135M-Instruct", vision=False),
    "smollm-1.7b": Alias("HuggingFaceTB/SmolLM2-1.7B-Instruct", vision=False),
    "smollm3": Alias("HuggingFaceTB/SmolLM3-3B", vision=False),
}


def model_id(name: str) -> str:
    alias = ALIASES.get(name.lower())
    return alias.id if alias else name


def known_alias(name: str) -> Alias | None:
    """By its short name or its id."""
    return next((alias for alias in ALIASES.values() if alias.id == model_id(name)), None)


def known_text_only(name: str) -> bool:
    return Alias(model_id(name), vision=False) in ALIASES.values()


def text_only_message(name: str) -> str:
    return (
        f"{model_id(name)} reads only text, but this prompt sends images. "
        "Use a vision model such as --model smolvlm or --model qwen, or --observation text."
    )
