"""The exact request of a recorded step, with its images."""

from collections.abc import Mapping, Sequence

from ...envs.core import Frame
from ...envs.errors import InputError
from ...prompts.messages import Message, Picture
from ..record.episodes import Episode, FrameOf, RecordedMessage
from ..record.folder import Run
from .check import chosen_episodes
from .replayer import replayed_frames


async def recorded_request(run: Run, task: str | None, repeat: int, step: int) -> list[Message]:
    """Without `task`, the run's first. Frames that the folder lacks are drawn again by replaying the episode."""
    episode = next(chosen_episodes(run, task or run.manifest.tasks[0].id, repeat))
    if not 0 <= step < episode.rounds:
        raise InputError(f"That episode has {episode.rounds} steps, counted from 0. Choose another --step.")
    request = episode.steps[step].request
    if request is None:
        raise InputError(f"{run.folder} was played by {run.manifest.model.id}, which reads no prompt.")
    wanted = {part.step for message in request for part in message.parts if isinstance(part, FrameOf)}
    frames = _saved_frames(run, episode, wanted)
    if len(frames) < len(wanted):
        frames = dict(enumerate(await replayed_frames(run, episode)))
    return with_frames(request, frames)


def with_frames(request: Sequence[RecordedMessage], frames: Mapping[int, Frame]) -> list[Message]:
    return [
        Message(m.role, tuple(p if isinstance(p, str) else Picture(p.step, frames[p.step]) for p in m.parts))
        for m in request
    ]


def _saved_frames(run: Run, episode: Episode, wanted: set[int]) -> dict[int, Frame]:
    frames = {}
    for index in wanted:
        step = episode.steps[index]
        if step.frame and step.frame_sha256 and (file := run.folder / step.frame).is_file():
            frames[index] = Frame(file.read_bytes(), run.manifest.config.image_format or "png", step.frame_sha256)
    return frames
