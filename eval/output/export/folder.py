"""The export's folder, which appears whole or not at all, and its `export.json`."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue

from ....agents.core import PlayerInfo
from ....envs.errors import InputError
from ...config import RunConfig
from ...record.manifest import TemplateRecord
from .settings import ExportSettings

METADATA = "export.json"
EXPORT_FORMAT_VERSION = 2
"""Version 1 had fewer fields and columns."""


class SplitCounts(BaseModel):
    episodes: int = 0
    rows: int = 0


class LeftOut(BaseModel):
    unscored_episodes: int = 0
    evaluation_episodes: int = 0
    filtered_episodes: int = 0
    steps_without_target: int = 0


class SourceRecord(BaseModel):
    folder: Path
    config: RunConfig
    model: PlayerInfo
    versions: dict[str, str]
    template: TemplateRecord
    """The one that the exported prompts come from, like `history`."""
    history: int


class Metadata(BaseModel):
    format_version: int = EXPORT_FORMAT_VERSION
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    settings: ExportSettings
    splits: dict[str, SplitCounts] = {}
    left_out: LeftOut = LeftOut()
    evaluation_tasks: dict[str, int] = {}
    action_labels: list[str] | None = None
    configuration: dict[str, JsonValue] | None = None
    unused_keys: dict[str, str] = {}
    runs: list[SourceRecord] = []


@contextlib.contextmanager
def appearing_whole(out: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` if the block ends without an error."""
    target = Path(os.path.realpath(out))
    try:
        # An empty folder is replaced, which would strand a shell that stands in it.
        if os.path.lexists(target) and (target.is_file() or any(target.iterdir()) or target == Path.cwd()):
            raise InputError(f"{out} exists already. Choose a new folder for --out, or delete that one first.")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=target.parent, prefix=f"{target.name}.unfinished-")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.filename}: {error.strerror}. Choose another --out.") from None
    with scratch as holder:
        # A kill leaves the holder behind. `datasets` does not look into hidden folders, so it finds no data there.
        draft = Path(holder, ".draft")
        draft.mkdir()
        yield draft
        try:
            draft.rename(target)  # This fails if anything has been put there meanwhile.
        except OSError as error:
            raise InputError(f"Cannot move the export to {out}: {error.strerror}. Choose another --out.") from None
