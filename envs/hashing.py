"""Hashes of files, and the orders that look random and are the same everywhere."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")


def path_sha256(path: Path) -> str:
    """Of a file, or of the names and hashes of everything in a folder."""
    if path.is_dir():
        listing = "".join(f"{entry.name} {path_sha256(entry)}\n" for entry in sorted(path.iterdir()))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shuffled(items: Iterable[Item], name: Callable[[Item], str]) -> list[Item]:
    """By the hashes of their names, so any two keep their order whatever others are added."""
    return sorted(items, key=lambda item: hashlib.sha256(name(item).encode()).digest())
