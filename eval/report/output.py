"""Writing a report's files: whole or not at all, and never over a file of the user's."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...envs.errors import InputError

SIGNATURE = "Written by agent-eval report"
"""The page and each plot carry this near their start."""


def require_replaceable(file: Path, flag: str) -> None:
    if file.is_file():
        with file.open("rb") as start:
            if SIGNATURE.encode() in start.read(1024):
                return
    if os.path.lexists(file):
        raise InputError(f"{file} exists, and is not from an earlier report. Choose another {flag}.")


@contextlib.contextmanager
def replacing(file: Path, flag: str) -> Iterator[BinaryIO]:
    """For a file that has passed `require_replaceable`."""
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        opened = partial.open("wb")
    except OSError as error:
        raise InputError(f"Cannot write into {file.parent}: {error.strerror}. Choose another {flag}.") from None
    try:
        with opened:
            yield opened
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
