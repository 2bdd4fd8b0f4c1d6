"""Downloading a file whose checksum is known."""

import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

logger = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 256 * 2**20


class Source(NamedTuple):
    url: str
    sha256: str
    renamed: str | None = None

    @property
    def name(self) -> str:
        return self.renamed or self.url.rpartition("/")[2]


def fetch_into(folder: Path, source: Source) -> Path:
    """Raises `ValueError` with the cause. `$AGENT_EVAL_MIRROR` is an address that has the file under its name."""
    import httpx2

    mirror = os.environ.get("AGENT_EVAL_MIRROR")
    url = f"{mirror.rstrip('/')}/{source.name}" if mirror else source.url
    logger.info("Downloading %s", source.name)
    target, digest = folder / source.name, hashlib.sha256()
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=30) as response, target.open("wb") as file:
            if not response.is_success:
                raise ValueError(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                if file.tell() + len(chunk) > MAX_DOWNLOAD_BYTES:
                    raise ValueError(f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB")
                file.write(chunk)
                digest.update(chunk)
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise ValueError("the server could not be reached") from None
    if digest.hexdigest() != source.sha256:
        raise ValueError(f"its SHA-256 is {digest.hexdigest()}, not {source.sha256}")
    return target
