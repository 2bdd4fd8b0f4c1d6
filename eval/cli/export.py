"""`agent-eval export`."""

import asyncio
import contextlib
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ..export.settings import ExportSettings, PlaySettings
from ..terminal import plain, stdout

_LEFT_OUT = {
    "unscored_episodes": "episodes that failed or were never played",
    "filtered_episodes": "episodes that a filter took out",
    "steps_without_target": "steps with no action to learn",
}


def export(
    source: Path,
    /,
    *,
    out: Path,
    settings: Annotated[ExportSettings | None, Parameter(name="*")] = None,
    play: Annotated[PlaySettings | None, Parameter(name="*", group="With a configuration")] = None,
) -> int:
    """Turn episodes into a data set that Hugging Face datasets loads, with train and validation splits.

    Args:
        source: A run folder, or a JSON export configuration whose episodes are played first.
        out: A new folder for the data set.
    """
    from ..export.api import export_dataset

    with contextlib.redirect_stdout(sys.stderr):  # A user's policy may print.
        metadata = asyncio.run(export_dataset(source, out, settings or ExportSettings(), play or PlaySettings()))
    lines = [f"{name}: {split.episodes} episodes, {split.rows} rows" for name, split in metadata.splits.items()]
    lines += [f"Left out: {count} {_LEFT_OUT[name]}" for name, count in metadata.left_out if count]
    lines.append(f"Load it with: datasets.load_dataset({str(out)!r})")
    stdout.print(plain("\n".join(lines)), soft_wrap=True)
    return 0
