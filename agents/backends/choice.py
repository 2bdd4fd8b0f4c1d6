"""Choosing a back end and opening it. Each is imported only when it is chosen."""

import logging
import os
from contextlib import AbstractAsyncContextManager, suppress

from pydantic import ValidationError

from ...envs.errors import AgentEvalError, InputError, ModelError, require_extra
from ...envs.settings import flag
from ..aliases import known_alias, known_text_only, model_id, text_only_message
from ..core import Backend, PlayerInfo
from ..settings import AgentSettings, BackendSettings, UsedBy
from .chat_template import no_thinking_switch, require_tools
from .checkpoint import find_checkpoint
from .gpus import nvidia_gpus

logger = logging.getLogger(__name__)

_NO_MODEL = {"baseline": "a baseline", "python": "a Python policy"}


def unused_settings(backend: str) -> list[str]:
    """`backend` may also be one of the two kinds of player that are no model."""
    marks = ((name, mark) for name, field in AgentSettings.model_fields.items() for mark in field.metadata)
    return [name for name, mark in marks if isinstance(mark, UsedBy) and backend not in mark]


def reject_unused_settings(settings: AgentSettings, backend: str) -> None:
    """A setting that is recorded but has no effect would misdescribe the run."""
    for name in unused_settings(backend):
        if getattr(settings, name) != AgentSettings.model_fields[name].default:
            player = _NO_MODEL.get(backend, f"the {backend} back end")
            raise InputError(f"{flag(name)} has no meaning for {player}. Leave it out.")


def choose_backend(settings: AgentSettings, tools: bool = False) -> dict[str, object]:
    """The settings that `auto`, the environment and the checkpoint decide."""
    backend, base_url = settings.backend, settings.base_url
    if backend == "auto":
        backend, why = ("openai", "--base-url is given") if base_url else _local_backend(settings, tools)
        logger.info("Back end: %s, because %s.", backend, why)
    reject_unused_settings(settings, backend)
    if backend == "openai":
        return {"backend": backend, "base_url": base_url or _usual_address()}
    if "image_splitting" in settings.model_fields_set or known_alias(settings.model):
        return {"backend": backend}

    return {"backend": backend, "image_splitting": find_checkpoint(settings).splits_images()}


def _usual_address() -> str:
    try:
        return BackendSettings(base_url=os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").base_urls[0]
    except ValidationError:
        raise InputError("OPENAI_BASE_URL should be an address such as http://localhost:8000/v1.") from None


def _local_backend(settings: AgentSettings, tools: bool) -> tuple[str, str]:
    """vLLM, where it is at hand and can do this run."""
    from .vllm_server import find_vllm

    if not find_vllm():
        return "transformers", "vLLM is not installed"
    if settings.vllm_args:
        return "vllm", "--vllm-args is given"
    if not nvidia_gpus():
        return "transformers", "there is no NVIDIA GPU for vLLM"
    try:
        reject_unused_settings(settings, "vllm")
        _require_servable(settings, tools)
    except InputError as error:
        return "transformers", f"vLLM cannot do this run ({str(error).partition('. ')[0]})"
    return "vllm", "it is installed and there is a GPU"


def _require_servable(settings: AgentSettings, tools: bool) -> None:
    from .vllm_arguments import plan_serving

    _require_no_scores(settings)
    own = (settings.vllm_args or "").replace("_", "-")
    if tools and not ("--enable-auto-tool" in own or "--config" in own):
        raise InputError(
            "vLLM takes tools only with a parser for the model's calls. For Qwen, add "
            "--vllm-args='--enable-auto-tool-choice --tool-call-parser hermes'."
        )
    plan_serving(settings, find_checkpoint(settings))


def _require_no_scores(settings: AgentSettings) -> None:
    if settings.decode == "score":
        raise InputError(
            "--decode score needs the likelihood of every legal action from one pass, which a chat server does not "
            "give. Use --backend transformers, or --decode constrained."
        )


async def reads_only_text(settings: AgentSettings) -> bool:
    """As far as that can be known with no request to the model."""
    if alias := known_alias(settings.model):
        return not alias.vision
    if settings.backend == "openai" or settings.base_url:
        from .servers import serves_only_text

        return await serves_only_text(settings.changed({"base_url": settings.base_url or _usual_address()}))

    return not find_checkpoint(settings).vision


def check_model(settings: AgentSettings, images: bool, tools: bool = False) -> str | None:
    """Raise for whatever can be known before the model is loaded. Returns the fingerprint of local weights."""
    if images and known_text_only(settings.model):
        raise InputError(text_only_message(settings.model))
    if settings.backend != "transformers":
        _require_no_scores(settings)
    if settings.backend == "openai":
        return None

    from .vllm_server import require_vllm

    if settings.backend == "vllm":
        require_vllm()
    checkpoint = find_checkpoint(settings)
    if images and not checkpoint.vision:
        raise InputError(text_only_message(checkpoint.id))
    vllm_args = (settings.vllm_args or "").replace("_", "-")
    if tools and "--chat-template" not in vllm_args:
        require_tools(checkpoint.chat_template(), checkpoint.id)
    checkpoint.require_whole(tokenizer="--tokenizer" not in vllm_args and not settings.trust_remote_code)
    if settings.backend == "vllm":
        _require_servable(settings, tools)
    if settings.backend == "transformers":
        require_extra("transformers", "The transformers back end")
    return checkpoint.fingerprint()


async def require_thinking_switch(settings: AgentSettings) -> None:
    """As far as the chat template can be seen. A server that cannot be reached is reported when it is opened."""
    if settings.backend == "openai":
        from .servers import connect

        with suppress(ModelError):
            async with connect(settings) as servers:
                await servers[0].check()
                await servers[0].require_thinking_switch()
        return

    checkpoint, replaced = find_checkpoint(settings), "chat-template" in (settings.vllm_args or "").replace("_", "-")
    if not replaced and (template := checkpoint.chat_template()) and "enable_thinking" not in template:
        raise InputError(no_thinking_switch(checkpoint.id))


async def unloaded_player(settings: AgentSettings) -> PlayerInfo:
    """What is known of a model before it is loaded. A server that cannot be reached is reported when it is opened."""
    if settings.backend == "openai":
        with suppress(AgentEvalError):
            async with open_backend(settings) as backend:
                return backend.info
    return PlayerInfo(id=settings.model, backend=settings.backend)


def model_key(settings: AgentSettings) -> str:
    """Runs with the same key can share an opened back end."""
    names = (name for name in BackendSettings.model_fields if name != "cache")
    return repr([model_id(settings.model), *(getattr(settings, name) for name in names)])


def open_backend(settings: AgentSettings) -> AbstractAsyncContextManager[Backend]:
    """For settings that have passed `check_model`."""
    if settings.backend == "openai":
        from . import servers

        return servers.open_backend(settings)

    checkpoint = find_checkpoint(settings)
    if settings.backend == "vllm":
        from . import vllm_server

        return vllm_server.open_backend(settings, checkpoint)

    logger.info("Loading %s.", checkpoint.id)
    from . import in_process

    return in_process.open_backend(settings, checkpoint)


async def require_server(settings: AgentSettings) -> None:
    """Opening a server checks it, and costs nothing. A local model is left unloaded."""
    if settings.backend == "openai":
        async with open_backend(settings):
            pass
