"""A model in this process, through transformers and the model's own chat template and processor."""

import asyncio
import io
import sys
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

import anyio.to_thread
import torch
import transformers
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from PIL import Image

from ...envs.errors import AgentEvalError, FatalModelError, InputError, ModelError
from ...prompts.messages import Message, Picture
from ..core import PlayerInfo, Reply, Request
from ..settings import AgentSettings
from .checkpoint import Checkpoint, cannot_fetch
from .context_window import window_filled

_IMAGE_SETTINGS = ("do_image_splitting", "size", "max_image_size", "patch_size", "merge_size")


class _SeededSampler(transformers.LogitsProcessor):
    """Draws each token from a generator of its own, so a reply depends on its seed and on no global state."""

    def __init__(self, temperature: float, top_p: float | None, seed: int) -> None:
        self._temperature = temperature
        self._nucleus = transformers.TopPLogitsWarper(top_p) if top_p else None
        self._generator = torch.Generator().manual_seed(seed)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        logits = scores.cpu() / self._temperature
        if self._nucleus:
            logits = self._nucleus(input_ids, logits)
        token = torch.multinomial(logits.softmax(-1), 1, generator=self._generator)
        return torch.full_like(scores, -torch.inf).scatter(-1, token.to(scores.device), 0.0)


class TransformersBackend:
    concurrency = 1

    def __init__(self, settings: AgentSettings, checkpoint: Checkpoint) -> None:
        self._settings = settings
        self._vision = checkpoint.vision
        self._turn = asyncio.Lock()
        self.closing = threading.Event()
        device = settings.device or _best_device()
        source: dict[str, Any] = {"revision": checkpoint.commit, "trust_remote_code": False}
        processor_class = transformers.AutoProcessor if self._vision else transformers.AutoTokenizer
        model_class = transformers.AutoModelForImageTextToText if self._vision else transformers.AutoModelForCausalLM
        self._processor: Any = processor_class.from_pretrained(checkpoint.id, **source)
        if not self._processor.chat_template:
            raise InputError(f"{checkpoint.id} has no chat template. Use its instruction-tuned version.")
        self._tokenizer: Any = self._processor.tokenizer if self._vision else self._processor
        # Most CPUs have no fast half-precision arithmetic.
        dtype = settings.dtype or ("float32" if device == "cpu" else "auto")
        loaded: Any = model_class.from_pretrained(
            checkpoint.id, dtype=dtype, device_map=device, output_loading_info=True, **source
        )
        self._model, report = loaded
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{checkpoint.id} lacks {len(missing)} of its weights, such as {missing[0]}, so they would be random. "
                "Pass a complete checkpoint."
            )
        self._window: int | None = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        self._ends = self._neutralise_generation_config()
        self.info = PlayerInfo(
            id=checkpoint.id,
            backend="transformers",
            revision=checkpoint.commit,
            details={
                "architecture": type(self._model).__name__,
                "processor": type(self._processor).__name__,
                "device": device,
                "dtype": str(self._model.dtype).removeprefix("torch."),
                "image": self._set_up_images() if self._vision else None,
            },
            packages=("torch", "torchvision", "transformers", "tokenizers"),
        )

    def _neutralise_generation_config(self) -> list[int]:
        """Checkpoints bring their own top-k, top-p and penalties. Only the recorded settings may shape a reply."""
        own = self._model.generation_config.eos_token_id
        ends = [
            end for end in (*(own if isinstance(own, list) else [own]), self._tokenizer.eos_token_id) if end is not None
        ]
        self._model.generation_config = transformers.GenerationConfig(
            eos_token_id=ends or None, pad_token_id=ends[0] if ends else None, do_sample=False
        )
        return ends

    def _set_up_images(self) -> dict[str, Any]:
        images = self._processor.image_processor
        if hasattr(images, "do_image_splitting"):
            images.do_image_splitting = self._settings.image_splitting
        return {name: value for name, value in images.to_dict().items() if name in _IMAGE_SETTINGS}

    async def complete(self, request: Request) -> Reply:
        async with self._turn:
            try:
                return await asyncio.to_thread(self._generate, request)
            except ModelError:
                raise
            except torch.OutOfMemoryError:
                raise FatalModelError("The device is out of memory. Lower --history or use a smaller model.") from None
            except Exception as error:  # Chat templates, processors and kernels each raise their own kinds.
                raise ModelError(f"transformers failed with {type(error).__name__}: {error}") from error

    def _generate(self, request: Request) -> Reply:
        settings = request.sampling
        assert settings.max_tokens and settings.temperature is not None
        started = time.perf_counter()
        inputs = self._encode(request.messages, settings.thinking)
        prompt_tokens = inputs["input_ids"].shape[1]
        room = min(settings.max_tokens, self._window - prompt_tokens) if self._window else settings.max_tokens
        tokens = self._sample(inputs, room, request) if room > 0 else []
        text: str = self._tokenizer.decode(tokens, skip_special_tokens=True)
        stop_at = min((text.index(stop) for stop in settings.stop if stop in text), default=None)
        finished = stop_at is not None or (bool(tokens) and tokens[-1] in self._ends)
        if not finished and self._window and room < settings.max_tokens:
            raise window_filled(prompt_tokens, settings.max_tokens, self._window, request.history)
        text = text[:stop_at]
        # Where the chat template opens the reasoning block, a reply that never closes it is all reasoning.
        opened = self._tokenizer.decode(inputs["input_ids"][0, -8:]).rstrip().endswith("<think>")
        all_reasoning = opened and "</think>" not in text
        return Reply(
            text="" if all_reasoning else text,
            reasoning=text if all_reasoning else None,
            finish_reason="stop" if finished else "length",
            prompt_tokens=prompt_tokens,
            completion_tokens=len(tokens),
            model_s=time.perf_counter() - started,
        )

    def _encode(self, messages: Sequence[Message], switch: bool | None) -> Any:
        chat = [
            {"role": m.role, "content": list(map(_part, m.parts or [""])) if self._vision else m.text} for m in messages
        ]
        thinking = {} if switch is None else {"enable_thinking": switch}
        # A reply that comes back in the history may spell a special token, such as the image placeholder.
        spells_special = any(token in m.text for m in messages for token in self._special_tokens)
        inputs = self._processor.apply_chat_template(
            chat,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            sanitize_control_tokens=spells_special or None,
            **thinking,
        )
        return inputs.to(self._model.device, self._model.dtype) if self._vision else inputs.to(self._model.device)

    @cached_property
    def _special_tokens(self) -> list[str]:
        return [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]

    def _sample(self, inputs: Any, room: int, request: Request) -> list[int]:
        settings, seed = request.sampling, request.seed
        start = inputs["input_ids"].shape[1]

        def should_stop(input_ids: Any, scores: Any, **_: Any) -> bool:
            written = self._tokenizer.decode(input_ids[0, start:]) if settings.stop else ""
            return self.closing.is_set() or any(stop in written for stop in settings.stop)

        samplers = [_SeededSampler(settings.temperature, settings.top_p, seed)] if settings.temperature else []
        with torch.inference_mode():
            output = self._model.generate(
                **inputs, max_new_tokens=room, logits_processor=samplers, stopping_criteria=[should_stop]
            )
        return output[0, start:].tolist()


def _part(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "image": Image.open(io.BytesIO(part.frame.data)).convert("RGB")}


def _best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def _load(settings: AgentSettings, checkpoint: Checkpoint) -> TransformersBackend:
    if settings.device not in (None, "auto"):
        try:
            torch.empty(0, device=settings.device)
        except (RuntimeError, AssertionError):  # A build of torch without CUDA asserts.
            raise InputError(f"--device {settings.device} is not available. Use {_best_device()}.") from None
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        return TransformersBackend(settings, checkpoint)
    except AgentEvalError:
        raise
    except Exception as error:  # Each file format and architecture fails in its own way.
        if isinstance(error.__cause__ or error, HfHubHTTPError | EntryNotFoundError):
            raise cannot_fetch(checkpoint.id, error) from None
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise InputError(
            f"transformers {transformers.__version__} cannot load {checkpoint.id}: {cause}. "
            "Check that the checkpoint is complete, or serve the model and pass --base-url."
        ) from error


@asynccontextmanager
async def open_backend(settings: AgentSettings, checkpoint: Checkpoint) -> AsyncIterator[TransformersBackend]:
    # A download cannot be interrupted, so Ctrl-C leaves its thread behind.
    backend = await anyio.to_thread.run_sync(_load, settings, checkpoint, abandon_on_cancel=True)
    try:
        yield backend
    finally:
        backend.closing.set()
