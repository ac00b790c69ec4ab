"""pandas and Dask data frames, read through their own methods."""

from collections.abc import Iterator, Sequence
from typing import Any

from bayeslab.data.cells import Batch, RawColumn
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.memory import MemorySource, slice_column
from bayeslab.data.source import Source


class PandasSource(MemorySource):
    """A frame's columns, followed by the named levels of its index."""

    def __init__(self, name: str, frame: Any) -> None:
        self._frame = frame
        columns = frame.columns.tolist()
        self._width = len(columns)
        self._levels = [
            level for level in frame.index.names if level is not None and level not in columns
        ]
        super().__init__(name, columns + self._levels, len(frame))

    def _slice(self, positions: Sequence[int], rows: slice) -> Sequence[RawColumn]:
        if self._size == 1 and not self._levels:
            # Taking a column out of a frame costs more than all else that a single row needs.
            row = self._frame.to_numpy(dtype=object)[0].tolist()
            return [slice_column([row[position]], rows) for position in positions]
        return super()._slice(positions, rows)

    def _column(self, position: int) -> Any:
        if position < self._width:
            return self._frame.iloc[:, position]
        return self._frame.index.get_level_values(self._levels[position - self._width])


class DaskSource(Source):
    """A Dask frame, computed a partition at a time."""

    def __init__(self, name: str, frame: Any) -> None:
        self.name = name
        self._frame = frame

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return PandasSource(self.name, self._frame._meta).header(expected)

    def batches(self, request: Request) -> Iterator[Batch]:
        for name, partition in self.partitions(request).items():
            yield from PandasSource(name, partition.compute()).batches(request)

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        if not PandasSource(self.name, self._frame._meta).orders(request):
            return {}
        # Dask may not know the categories until it has read some rows.
        name, first = next(iter(self.partitions(request).items()))
        return PandasSource(name, first.compute()).orders(request)

    def partitions(self, request: Request) -> dict[str, Any]:
        """The requested columns of each partition, not yet computed, by its name in messages."""
        positions = set(find_columns(self.name, self.header(()), request).values())
        needed = [name for at, name in enumerate(self._frame.columns) if at in positions]
        frame = self._frame[needed] if needed else self._frame
        return {f"partition {number}": part for number, part in enumerate(frame.to_delayed())}
