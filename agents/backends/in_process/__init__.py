"""A model in this process, through transformers and the model's own chat template and processor.

`batch` takes requests in and steps them together. For each, `decoding` asks for logits and chooses tokens. A `Runner`
answers those questions: `packed` for many requests in one pass, or `plain` for architectures that it does not know.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from ...core import PlayerInfo, Reply, Request
from ...settings import AgentSettings
from ..chat_template import date_details
from ..checkpoint import Checkpoint
from .batch import Batch
from .chat import Chat
from .device import limits_of
from .loading import load
from .packed import PackedRunner, why_not_packed
from .plain import PlainRunner

logger = logging.getLogger(__name__)


_IMAGE_SETTINGS = ("do_image_splitting", "size", "max_image_size", "patch_size", "merge_size")


class TransformersBackend:
    def __init__(self, settings: AgentSettings, checkpoint: Checkpoint) -> None:
        model, processor, device = load(settings, checkpoint)
        images = processor.image_processor.to_dict() if checkpoint.vision else None
        obstacle = why_not_packed(model)
        if obstacle:
            logger.info("%s answers one request at a time, because %s.", checkpoint.id, obstacle)
        limits = limits_of(model.device)
        runner = PlainRunner(model) if obstacle else PackedRunner(model, limits)
        self.batch = Batch(Chat(processor, model), runner)
        self.concurrency = 1 if obstacle else limits.episodes
        self.info = PlayerInfo(
            id=checkpoint.id,
            backend="transformers",
            revision=checkpoint.commit,
            details={
                "architecture": type(model).__name__,
                "processor": type(processor).__name__,
                "device": device,
                "dtype": str(model.dtype).removeprefix("torch."),
                "path": f"plain, because {obstacle}" if obstacle else "batched",
                "attention": model.config._attn_implementation if obstacle else "sdpa",
                "image": images and {name: value for name, value in images.items() if name in _IMAGE_SETTINGS},
                **checkpoint.details(),
                **date_details(processor.chat_template or ""),
            },
            packages=("torch", "torchvision", "transformers", "tokenizers", *(["peft"] if checkpoint.adapter else [])),
        )

    async def complete(self, request: Request) -> Reply:
        return await asyncio.wrap_future(self.batch.submit(request))


@asynccontextmanager
async def open_backend(settings: AgentSettings, checkpoint: Checkpoint) -> AsyncIterator[TransformersBackend]:
    # One thread loads and serves. Each thread that uses torch gets OpenMP workers of its own, and once those outnumber
    # the cores they sleep between operations rather than spin.
    thread, loop = ThreadPoolExecutor(1, "model"), asyncio.get_running_loop()
    try:
        backend = await loop.run_in_executor(thread, TransformersBackend, settings, checkpoint)
        serving = loop.run_in_executor(thread, backend.batch.serve)
        try:
            yield backend
        finally:
            backend.batch.close()
            await serving
    finally:
        thread.shutdown(wait=False)  # A download cannot be interrupted.
