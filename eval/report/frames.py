"""An arm's frames as data URLs, within a size limit."""

import asyncio
import base64
import io
import logging
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from ...envs.errors import AgentEvalError, InputError
from ..record.episodes import Episode
from ..record.folder import FRAMES, Run
from ..record.requests import _replayed_frames
from .survey import Survey

logger = logging.getLogger(__name__)

JPEG_QUALITY = 75


class Reel(NamedTuple):
    """The frames of one episode, from its first step on."""

    block: str
    urls: list[str]
    exact: bool
    """Whether they are the images as they were sent, and not JPEG copies."""


def reels(arm: Survey, limit_bytes: int) -> Iterator[Reel]:
    """Frames stay exact if the folder has them and all fit. Lost episodes come first, since they are why one looks."""
    if not arm.frame_count or not limit_bytes:
        return
    run = arm.run
    stored_bytes = sum(file.stat().st_size for file in (run.folder / FRAMES).glob("*/*/*") if file.is_file())
    exact = 0 < stored_bytes * 4 // 3 + 30 * arm.frame_count <= limit_bytes
    redraw = True
    for block, episode in (pair for won in (False, True) for pair in arm.episodes() if bool(pair[1].success) == won):
        images = _stored(run, episode)
        if len(images) < episode.rounds and redraw:
            try:
                images = [f.data for f in asyncio.run(_replayed_frames(run, episode, episode.rounds - 1)).values()]
            except AgentEvalError as error:
                logger.warning("The frames that %s lacks cannot be drawn again. %s", run.folder, error)
                redraw = False
        urls = []
        for step, image in enumerate(images):
            try:
                url = _data_url(image, exact)
            except OSError:
                raise InputError(f"{run.folder}/{episode.steps[step].frame} is damaged. Remove it.") from None
            if (limit_bytes := limit_bytes - len(url)) < 0:
                break
            urls.append(url)
        yield Reel(block, urls, exact)
        if limit_bytes < 0:
            return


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
