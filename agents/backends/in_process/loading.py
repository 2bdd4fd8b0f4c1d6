"""Loading a checkpoint, with one clear message for each way that it can fail."""

import logging
import sys
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from ....envs.errors import AgentEvalError, InputError, require_extra
from ...settings import AgentSettings
from ..chat_template import default_template, no_chat_template, with_fixed_date
from ..checkpoint import Checkpoint, cannot_fetch
from ..gpus import nvidia_gpus
from ..layouts import MERGE_IT, Adapter
from .device import best_device, default_dtype, out_of_memory

logger = logging.getLogger(__name__)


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
    if settings.device in (None, "auto") and best_device() == "cpu" and (gpus := nvidia_gpus()):
        logger.warning(
            "torch cannot use %s, so the model runs on the CPU. `agent-eval doctor` says how to mend that.", gpus[0]
        )
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        return _read(settings, checkpoint)
    except AgentEvalError:
        raise
    except Exception as error:  # Each file format and architecture fails in its own way.
        if isinstance(error.__cause__ or error, HfHubHTTPError | EntryNotFoundError):
            raise cannot_fetch(checkpoint.base, error) from None
        if isinstance(error, ImportError) and "num2words" in str(error):
            require_extra("transformers", checkpoint.id, "num2words")
        if "trust_remote_code" in str(error) and not settings.trust_remote_code:
            raise InputError(
                f"{checkpoint.id} needs Python code of its own. If you trust it, pass --trust-remote-code."
            ) from None
        raise InputError(
            f"transformers {transformers.__version__} cannot load {checkpoint.id}: {_cause(error)}. "
            "Check that the checkpoint is complete, or serve the model and pass --base-url."
        ) from error


def _read(settings: AgentSettings, checkpoint: Checkpoint) -> Loaded:
    device = settings.device or best_device()
    source: dict[str, Any] = {"revision": checkpoint.commit, "trust_remote_code": settings.trust_remote_code}
    model_class = transformers.AutoModelForImageTextToText if checkpoint.vision else transformers.AutoModelForCausalLM
    processor = _processor(checkpoint, source, bool(settings.completions))
    if checkpoint.vision and hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = settings.image_splitting
    config = transformers.AutoConfig.from_pretrained(checkpoint.base, **source)
    # Qwen3-VL states it only for its decoder.
    dtype = settings.dtype or default_dtype(device, config.dtype or config.get_text_config().dtype)
    loaded: Any = model_class.from_pretrained(
        checkpoint.base, dtype=dtype, device_map=device, output_loading_info=True, **source
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{checkpoint.base} lacks {len(missing)} of its weights, such as {missing[0]}, so they would be random. "
            "Pass a complete checkpoint."
        )
    if checkpoint.adapter:
        _apply(checkpoint.adapter, model, processor.tokenizer if checkpoint.vision else processor)
    return Loaded(model, processor, device)


def _processor(checkpoint: Checkpoint, source: dict[str, Any], completions: bool) -> Any:
    """What an adapter was saved with replaces the base's."""
    adapter, auto = checkpoint.adapter, transformers.AutoProcessor if checkpoint.vision else transformers.AutoTokenizer
    processor: Any
    if adapter and (adapter.has_processor if checkpoint.vision else adapter.has_tokenizer):
        processor = auto.from_pretrained(adapter.folder, **source)
    else:
        processor = auto.from_pretrained(checkpoint.base, **source)
        if adapter and adapter.has_tokenizer:
            processor.tokenizer = transformers.AutoTokenizer.from_pretrained(adapter.folder, **source)
    template = checkpoint.chat_template() if adapter else default_template(processor.chat_template)
    if not (template or completions):
        raise InputError(no_chat_template(checkpoint.id))
    processor.chat_template = template and with_fixed_date(template)
    return processor


def _apply(adapter: Adapter, model: Any, tokenizer: Any) -> None:
    """Puts its layers into `model`. Merged into bfloat16 weights, a small update would be lost in rounding."""
    require_extra("transformers", "An adapter", "peft")
    import peft

    rows = model.get_input_embeddings().num_embeddings
    if adapter.has_tokenizer and len(tokenizer) > rows:
        raise InputError(
            f"The tokenizer of {adapter.folder} has {len(tokenizer)} tokens, and its base has {rows}. {MERGE_IT}"
        )
    try:
        peft.PeftModel.from_pretrained(model, adapter.folder, torch_device="cpu", strict_adapter_check="error")
    except Exception as error:
        if out_of_memory(error):
            raise
        raise InputError(
            f"The adapter {adapter.folder} does not load onto {model.name_or_path}: {_cause(error)}. Check that its "
            "files are whole, and that its adapter_config.json names the base that it was trained on."
        ) from error
    model.eval()  # The new layers are made in training mode, with their dropout on.


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:400].rstrip(".")
