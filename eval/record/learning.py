"""`memory.jsonl`: the calls that a memory made for each update, and the failed episodes that an update went without."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ...agents.episode import Call
from .folder import MEMORY


class Update(BaseModel):
    """A line. Of those that name what was left out of one batch, the last counts."""

    stream: int
    batch: int
    call: Call | None = None
    left_out: list[str] | None = None


def read_updates(folder: Path) -> Iterator[Update]:
    """Without any line that a kill has cut off."""
    with suppress(FileNotFoundError), (folder / MEMORY).open("rb") as lines:
        for line in lines:
            with suppress(ValueError):
                yield Update.model_validate_json(line)


def add_update(folder: Path, update: Update) -> None:
    """It ends the line before it, which may have been cut off."""
    with (folder / MEMORY).open("ab") as file:
        file.write(b"\n" * bool(file.tell()) + update.model_dump_json().encode())
