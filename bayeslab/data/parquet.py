"""Parquet files."""

from collections.abc import Iterator, Sequence

import pyarrow.parquet as pq

from bayeslab.data.arrow import arrow_cells
from bayeslab.data.cells import CHUNK_ROWS, Batch, RowNames, clean
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.files import FileSource, reading


class ParquetSource(FileSource):
    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        with reading(self.name), pq.ParquetFile(self.path) as file:
            return tuple(map(clean, file.schema_arrow.names))

    def batches(self, request: Request) -> Iterator[Batch]:
        positions = find_columns(self.name, self.header(()), request)
        with reading(self.name), pq.ParquetFile(self.path, pre_buffer=False) as file:
            stored_names = file.schema_arrow.names
            fields = {name: stored_names[position] for name, position in positions.items()}
            numbers = range(1, 1)
            for batch in file.iter_batches(CHUNK_ROWS, columns=list(set(fields.values()))):
                numbers = range(numbers.stop, numbers.stop + batch.num_rows)
                columns = {name: arrow_cells(batch.column(field)) for name, field in fields.items()}
                yield Batch(columns, RowNames(self.name, numbers))
