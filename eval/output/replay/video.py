"""An episode as a video: a frame for every tic, or with no clock for every round, over the action and the return."""

import contextlib
import io
import itertools
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import cast

from PIL import Image, ImageDraw, ImageFont

from ....agents.episode import Episode
from ....envs.core import Frame, Transition
from ....envs.errors import InputError, require_extra
from ....envs.latency.delays import told_variables
from ....envs.process import EnvProcess
from ....envs.registry import make_world
from ...analysis.runs import Run
from .replayer import Replayer, require_same, require_same_end, require_same_view

_LEAST_WIDTH = 320
"""The longest action label needs this much."""
_ROUNDS_PER_S = 2
_GIF_COLOURS = 255
"""Pillow uses the one that is left over for the pixels that stay as they were."""


def require_writable(file: Path) -> None:
    if file.suffix.lower() not in _WRITERS:
        raise InputError(f"--video {file} should end in {' or '.join(_WRITERS)}.")
    if os.path.lexists(file):
        raise InputError(f"{file} exists already. Choose another --video, or delete it first.")
    if file.suffix.lower() == ".mp4":
        require_extra("video", "MP4, unlike GIF,")


async def write_video(run: Run, episode: Episode, file: Path, tics: range) -> None:
    """Shows `tics`, or those rounds. The file appears only once the whole episode has agreed with the record."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=file.parent, prefix=".video-")
    except OSError as error:
        raise InputError(f"Cannot write into {file.parent}: {error.strerror}. Choose another --video.") from None
    with scratch as folder:
        draft = Path(folder, f"draft{file.suffix.lower()}").absolute()
        rate = run.manifest.world.tics_per_s if "frame_skip" in make_world(run.manifest.config).defaults else None
        async with contextlib.aclosing((_each_tic if rate else _each_round)(run, episode, tics)) as pictures:
            await _WRITERS[draft.suffix](pictures, draft, rate or _ROUNDS_PER_S)
        require_writable(file)
        draft.rename(file)


async def _each_round(run: Run, episode: Episode, rounds: range) -> AsyncGenerator[Image.Image]:
    async with Replayer(run) as replayer:
        replayed = await replayer.play(episode)
    returns = itertools.accumulate(step.reward for step in episode.steps)
    for index, (step, (seen, _), return_) in enumerate(zip(episode.steps, replayed, returns, strict=True)):
        if index in rounds and seen.frame:
            moment = episode.ending if index == episode.rounds - 1 else f"step {index}"
            yield _captioned(
                seen.frame, " ".join((step.effective_action or "").split())[:80], "", return_, moment or ""
            )


async def _each_tic(run: Run, episode: Episode, tics: range) -> AsyncGenerator[Image.Image]:
    """Shows the game every tic and gives it the action that was in effect, so no delay is left to apply."""
    every_tic = {"frame_skip": 1, "capacity": "unlimited", "image_format": "png", "max_steps": episode.tics}
    shown = {step.tic_observed: index for index, step in enumerate(episode.steps)}
    due = {step.tic_applied: step for step in episode.steps}  # Of those due at one tic, the last one counts.
    world = make_world(run.manifest.config.changed(every_tic))
    action, latency_tics, return_, index = None, episode.steps[0].delay_tics, 0.0, 0
    async with EnvProcess(world) as env:
        last = Transition(await env.reset(world.find(episode.recorded_task)), reward=0.0)
        for tic in range(episode.tics or 0):
            require_same(episode, index, ending=(None, last.ending))
            if tic in shown:
                index = shown[tic]
                require_same_view(episode, index, last.observation)
            if tic in due:
                action, latency_tics = due[tic].effective_action, due[tic].delay_tics
            frame = last.observation.frame
            assert frame
            last = await env.step(action, 0)
            return_ += last.reward
            if tic in tics:
                label = action or world.actions.noop or ""
                delay = (
                    f"latency {latency_tics} ({told_variables(latency_tics, world.tics_per_s)['latency_ms']:.0f} ms)"
                )
                yield _captioned(frame, label, delay, return_, last.ending or f"tic {tic}")
            action = None if action in world.brief_actions else action
        require_same_end(episode, last, return_)


def _captioned(frame: Frame, action: str, latency: str, return_: float, moment: str) -> Image.Image:
    view = Image.open(io.BytesIO(frame.data))
    zoom = -(-_LEAST_WIDTH // view.width)
    width, height = view.width * zoom, view.height * zoom
    unit = width / _LEAST_WIDTH
    # H.264 needs even sides.
    picture = Image.new("RGB", (width, 2 * round(height / 2 + 17 * unit)))
    picture.paste(view.resize((width, height), Image.Resampling.NEAREST))
    draw = ImageDraw.Draw(picture)
    draw.font = ImageFont.load_default(11 * unit)
    for text, left, top in ((action, 4, 3), (latency, 4, 18), (f"return {return_:.1f}", 150, 18), (moment, 270, 18)):
        draw.text((left * unit, height + top * unit), text, fill="white")
    return picture


async def _write_mp4(pictures: AsyncIterator[Image.Image], file: Path, rate: float) -> None:
    import imageio_ffmpeg

    first = await anext(pictures)
    encoder = imageio_ffmpeg.write_frames(str(file), first.size, fps=cast(int, rate), quality=7, macro_block_size=2)
    with contextlib.closing(encoder):
        encoder.send(None)
        encoder.send(first.tobytes())
        async for picture in pictures:
            encoder.send(picture.tobytes())


async def _write_gif(pictures: AsyncIterator[Image.Image], file: Path, rate: float) -> None:
    frames = [picture.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE) async for picture in pictures]
    # GIF counts in hundredths of a second, and a tic may be 2.86 of them. Rounding each frame's end keeps the sum true.
    ends_ms = [10 * round(100 * tic / rate) for tic in range(len(frames) + 1)]
    durations_ms = [end - start for start, end in itertools.pairwise(ends_ms)]
    frames[0].save(file, save_all=True, append_images=frames[1:], duration=durations_ms, loop=0)


_WRITERS = {".mp4": _write_mp4, ".gif": _write_gif}
