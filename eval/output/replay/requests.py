"""The exact request of a recorded step, with its images."""

from ....agents.episode import Episode, Step
from ....envs.core import Frame
from ....envs.errors import InputError
from ....prompts.messages import FrameOf, Message, RecordedMessage
from ...analysis.runs import Run
from . import chosen_episodes
from .replayer import replayed_frames


async def recorded_request(
    run: Run, task: str | None, repeat: int, step: int, trial: int = 0, call: int | None = None
) -> list[Message]:
    """Without `task`, the run's first, and without `call`, the one that gave the action.

    Frames that the folder lacks are drawn again by replaying the episode.
    """
    episode = next(chosen_episodes(run, task or run.manifest.tasks[0].id, repeat, trial))
    if not 0 <= step < episode.rounds:
        raise InputError(f"That episode has {episode.rounds} steps, counted from 0. Choose another --step.")
    if run.manifest.template is None:
        raise InputError(f"{run.folder} was played by {run.manifest.model.id}, which reads no prompt.")
    request = _request(episode.steps[step], call)
    wanted = {part.step for message in request for part in message.parts if isinstance(part, FrameOf)}
    frames = _saved_frames(run, episode, wanted)
    if len(frames) < len(wanted):
        frames = dict(enumerate(await replayed_frames(run, episode)))
    return [message.with_frames(frames) for message in request]


def _request(step: Step, call: int | None) -> list[RecordedMessage]:
    if call is None and step.request is not None:
        return step.request
    if not step.calls:
        raise InputError("The agent played that step without a call to its model. Choose an earlier --step.")
    if call is not None and not 0 <= call < len(step.calls):
        purposes = ", ".join(f"{number} ({each.purpose})" for number, each in enumerate(step.calls))
        raise InputError(f"The calls of that step are {purposes}. Choose another --call.")
    return step.calls[-1 if call is None else call].request or []


def _saved_frames(run: Run, episode: Episode, wanted: set[int]) -> dict[int, Frame]:
    frames = {}
    for index in wanted:
        step = episode.steps[index]
        if step.frame and step.frame_sha256 and (file := run.folder / step.frame).is_file():
            frames[index] = Frame(file.read_bytes(), run.manifest.config.image_format or "png", step.frame_sha256)
    return frames
