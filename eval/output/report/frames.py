"""An arm's frames as data URLs, within a size limit."""

import asyncio
import base64
import io
import logging
from collections.abc import AsyncGenerator, Iterator
from typing import NamedTuple

from PIL import Image

from ....agents.episode import Episode
from ....envs.errors import AgentEvalError, InputError
from ...analysis.runs import Run
from ...record.folder import FRAMES
from ..replay.replayer import Replayer
from .overview import ArmOverview

logger = logging.getLogger(__name__)

JPEG_QUALITY = 75
_URL_EXTRA_BYTES = 30


class Reel(NamedTuple):
    """The frames of one episode, from its first step on."""

    block: str
    urls: list[str]
    exact: bool
    """Whether they are the images as they were sent, and not JPEG copies."""


async def reels(arm: ArmOverview, limit_bytes: int) -> AsyncGenerator[Reel]:
    """Frames stay exact if the folder has them and all fit. Those that it lacks are drawn again by replaying."""
    run = arm.run
    sizes = [file.stat().st_size for file in (run.folder / FRAMES).glob("*/*/*") if file.is_file()]
    exact = len(sizes) >= arm.frame_count and sum(size * 4 // 3 + _URL_EXTRA_BYTES for size in sizes) <= limit_bytes
    async with Replayer(run) as replayer:
        replays = True
        for block, episode in _won_last(arm):
            if limit_bytes <= 0:
                return
            await asyncio.sleep(0)  # Stored frames need no other wait at which Ctrl-C could cancel.
            images = _stored(run, episode)
            if len(images) < episode.rounds and replays:
                try:
                    images = [seen.frame.data for seen, _ in await replayer.play(episode) if seen.frame]
                except AgentEvalError as error:
                    logger.warning("The frames that %s lacks cannot be drawn again. %s", run.folder, error)
                    replays = False
            urls = []
            for step, image in zip(episode.steps, images, strict=False):
                try:
                    url = _data_url(image, exact)
                except OSError:
                    raise InputError(f"{run.folder}/{step.frame} is damaged. Remove it.") from None
                if (limit_bytes := limit_bytes - len(url)) < 0:
                    break
                urls.append(url)
            yield Reel(block, urls, exact)


def _won_last(arm: ArmOverview) -> Iterator[tuple[str, Episode]]:
    for won in (False, True):
        yield from ((block, episode) for block, episode in arm.episodes() if bool(episode.success) == won)


def _stored(run: Run, episode: Episode) -> list[bytes]:
    """Up to the first that is missing. A record may come from anyone, so it cannot name a file outside its folder."""
    images, root = [], (run.folder / FRAMES).resolve()
    for step in episode.steps:
        file = (run.folder / (step.frame or "")).resolve()
        if not (file.is_relative_to(root) and file.is_file()):
            break
        images.append(file.read_bytes())
    return images


def _data_url(data: bytes, exact: bool) -> str:
    with Image.open(io.BytesIO(data), formats=("PNG", "JPEG")) as image:
        kind = image.get_format_mimetype() if exact else "image/jpeg"
        if not exact:
            image.convert("RGB").save(copy := io.BytesIO(), "JPEG", quality=JPEG_QUALITY, optimize=True)
            data = copy.getvalue()
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
