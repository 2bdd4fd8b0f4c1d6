"""Choosing a back end and opening it. Each is imported only when it is chosen."""

import logging
import os
import shutil
import subprocess
from contextlib import AbstractAsyncContextManager

from pydantic import ValidationError

from ...envs.errors import InputError, require_extra
from ...envs.settings import flag
from ..aliases import known_text_only, text_only_message
from ..core import Backend
from ..settings import AgentSettings, BackendSettings

logger = logging.getLogger(__name__)

_SETTINGS_OF = {
    "transformers": ("revision", "device", "dtype", "image_splitting"),
    "vllm": ("revision", "dtype", "image_splitting", "vllm_args", "omit", "timeout_s", "retries"),
    "openai": ("base_url", "omit", "timeout_s", "retries"),
    "python": ("checkpoint", "deterministic"),
    "baseline": (),
}
_NO_MODEL = {"baseline": "a baseline", "python": "a Python policy"}


def reject_unused_settings(settings: AgentSettings, backend: str) -> None:
    """A setting that is recorded but has no effect would misdescribe the run."""
    for name, field in BackendSettings.model_fields.items():
        used = name in _SETTINGS_OF[backend] or (name == "backend" and backend not in _NO_MODEL)
        if not used and getattr(settings, name) != field.default:
            player = _NO_MODEL.get(backend, f"the {backend} back end")
            raise InputError(f"{flag(name)} has no meaning for {player}. Leave it out.")


def choose_backend(settings: AgentSettings) -> dict[str, str | None]:
    """The settings that `auto` and the environment leave open: `backend` and `base_url`."""
    backend, base_url = settings.backend, settings.base_url
    if backend == "auto":
        backend, why = ("openai", "--base-url is given") if base_url else _local_backend(settings)
        logger.info("Back end: %s, because %s.", backend, why)
    reject_unused_settings(settings, backend)
    if backend == "openai" and not base_url:
        try:
            base_url = BackendSettings(
                base_url=os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
            ).base_url
        except ValidationError:
            raise InputError("OPENAI_BASE_URL should be an address such as http://localhost:8000/v1.") from None
    return {"backend": backend, "base_url": base_url}


def _local_backend(settings: AgentSettings) -> tuple[str, str]:
    from .vllm_server import find_vllm

    if settings.device:
        return "transformers", "--device is given"
    if not find_vllm():
        return "transformers", "vLLM is not installed"
    if not _has_gpu():
        return "transformers", "there is no NVIDIA GPU for vLLM"
    return "vllm", "it is installed and there is a GPU"


def _has_gpu() -> bool:
    """Asks the driver, because torch takes seconds to import and may be in vLLM's environment only."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).stdout.startswith(b"GPU")


def open_backend(settings: AgentSettings, images: bool) -> AbstractAsyncContextManager[Backend]:
    """`images` says whether the prompt sends any."""
    if images and known_text_only(settings.model):
        raise InputError(text_only_message(settings.model))
    if settings.backend == "openai":
        from . import openai_api

        return openai_api.open_backend(settings)

    from .checkpoint import find_checkpoint

    if settings.backend == "vllm":
        from . import vllm_server

        vllm_server.require_vllm()
        return vllm_server.open_backend(settings, find_checkpoint(settings, images))

    checkpoint = find_checkpoint(settings, images)
    require_extra("transformers", "The transformers back end", "transformers", "torch", "torchvision", "accelerate")
    logger.info("Loading %s.", checkpoint.id)
    from . import in_process

    return in_process.open_backend(settings, checkpoint)
