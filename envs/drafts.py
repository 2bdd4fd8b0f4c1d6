"""Writing a file so that it is never seen half done."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(file: Path, name: str | None = None) -> Iterator[Path]:
    """A path beside `file`, which replaces it if the block ends without an error.

    Unless it has a `name`, it is no other writer's.
    """
    draft = file.with_name(name or f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
