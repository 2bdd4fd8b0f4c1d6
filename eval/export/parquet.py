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
        self._held = self._schema.empty_table()

    def append(self, rows: list[dict[str, Any]]) -> None:
        while rows:
            room = self._buffer_rows - len(self._held)
            self._held = pa.concat_tables([self._held, pa.Table.from_pylist(rows[:room], self._schema)])
            rows = rows[room:]
            if len(self._held) == self._buffer_rows or self._held.get_total_buffer_size() >= _BUFFER_BYTES:
                self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        held, self._held = self._held, self._schema.empty_table()
        if len(held):
            self._writer.write_table(held)
