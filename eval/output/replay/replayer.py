"""One game that plays recorded episodes again, decision by decision, and says where it parts from the record."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from ....agents.episode import Episode, Step
from ....envs.core import Frame, Observation, Task, Transition
from ....envs.errors import AgentEvalError, WorldError
from ....envs.latency.delays import with_told_latency
from ....envs.latency.modes import Latency
from ....envs.metrics import Metric, reduced
from ....envs.process import EnvProcess, RemoteGame
from ....envs.registry import make_world
from ...analysis.runs import Run
from ...config import EarlyEnd
from ...play.rollout import after_early_ends, if_abandoned
from ...record.migrations import frame_repeats


class ReplayedStep(NamedTuple):
    """What the player had before it at one step."""

    observation: Observation
    expert_action: str | None


class Replayer:
    """With `check_only` the frames are not the ones that were sent, and only their hashes are of use."""

    def __init__(self, run: Run, *, check_only: bool = False) -> None:
        config = run.manifest.config
        if check_only and config.image_format:  # The hash is of the pixels, and JPEG is quicker.
            config = config.changed({"image_format": "jpeg"})
        world = make_world(config)
        self._world = world
        self._manifest = run.manifest
        self._env = EnvProcess(world)

    async def __aenter__(self) -> Self:
        await self._env.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._env.__aexit__(*error)

    async def play(self, episode: Episode, *, ask_expert: bool = False) -> list[ReplayedStep]:
        task, manifest = self._world.find(episode.recorded_task), self._manifest.of_split(episode.split)
        rules = (manifest.latency, ask_expert, manifest.config.early_end, manifest.metrics)
        return await replay_episode(self._env, task, episode, *rules)


async def replay_episode(
    game: RemoteGame,
    task: Task,
    episode: Episode,
    latency: Latency,
    ask_expert: bool,
    early_end: Collection[EarlyEnd] = (),
    metrics: Mapping[str, Metric] | None = None,
) -> list[ReplayedStep]:
    """One moment for each step. Raises `Difference` at the first thing that is not as recorded.

    A failed episode is played as far as it was recorded.
    """
    last = Transition(await game.reset(task), reward=0.0)
    moments, played = [], []
    for index, step in enumerate(episode.steps):
        seen = last.observation
        require_same(episode, max(index - 1, 0), ending=(None, last.ending))
        require_same_view(episode, index, seen)
        expert_action = await game.expert_action(step.delay_tics) if ask_expert else None
        moments.append(
            ReplayedStep(with_told_latency(seen, step.told_latency_tics or 0, latency.tics_per_s), expert_action)
        )
        try:
            last = await _act(game, step, latency.mode == "realtime")
        except WorldError as error:
            raise WorldError(f"{where(episode, index)}: {step.action!r} cannot be played. {error}") from None
        last = after_early_ends(early_end, episode.steps[max(index - 3, 0) : index], step.reply, step.action, last)
        require_same(
            episode, index, tic_applied=(step.tic_applied, last.tic_applied), reward=(step.reward, last.reward)
        )
        _require_same_metrics(episode, index, step.metrics, last.metrics)
        played.append((last.reward, last.metrics))
    if episode.status == "ok":
        require_same_end(episode, if_abandoned(episode.steps, last), math.fsum(reward for reward, _ in played))
        if metrics:
            _require_same_metrics(episode, len(played) - 1, episode.metrics, reduced(metrics, (m for _, m in played)))
    return moments


async def _act(game: RemoteGame, step: Step, realtime: bool) -> Transition:
    first = await game.step(step.effective_action, step.delay_tics)
    # In realtime an answer can be handed over at the very tic of a frame, just after that frame was dropped.
    just_missed = realtime and first.observation.tic == step.tic_applied and not first.ending
    if not (just_missed and (first.dropped_frames or 0) < (step.dropped_frames or 0)):
        return first
    held = await game.step(step.effective_action, 0)
    return replace(held, reward=first.reward + held.reward, tic_applied=first.tic_applied)


def require_same_view(episode: Episode, index: int, seen: Observation) -> None:
    step = episode.steps[index]
    sha256 = step.frame_sha256 if frame_repeats(episode, step) else None  # A baseline may have none either.
    require_same(
        episode,
        index,
        tic_observed=(step.tic_observed, seen.tic),
        observation=(step.observation, seen.text),
        admissible=(step.admissible, None if seen.text is None else seen.admissible),
        frame_sha256=(sha256, sha256 and seen.frame and seen.frame.pixels_sha256),
    )


def require_same_end(episode: Episode, last: Transition, return_: float) -> None:
    require_same(
        episode,
        len(episode.steps) - 1,
        ending=(episode.ending, last.ending or ("token_cap" if episode.ending == "token_cap" else "step_cap")),
        success=(bool(episode.success), last.success),
        return_=(episode.return_, return_),
        rounds=(episode.rounds, len(episode.steps)),
        last_observation=(episode.last_observation, last.observation.text),
        tics=(episode.tics, last.observation.tic),
    )


def _require_same_metrics(episode: Episode, index: int, then: Mapping[str, float], now: Mapping[str, float]) -> None:
    """A world may have gained a metric since the run."""
    require_same(episode, index, **{name: (value, now.get(name)) for name, value in then.items()})


async def replayed_frames(run: Run, episode: Episode) -> list[Frame]:
    """The frame of each step as it was sent, drawn again and checked. A text world has none."""
    async with Replayer(run) as replayer:
        return [seen.frame for seen, _ in await replayer.play(episode) if seen.frame]


_SHOWN_CHARACTERS = 100


class Difference(AgentEvalError):
    """The game did not do what the record says."""


def which(task: str, repeat: int, trial: int) -> str:
    return f"{task}, repeat {repeat}" + (f", trial {trial}" if trial else "")


def where(episode: Episode, step: int) -> str:
    return f"Task {which(*episode.key)}, step {step}"


def require_same(episode: Episode, step: int, /, **pairs: tuple[object, object]) -> None:
    """Each keyword is a field of the record, with its recorded and its replayed value."""
    for field, (recorded, replayed) in pairs.items():
        if not _same(recorded, replayed):
            texts = [repr(recorded), repr(replayed)]
            alike = next((at for at, (old, new) in enumerate(zip(*texts, strict=False)) if old != new), 0)
            start = max(alike - _SHOWN_CHARACTERS // 2, 0)
            was, now = (_excerpt(text, start) for text in texts)
            raise Difference(
                f"{where(episode, step)}: {field.removesuffix('_')} is {was} in the record and {now} in the replay."
            )


def _same(recorded: object, replayed: object) -> bool:
    if isinstance(recorded, float) and isinstance(replayed, float):
        return abs(recorded - replayed) <= 1e-6  # Realtime adds up a round's reward in other portions than a replay.
    return recorded == replayed


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN_CHARACTERS
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
