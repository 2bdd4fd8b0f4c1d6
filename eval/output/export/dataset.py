"""Replaying the kept episodes of some runs into the files of a data set."""

import io
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from PIL import Image

from ....agents.episode import Episode
from ....envs.core import Frame
from ....envs.errors import InputError
from ..replay import replay_each
from ..replay.replayer import ReplayedStep, Replayer
from .examples import Example, Examples
from .folder import METADATA, Metadata, SourceRecord, SplitCounts
from .parquet import SplitFile
from .rows import LAYOUTS, ChatRows, RolloutRows, place
from .splits import Selection, SourceRun

logger = logging.getLogger(__name__)

_BUFFER_ROWS = 8192
_EPISODES_BETWEEN_NOTICES = 100


class DatasetWriter:
    """Fills `folder` and `metadata`. It holds a few episodes at a time, however many there are."""

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        selection: Selection,
        buffer_rows: int | None = None,
        threads: int | None = None,
    ) -> None:
        self._folder = folder
        self._metadata = metadata
        self._settings = metadata.settings
        self._selection = selection
        self._buffer_rows = buffer_rows or _BUFFER_ROWS
        self._open = ExitStack()
        self._threads = self._open.enter_context(ThreadPoolExecutor(threads))
        self._layout: ChatRows | RolloutRows | None = None
        self._files: dict[str, SplitFile] = {}
        self._evaluated: dict[str, set[str]] = {}
        self._kept = self._written = 0

    async def write(self, sources: list[SourceRun]) -> None:
        with self._open:
            makers = [Examples(run.manifest, self._settings) for run, _ in sources]
            _require_one_game(sources, makers)
            for source, examples in zip(sources, makers, strict=True):
                await self._add_run(source, examples)
        metadata = self._metadata
        scored = sum(run.summary.scored for run, _ in sources)
        metadata.left_out.unscored_episodes = sum(run.summary.planned for run, _ in sources) - scored
        # The summary counts first trials alone.
        scored += sum(
            e.trial > 0 and e.status == "ok" for run, _ in sources if run.manifest.trials > 1 for e in run.episodes()
        )
        metadata.left_out.evaluation_episodes = sum(self._selection.evaluation_episodes(run) for run, _ in sources)
        metadata.left_out.filtered_episodes = scored - self._kept - metadata.left_out.evaluation_episodes
        if "train" not in metadata.splits:
            raise InputError(self._why_empty(scored))
        metadata.splits = dict(sorted(metadata.splits.items()))
        metadata.evaluation_tasks = {env: len(tasks) for env, tasks in sorted(self._evaluated.items())}
        (self._folder / METADATA).write_text(metadata.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def _why_empty(self, scored: int) -> str:
        if not scored:
            return "The run has no scored episode, so there is nothing to export. Play it again."
        if self._metadata.left_out.evaluation_episodes == scored:
            return (
                f"All {scored} episodes are of tasks that evaluation plays, and training on them would spoil its "
                "scores. Play others, as with --seed 2000000 or a split for training, or pass --evaluation-tasks."
            )
        if self._kept < scored and not self._metadata.left_out.steps_without_target:
            return f"The filters leave none of the {scored} episodes to train on. Loosen them, or export another run."
        return (
            "No step to train on has an action that the parser reads back from its answer. "
            "Try --target expert, or another --answer."
        )

    async def _add_run(self, source: SourceRun, examples: Examples) -> None:
        run, manifest = source.run, source.run.manifest
        if labels := examples.world.actions.labels:
            self._metadata.action_labels = list(labels)
        if self._settings.image_size and "image" not in examples.world.variables:
            raise InputError(f"--image-size has no meaning in {manifest.config.env}. Leave it out.")
        self._metadata.runs.append(
            SourceRecord(
                folder=run.folder,
                config=manifest.config,
                model=manifest.model,
                versions=manifest.versions,
                template=examples.template,
                history=examples.history,
            )
        )

        async def replay(replayer: Replayer, episode: Episode) -> list[ReplayedStep]:
            return await replayer.play(episode, ask_expert=examples.needs_expert)

        def add(episode: Episode, moments: list[ReplayedStep]) -> None:
            if self._settings.image_size:
                moments = list(self._threads.map(self._resized, moments))
            split = "validation" if episode.task in source.held_out else "train"
            written = self._add_episode(split, episode, examples.of(episode, moments))
            if written and (env := self._selection.evaluated_in(run, episode.task)):
                self._evaluated.setdefault(env, set()).add(episode.task)

        logger.info("Replaying the episodes of %s into the data set.", run.folder)
        await replay_each(run, self._selection.episodes(run), replay, add)

    def _add_episode(self, split: str, episode: Episode, examples: list[Example]) -> bool:
        """Whether it gave any row."""
        layout = LAYOUTS[self._settings.format](examples)
        self._layout = self._layout or layout
        if unlike := layout.columns.keys() ^ self._layout.columns.keys():
            raise InputError(
                f"Some episodes have the column {min(unlike)} and others do not, as in task {episode.task} of "
                f"{self._metadata.runs[-1].folder}. Export such runs apart, or give them one --prompt."
            )
        rows = [place(self._written, episode, example) | row for example, row in self._layout.rows(episode, examples)]
        self._kept += 1
        steps = rows[0]["step"] + 1 if rows and self._settings.format == "episode" else len(rows)
        self._metadata.left_out.steps_without_target += len(examples) - steps
        if not rows:
            return False
        if split not in self._files:  # `datasets` cannot load a split that has no rows.
            file = SplitFile(self._folder, split, self._layout.columns, self._buffer_rows)
            self._files[split] = self._open.enter_context(closing(file))
        for row in rows:
            self._files[split].append(row)
        counts = self._metadata.splits.setdefault(split, SplitCounts())
        counts.episodes += 1
        counts.rows += len(rows)
        self._written += 1
        if self._written % _EPISODES_BETWEEN_NOTICES == 0:
            logger.info("%d episodes written.", self._written)
        return True

    def _resized(self, moment: ReplayedStep) -> ReplayedStep:
        frame, size = moment.observation.frame, self._settings.image_size
        assert frame and size
        width, height = map(int, size.split("x"))
        resized = Frame.from_image(Image.open(io.BytesIO(frame.data)).resize((width, height)), frame.format)
        return moment._replace(observation=replace(moment.observation, frame=resized))


def _require_one_game(sources: list[SourceRun], makers: list[Examples]) -> None:
    """An action's id, and a task's, must mean one thing throughout the data set."""
    kinds = [(examples.world.family, examples.world.actions.labels) for examples in makers]
    for (run, _), kind in zip(sources, kinds, strict=True):
        if kind != kinds[0]:
            first = sources[0].run
            raise InputError(
                f"{first.folder} is of {first.manifest.config.env} and {run.folder} of {run.manifest.config.env}, "
                "which has other actions. Export each apart."
            )
