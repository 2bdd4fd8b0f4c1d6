"""One game that plays recorded episodes again, decision by decision."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from ...envs.core import Frame, Observation, Task, Transition
from ...envs.errors import WorldError
from ...envs.latency.delays import with_told_latency
from ...envs.latency.modes import parse_latency
from ...envs.metrics import metric_fields, reduced
from ...envs.process import EnvProcess, RemoteGame
from ...envs.registry import make_world
from ..config import EarlyEnd
from ..early_ends import after_early_ends
from ..record.episodes import Episode, Step
from ..record.folder import Run
from .difference import require_same, where

_SWAYED_TICS = 35
"""Before format 4, Doom's weapon could begin an episode with the sway of the one before. It is gone within a second."""


class Moment(NamedTuple):
    """What the player had before it at one step."""

    observation: Observation
    expert_action: str | None


class Replayer:
    """With `check_only` the frames are not the ones that were sent, and only their hashes are of use."""

    def __init__(self, run: Run, *, check_only: bool = False) -> None:
        config = run.manifest.config
        if check_only and config.image_format:  # The hash is of the pixels, and JPEG is quicker.
            config = config.model_copy(update={"image_format": "jpeg"})
        world = make_world(config)
        self._realtime = parse_latency(config.latency or 0).mode == "realtime"
        self._world = world
        self._early_end = config.early_end
        self._manifest = run.manifest
        self._env = EnvProcess(world)

    async def __aenter__(self) -> Self:
        await self._env.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._env.__aexit__(*error)

    async def play(self, episode: Episode, *, ask_expert: bool = False) -> list[Moment]:
        task = self._world.find(episode.recorded_task)
        moments = await replay_episode(
            self._env, task, episode, realtime=self._realtime, ask_expert=ask_expert, early_end=self._early_end
        )
        if episode.status == "ok" and any(of_steps := [step.metrics for step in episode.steps]):
            whole = metric_fields(episode) | reduced(self._manifest.of_split(episode.split).metrics, of_steps)
            _require_same_metrics(episode, len(of_steps) - 1, episode.metrics, whole)
        return moments


async def replay_episode(
    game: RemoteGame,
    task: Task,
    episode: Episode,
    *,
    realtime: bool,
    ask_expert: bool,
    early_end: Collection[EarlyEnd] = (),
) -> list[Moment]:
    """One moment for each step. Raises `Difference` at the first thing that is not as recorded.

    A failed episode is played as far as it was recorded.
    """
    last = Transition(await game.reset(task), reward=0.0)
    moments, rewards = [], []
    for index, step in enumerate(episode.steps):
        seen = last.observation
        require_same(episode, max(index - 1, 0), ending=(None, last.ending))
        require_same_view(episode, index, seen)
        expert_action = await game.expert_action(step.delay_tics) if ask_expert else None
        moments.append(Moment(with_told_latency(seen, step.told_latency_tics or 0), expert_action))
        try:
            last = await _act(game, step, realtime)
        except WorldError as error:
            raise WorldError(f"{where(episode, index)}: {step.action!r} cannot be played. {error}") from None
        last = after_early_ends(early_end, episode.steps[max(index - 3, 0) : index], step.reply, step.action, last)
        require_same(
            episode, index, tic_applied=(step.tic_applied, last.tic_applied), reward=(step.reward, last.reward)
        )
        _require_same_metrics(episode, index, step.metrics, last.metrics)
        rewards.append(last.reward)
    if episode.status == "ok":
        require_same_end(episode, last, math.fsum(rewards))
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
    swayed = episode.format_version < 4 and seen.tic is not None and seen.tic < _SWAYED_TICS
    sha256 = None if swayed else step.frame_sha256  # A baseline that ran with --no-frames has none either.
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
        ending=(episode.ending, last.ending or "step_cap"),
        success=(bool(episode.success), last.success),
        return_=(episode.return_, return_),
        rounds=(episode.rounds, len(episode.steps)),
        last_observation=(episode.last_observation, last.observation.text),
        tics=(episode.tics, last.observation.tic),
    )
    _require_same_metrics(episode, len(episode.steps) - 1, metric_fields(episode), metric_fields(last))


def _require_same_metrics(episode: Episode, index: int, then: Mapping[str, float], now: Mapping[str, float]) -> None:
    """A world may have gained a metric since the run."""
    require_same(episode, index, **{name: (value, now.get(name)) for name, value in then.items()})


async def replayed_frames(run: Run, episode: Episode) -> list[Frame]:
    """The frame of each step as it was sent, drawn again and checked. A text world has none."""
    async with Replayer(run) as replayer:
        return [seen.frame for seen, _ in await replayer.play(episode) if seen.frame]
