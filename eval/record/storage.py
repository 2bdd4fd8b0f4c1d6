"""Writing that a kill, a full disk or a second process cannot spoil."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ...envs.errors import InputError


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """Leaves the old content or the new one. The folder must be `locked`."""
    draft = file.with_name(f"{file.name}.new")
    try:
        with draft.open("wb") as opened:
            yield opened
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def json_line(model: BaseModel) -> bytes:
    return model.model_dump_json().encode() + b"\n"


def write_model(file: Path, model: BaseModel) -> None:
    with replacing(file) as opened:
        opened.write(model.model_dump_json(indent=2).encode() + b"\n")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing to {folder}. Wait for it to end, or stop it.") from None
    try:
        yield
    finally:
        lock.release()
