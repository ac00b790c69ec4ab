"""Parquet files."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet as pq

from bayeslab.data.arrow import arrow_cells, ordered_categories
from bayeslab.data.cells import CHUNK_ROWS, Batch, Coded, RawColumn, Row, RowNames, clean, text_of
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.files import FileSource, reading

_BATCH_BYTES = 32 << 20
_BUFFER_BYTES = 1 << 16
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetSource(FileSource):
    @property
    def partition(self) -> Mapping[str, str | None]:
        """The column and its one cell for each enclosing folder such as `site=a`."""
        folders = itertools.takewhile(lambda name: "=" in name, Path(self.name).parent.parts[::-1])
        pairs = [map(unquote, folder.split("=", 1)) for folder in folders]
        return {key: None if cell == _NULL_PARTITION else cell for key, cell in pairs[::-1]}

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(clean, self._names()))

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        with reading(self.name), self._open() as file:
            for batch in file.iter_batches(cells // max(len(file.schema_arrow), 1) + 1):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def batches(self, request: Request) -> Iterator[Batch]:
        fields = self._fields(request)
        with reading(self.name), self._open() as file:
            stored = set(file.schema_arrow.names).intersection(fields.values())
        labels = [fields[name] for name in request.labels if fields.get(name) in stored]
        with reading(self.name), self._open(read_dictionary=labels) as file:
            numbers = range(1, 1)
            size = _batch_rows(file.metadata, len(fields))
            for batch in file.iter_batches(size, columns=list(stored)):
                numbers = range(numbers.stop, numbers.stop + batch.num_rows)
                columns = {name: self._cells(batch, field) for name, field in fields.items()}
                yield Batch(columns, RowNames(self.name, numbers))

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        with reading(self.name), self._open() as file:
            ordered = [f.name for f in file.schema_arrow if getattr(f.type, "ordered", False)]
            first = next(file.iter_batches(1, columns=ordered), None) if ordered else None
        return {
            name: tuple(map(text_of, ordered_categories(first.column(field))))
            for name, field in self._fields(request).items()
            if first and field in ordered
        }

    def _cells(self, batch: Any, field: str) -> RawColumn:
        if batch.schema.get_all_field_indices(field):
            return arrow_cells(batch.column(field))
        return Coded(np.zeros(batch.num_rows, np.int8), [self.partition[field]])

    def _fields(self, request: Request) -> dict[str, str]:
        """The file's own name for each requested column that it has."""
        names = self._names()
        positions = find_columns(self.name, tuple(map(clean, names)), request)
        return {name: names[position] for name, position in positions.items()}

    def _names(self) -> list[str]:
        with reading(self.name), self._open() as file:
            stored = file.schema_arrow.names
        return [*stored, *(key for key in self.partition if key not in stored)]

    def _open(self, **options: Any) -> Any:
        # With a buffer, a row group is read a page at a time and not whole.
        return pq.ParquetFile(self.path, pre_buffer=False, buffer_size=_BUFFER_BYTES, **options)


def _batch_rows(metadata: Any, columns: int) -> int:
    """Return the rows of a batch, which are fewer with many columns or long texts."""
    stored = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    row_bytes: int = max(stored // max(metadata.num_rows, 1), 8 * columns, 1)
    return min(_BATCH_BYTES // row_bytes + 1, CHUNK_ROWS)
