"""Loading a checkpoint, with one clear message for each way that it can fail."""

import sys
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from ....envs.errors import AgentEvalError, InputError
from ...settings import AgentSettings
from ..chat_template import with_fixed_date
from ..checkpoint import Checkpoint, cannot_fetch
from .device import best_device, default_dtype


class Loaded(NamedTuple):
    model: Any
    processor: Any
    """The tokenizer, for a text model."""
    device: str


def load(settings: AgentSettings, checkpoint: Checkpoint) -> Loaded:
    if settings.device not in (None, "auto"):
        try:
            torch.empty(0, device=settings.device)
        except (RuntimeError, AssertionError):  # A build of torch without CUDA asserts.
            raise InputError(f"--device {settings.device} is not available. Use {best_device()}.") from None
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        return _read(settings, checkpoint)
    except AgentEvalError:
        raise
    except Exception as error:  # Each file format and architecture fails in its own way.
        if isinstance(error.__cause__ or error, HfHubHTTPError | EntryNotFoundError):
            raise cannot_fetch(checkpoint.id, error) from None
        if "trust_remote_code" in str(error) and not settings.trust_remote_code:
            raise InputError(
                f"{checkpoint.id} needs Python code of its own. If you trust it, pass --trust-remote-code."
            ) from None
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise InputError(
            f"transformers {transformers.__version__} cannot load {checkpoint.id}: {cause}. "
            "Check that the checkpoint is complete, or serve the model and pass --base-url."
        ) from error


def _read(settings: AgentSettings, checkpoint: Checkpoint) -> Loaded:
    device = settings.device or best_device()
    source: dict[str, Any] = {"revision": checkpoint.commit, "trust_remote_code": settings.trust_remote_code}
    processor_class = transformers.AutoProcessor if checkpoint.vision else transformers.AutoTokenizer
    model_class = transformers.AutoModelForImageTextToText if checkpoint.vision else transformers.AutoModelForCausalLM
    processor: Any = processor_class.from_pretrained(checkpoint.id, **source)
    templates = processor.chat_template
    if not (template := templates.get("default") if isinstance(templates, dict) else templates):
        raise InputError(f"{checkpoint.id} has no chat template. Use its instruction-tuned version.")
    processor.chat_template = with_fixed_date(template)
    if checkpoint.vision and hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = settings.image_splitting
    own = transformers.AutoConfig.from_pretrained(checkpoint.id, **source).dtype
    dtype = settings.dtype or default_dtype(device, own)
    loaded: Any = model_class.from_pretrained(
        checkpoint.id, dtype=dtype, device_map=device, output_loading_info=True, **source
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{checkpoint.id} lacks {len(missing)} of its weights, such as {missing[0]}, so they would be random. "
            "Pass a complete checkpoint."
        )
    return Loaded(model, processor, device)
