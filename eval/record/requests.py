"""The exact request of a recorded step, with its images."""

from ...envs.core import Frame, Task
from ...envs.errors import InputError, did_you_mean
from ...envs.process import EnvProcess
from ...envs.registry import make_world
from ...prompts.messages import Message, Picture
from .episodes import Episode, FrameOf
from .folder import Run


async def recorded_request(run: Run, task: str | None, repeat: int, step: int) -> list[Message]:
    """Without `task`, the run's first. Frames that the folder lacks are drawn again by replaying the episode."""
    task = task or run.manifest.tasks[0].id
    episode = next((e for e in run.episodes() if (e.task, e.repeat) == (task, repeat)), None)
    if episode is None:
        hint = did_you_mean(task, (planned.id for planned in run.manifest.tasks if planned.id != task))
        raise InputError(f"{run.folder} has no episode for task {task!r} and repeat {repeat}.{hint}")
    if not 0 <= step < episode.rounds:
        raise InputError(f"That episode has {episode.rounds} steps, counted from 0. Choose another --step.")
    request = episode.steps[step].request
    if request is None:
        raise InputError(f"{run.folder} was played by {run.manifest.model.id}, which reads no prompt.")
    wanted = {part.step for message in request for part in message.parts if isinstance(part, FrameOf)}
    frames = _saved_frames(run, episode, wanted)
    if len(frames) < len(wanted):
        frames = await _replayed_frames(run, episode, max(wanted))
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


async def _replayed_frames(run: Run, episode: Episode, last: int) -> dict[int, Frame]:
    frames = {}
    async with EnvProcess(make_world(run.manifest.config)) as env:
        observation = await env.reset(Task(episode.task, episode.split))
        for index, step in enumerate(episode.steps[: last + 1]):
            if observation.frame is None or observation.frame.pixels_sha256 != step.frame_sha256:
                raise InputError(f"Frame {index} replays differently here. Install the versions that run.json lists.")
            frames[index] = observation.frame
            observation = (await env.step(step.action, (step.tic_applied or 0) - (step.tic_observed or 0))).observation
    return frames
