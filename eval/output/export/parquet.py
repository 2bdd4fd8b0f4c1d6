"""One split as a Parquet file that Hugging Face `datasets` finds and decodes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
"""How `datasets` stores its `Image` feature."""

_BUFFER_BYTES = 16 * 2**20


class SplitFile:
    """Writes a row group whenever it holds `buffer_rows` rows or 16 MiB."""

    def __init__(self, folder: Path, split: str, columns: Mapping[str, pa.DataType], buffer_rows: int) -> None:
        # `datasets` infers every feature but these from the Arrow types.
        images = {IMAGE: {"_type": "Image"}, pa.list_(IMAGE): [{"_type": "Image"}]}
        features = {name: images[kind] for name, kind in columns.items() if kind in images}
        self._schema = pa.schema(columns, {"huggingface": json.dumps({"info": {"features": features}})})
        # Where files have names of this form, `datasets` takes them for the splits and reads no other file.
        path = folder / "data" / f"{split}-00000-of-00001.parquet"
        path.parent.mkdir(exist_ok=True)
        self._writer = ParquetWriter(path, self._schema)
        self._buffer_rows = buffer_rows
        self._held: list[dict[str, Any]] = []
        self._held_bytes = 0

    def append(self, row: dict[str, Any]) -> None:
        self._held.append(row)
        self._held_bytes += _size(row)
        if len(self._held) == self._buffer_rows or self._held_bytes >= _BUFFER_BYTES:
            self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        if held:
            self._writer.write_table(pa.Table.from_pylist(held, self._schema))


def _size(value: object) -> int:
    """About what it takes in Arrow, where rows no longer share the frames and texts that their histories repeat."""
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 8
