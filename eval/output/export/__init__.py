"""Training data from recorded episodes."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ....envs.errors import InputError
from ....envs.settings import flag
from ....prompts.settings import PromptSettings
from ...analysis.runs import load_arms
from .configuration import read_configuration
from .configured_runs import ConfiguredPlay
from .dataset import DatasetWriter
from .folder import Metadata, appearing_whole
from .settings import ExportSettings, PlaySettings
from .splits import Selection

logger = logging.getLogger(__name__)


async def export_dataset(sources: Sequence[Path], out: Path, settings: ExportSettings, play: PlaySettings) -> Metadata:
    """`out` is the whole data set afterwards, or as it was."""
    wanted = "Name run folders or sweeps, or one export configuration."
    if not sources:
        raise InputError(f"There is nothing to export. {wanted}")
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist. {wanted}")
        if len(sources) > 1 and not source.is_dir():
            raise InputError(f"{source} is no folder. {wanted}")
    with appearing_whole(out) as folder:
        if sources[0].is_dir():
            metadata = await _from_runs(sources, folder, settings, play)
        else:
            metadata = await _from_configuration(sources[0], out, folder, settings, play)
    if metadata.evaluation_tasks:
        logger.warning(
            "The data holds tasks that evaluation plays: %s. A model that is trained on it may score too high there.",
            ", ".join(f"{count} of {env}" for env, count in metadata.evaluation_tasks.items()),
        )
    return metadata


async def _from_runs(sources: Sequence[Path], folder: Path, settings: ExportSettings, play: PlaySettings) -> Metadata:
    if play.model_fields_set:
        raise InputError(f"{sources[0]} has been played already, so leave out {flag(min(play.model_fields_set))}.")
    runs = {arm.run.folder.resolve(): arm.run for arm in load_arms(sources)}  # An arm may be named beside its sweep.
    metadata = Metadata(settings=settings)
    selection = Selection(settings)
    await DatasetWriter(folder, metadata, selection).write(selection.split(list(runs.values())))
    if settings.validation and "validation" not in metadata.splits:
        logger.warning("There is no validation split, because it needs a task of its own with a step to export.")
    return metadata


async def _from_configuration(
    source: Path, out: Path, folder: Path, settings: ExportSettings, play: PlaySettings
) -> Metadata:
    configuration = read_configuration(source)
    playing = ConfiguredPlay(configuration, play, settings)
    sources = await playing.sources(out)
    # The runs have been played with the prompt flags, so their own template is the one to export.
    changes = {name: ExportSettings.model_fields[name].default for name in PromptSettings.model_fields}
    changes["image_size"] = settings.image_size or configuration.export_image_size
    metadata = Metadata(
        settings=settings.changed(changes),
        configuration=configuration.known_values(),
        unused_keys=playing.unused_keys,
    )
    buffer_rows, threads = configuration.row_buffer_size, configuration.image_writer_workers
    await DatasetWriter(folder, metadata, Selection(settings), buffer_rows, threads).write(sources)
    return metadata
