"""`agent-eval export`."""

import contextlib
import glob
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...envs.terminal import say
from ..output.export import export_dataset
from ..output.export.settings import ExportSettings, PlaySettings
from ..play.blocking import wait_for
from .flags import located

_LEFT_OUT = {
    "unscored_episodes": "episodes that failed or were never played",
    "evaluation_episodes": "episodes of tasks that evaluation plays",
    "filtered_episodes": "episodes that a filter took out",
    "steps_without_target": "steps with no action to learn",
}


def export(
    *sources: Path,
    out: Path,
    settings: Annotated[ExportSettings | None, Parameter(name="*")] = None,
    play: Annotated[PlaySettings | None, Parameter(name="*", group="With a configuration")] = None,
) -> int:
    """Turn episodes into a data set that Hugging Face datasets loads, with train and validation splits.

    Args:
        sources: Run folders and sweeps, or one JSON export configuration whose episodes are played first.
        out: A new folder for the data set.
    """
    sources = tuple(map(located, sources))
    with contextlib.redirect_stdout(sys.stderr):  # A user's policy may print.
        metadata = wait_for(export_dataset(sources, out, settings or ExportSettings(), play or PlaySettings()))
    lines = [f"{name}: {split.episodes} episodes, {split.rows} rows" for name, split in metadata.splits.items()]
    lines += [f"Left out: {count} {_LEFT_OUT[name]}" for name, count in metadata.left_out if count]
    lines.append(f"Load it with: {load_line(out, metadata.splits)}")
    say("\n".join(lines))
    return 0


def load_line(out: Path, splits: Iterable[str]) -> str:
    """`datasets` takes a folder's name for a pattern, and a bare name such as `json` for one of its own loaders."""
    whole = os.path.realpath(out)
    if glob.escape(whole) != whole or out.suffix == ".py":
        files = {split: f"{glob.escape(whole)}/data/{split}-*.parquet" for split in splits}
        return f"datasets.load_dataset('parquet', data_files={files!r})"
    return f"datasets.load_dataset({str(out) if out.parent.name or out.is_absolute() else f'./{out}'!r})"
