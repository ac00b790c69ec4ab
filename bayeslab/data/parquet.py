"""Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow.parquet as pq

from bayeslab.data.arrow import arrow_cells
from bayeslab.data.cells import CHUNK_ROWS, Batch, Row, RowNames, clean
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.files import FileSource, reading

_BATCH_BYTES = 32 << 20
_BUFFER_BYTES = 1 << 16


class ParquetSource(FileSource):
    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(clean, self._stored_names()))

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        with reading(self.name), self._open() as file:
            for batch in file.iter_batches(cells // max(len(file.schema_arrow), 1) + 1):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def batches(self, request: Request) -> Iterator[Batch]:
        stored = self._stored_names()
        positions = find_columns(self.name, tuple(map(clean, stored)), request)
        fields = {name: stored[position] for name, position in positions.items()}
        labels = [fields[name] for name in request.labels if name in fields]
        with reading(self.name), self._open(read_dictionary=labels) as file:
            numbers = range(1, 1)
            size = _batch_rows(file.metadata, len(fields))
            for batch in file.iter_batches(size, columns=list(set(fields.values()))):
                numbers = range(numbers.stop, numbers.stop + batch.num_rows)
                columns = {name: arrow_cells(batch.column(field)) for name, field in fields.items()}
                yield Batch(columns, RowNames(self.name, numbers))

    def _stored_names(self) -> list[str]:
        with reading(self.name), self._open() as file:
            return list(file.schema_arrow.names)

    def _open(self, **options: Any) -> Any:
        # With a buffer, a row group is read a page at a time and not whole.
        return pq.ParquetFile(self.path, pre_buffer=False, buffer_size=_BUFFER_BYTES, **options)


def _batch_rows(metadata: Any, columns: int) -> int:
    """Fewer rows where there are many columns, or long texts."""
    stored = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    row_bytes: int = max(stored // max(metadata.num_rows, 1), 8 * columns, 1)
    return min(_BATCH_BYTES // row_bytes + 1, CHUNK_ROWS)
