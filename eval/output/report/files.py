"""Writing a report's files: whole or not at all, and never over a file that the user may want."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel

from ....envs.drafts import drafting
from ....envs.errors import InputError, StorageError
from ....envs.hashing import path_sha256

SIGNATURE = "Written by agent-eval report"
"""The page and each plot carry this near their start."""
_WRITTEN = ".reported.json"


class _Reported(BaseModel):
    format_version: int = 1
    sha256: list[str] = []


class ReportFiles:
    """A file is replaced only if a report of the same folder wrote it, and nobody has changed it since."""

    def __init__(self, folder: Path) -> None:
        """`folder` is the first that is reported. It keeps the hashes of what its reports wrote."""
        self._folder, self._written = folder, _Reported()
        with contextlib.suppress(OSError, ValueError):
            self._written = _Reported.model_validate_json((folder / _WRITTEN).read_bytes())
        self._has_hashes = bool(self._written.sha256)

    def require_replaceable(self, file: Path, flag: str) -> None:
        if os.path.lexists(file) and not (file.is_file() and self._is_ours(file)):
            raise InputError(
                f"{file} exists, and is not as an earlier report of {self._folder} left it. "
                f"Choose another {flag}, or delete it."
            )

    @contextlib.contextmanager
    def replacing(self, file: Path, flag: str) -> Iterator[BinaryIO]:
        """For a file that has passed `require_replaceable`."""
        opened = None
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with drafting(file) as draft, draft.open("wb") as opened:
                yield opened
        except OSError as error:
            if opened is None:
                raise InputError(f"Cannot write into {file.parent}: {error.strerror}. Choose another {flag}.") from None
            raise StorageError(f"Cannot write {file}: {error.strerror}. Make room, or choose another {flag}.") from None
        self._written.sha256 = list(dict.fromkeys([*self._written.sha256, path_sha256(file)]))
        with contextlib.suppress(OSError):  # The run may be read-only.
            (self._folder / _WRITTEN).write_text(self._written.model_dump_json(), encoding="utf-8")

    def _is_ours(self, file: Path) -> bool:
        if self._has_hashes or not file.resolve().is_relative_to(self._folder.resolve()):
            return path_sha256(file) in self._written.sha256
        with file.open("rb") as start:  # Earlier releases kept no hashes.
            return SIGNATURE.encode() in start.read(1024)
