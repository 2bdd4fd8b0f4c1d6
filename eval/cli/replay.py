"""`agent-eval replay`."""

import re
from pathlib import Path

from ...agents.agent import PLANNED
from ...agents.episode import Call, Episode
from ...envs.errors import InputError
from ...envs.registry import make_world
from ...envs.terminal import plain, say, stderr
from ..analysis.runs import Run, load_arms
from ..output.replay import Verdict, changed_versions, check, chosen_episodes
from ..output.replay.replayer import which
from ..output.replay.video import require_writable, write_video
from ..play.blocking import wait_for
from .flags import located

_SHOWN_DIFFERENCES = 10


def replay(
    folder: Path,
    /,
    *,
    task: str | None = None,
    repeat: int | None = None,
    trial: int | None = None,
    video: Path | None = None,
    tics: str | None = None,
) -> int:
    """Play recorded actions again without the model, and check that the game does what the record says.

    Exit status 1 means that an episode differs.

    Args:
        folder: A run folder, or a sweep.
        task: Only the task with this id. An episode of a text game is then printed as a transcript.
        repeat: Only this play of each task, from 0.
        trial: Only this trial, from 0, where the agent has several.
        video: Write the first of the chosen episodes to this .mp4 or .gif file, at game speed.
        tics: With --video, the tics to show, or with no clock the rounds, as START:END. Either may be left out.
    """
    folder = located(folder)
    runs = [arm.run for arm in load_arms([folder])]
    if video:
        if len(runs) > 1:
            raise InputError(f"--video shows one run, and {folder} is a sweep. Name an arm, such as {runs[0].folder}.")
        _film(runs[0], task, repeat, trial, video, tics or ":")
        return 0
    if tics:
        raise InputError("--tics chooses a stretch of a video, so it needs --video.")
    return max(_check(run, task, repeat, trial) for run in runs)


def _outcome(episode: Episode) -> str:
    return f"{episode.ending}, return {episode.return_:g}, {episode.rounds} rounds"


def _film(run: Run, task: str | None, repeat: int | None, trial: int | None, video: Path, tics: str) -> None:
    if not make_world(run.manifest.config).has_frames:
        raise InputError(
            f"{run.manifest.config.env} has no frames to film. Leave out --video; --task prints a transcript."
        )
    require_writable(video)
    place = {planned.id: number for number, planned in enumerate(run.manifest.tasks)}
    scored = (episode for episode in chosen_episodes(run, task, repeat, trial) if episode.status == "ok")
    episode = min(scored, key=lambda episode: (place[episode.task], episode.repeat, episode.trial), default=None)
    if episode is None:
        raise _nothing_scored(run)
    stretch = _stretch(tics, episode.tics or episode.rounds)
    for difference in wait_for(check(run, [episode], lambda _: None)).differences:
        raise difference
    wait_for(write_video(run, episode, video, stretch))
    say(f"Task {which(*episode.key)}, replays as recorded: {_outcome(episode)}. Wrote {video}.")


def _stretch(given: str, length: int) -> range:
    bounds = re.fullmatch(r"\s*(\d{0,9})\s*:\s*(\d{0,9})\s*", given)
    if not (bounds and (stretch := range(length)[int(bounds[1] or 0) : int(bounds[2] or length)])):
        raise InputError(f"--tics should be START:END within this episode's {length} tics, such as 0:{length}.")
    return stretch


def _nothing_scored(run: Run) -> InputError:
    return InputError(f"Each chosen episode of {run.folder} failed, so it has no score to check. Play it again.")


def _check(run: Run, task: str | None, repeat: int | None, trial: int | None) -> int:
    text_world = not make_world(run.manifest.config).has_frames
    transcript = text_world and (task is not None or len(run.manifest.tasks) == 1)
    with stderr.status("Replaying") as status:

        def follow(episode: Episode) -> None:
            status.update(plain(f"Replayed {episode.task}"))
            if transcript:
                status.stop()
                _print_transcript(episode)

        verdict = wait_for(check(run, chosen_episodes(run, task, repeat, trial), follow))
    if not (verdict.same or verdict.differences):
        raise _nothing_scored(run)
    _print_verdict(run, verdict)
    if text_world and not transcript:
        say(f"For an episode's transcript, add a task, as in --task {run.manifest.tasks[0].id}", "dim")
    return 1 if verdict.differences else 0


def _print_verdict(run: Run, verdict: Verdict) -> None:
    for difference in verdict.differences[:_SHOWN_DIFFERENCES]:
        say(str(difference), "red")
    if (more := len(verdict.differences) - _SHOWN_DIFFERENCES) > 0:
        say(f"{more} more episodes differ.", "red")
    if verdict.differences and (changed := changed_versions(run)):
        say(f"Since the run, {'; '.join(changed)}. Install the versions that run.json lists.")
    checked = verdict.same + len(verdict.differences)
    failed = f" Not checked: {verdict.failed} that failed and have no score." if verdict.failed else ""
    say(f"{run.folder}: {verdict.same} of {checked} episodes replay as recorded ({verdict.steps} steps).{failed}")


def _said(call: Call) -> str:
    apart = call.reasoning if call.reasoning and call.reasoning not in (call.reply or "") else None
    return "\n".join(text.strip() for text in (apart, call.reply, *call.tool_calls) if text)


def _print_transcript(episode: Episode) -> None:
    say(which(*episode.key), "bold")
    for index, step in enumerate(episode.steps):
        say((step.observation or "").strip())
        # The bar keeps a reply from passing for the game's text.
        for call in step.calls:
            for line in [f"[{call.purpose}]"] * (len(step.calls) > 1) + _said(call).splitlines():
                say(f"  | {line}", "dim")
        remark = " (planned)" * (step.parsed_by == PLANNED) + " (not admissible)" * (step.action_admissible is False)
        say(f"{index}> {' '.join((step.action or '(no action)').split())}{remark}", "cyan")
    say((episode.last_observation or "").strip())
    say(f"{_outcome(episode)}\n", "bold")
