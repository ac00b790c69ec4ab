"""Data that is already in memory: columns by name, and matrices."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bayeslab.common.arrays import Array
from bayeslab.common.errors import DataError
from bayeslab.data.cells import (
    CHUNK_ROWS,
    EXACT_INTEGERS,
    Batch,
    Coded,
    RawColumn,
    Row,
    RowNames,
    as_coded,
    clean,
    factorize,
    occurring,
    spans,
    text_of,
)
from bayeslab.data.chunk import MISSING, Request, Words
from bayeslab.data.columns import find_columns
from bayeslab.data.source import Source

_TILE_BYTES = 1 << 18
_SAMPLE_ROWS = 4096
_LONG_BATCH_ROWS = 1 << 20
_LONG_BATCH_CELLS = 1 << 23


@dataclass(frozen=True)
class Matrix:
    """A two-dimensional array with a name for each column.

    It reads several times faster than a mapping of the same array's strided columns.
    """

    array: Array
    names: Sequence[str]


class MemorySource(Source):
    """A table whose size is known and whose rows can be sliced."""

    def __init__(self, name: str, headings: Sequence[Any], size: int) -> None:
        self.name = name
        self._header = _header(tuple(map(str, headings)))
        self._size = size

    @abstractmethod
    def _column(self, position: int) -> Any:
        """Return a whole column, in the source's own type."""

    def _slice(self, positions: Sequence[int], rows: slice) -> Sequence[RawColumn]:
        return [slice_column(self._column(position), rows) for position in positions]

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._header

    def batches(self, request: Request) -> Iterator[Batch]:
        positions = find_columns(self.name, self._header, request)
        step = CHUNK_ROWS
        if self._has_many_labels([at for name, at in positions.items() if name in request.labels]):
            # Each batch reads and merges its labels anew, so they are better few and long.
            step = max(step, min(_LONG_BATCH_ROWS, _LONG_BATCH_CELLS // len(positions)))
        for rows in spans(self._size, step):
            columns = dict(zip(positions, self._slice([*positions.values()], rows), strict=True))
            yield Batch(columns, RowNames(self.name, range(rows.start + 1, rows.stop + 1)))

    def _has_many_labels(self, positions: Sequence[int]) -> bool:
        """Return whether a column of a long table seems to have thousands of distinct values."""
        if self._size <= CHUNK_ROWS or not positions:
            return False
        sample = self._slice(positions, slice(0, self._size, self._size // _SAMPLE_ROWS | 1))
        columns = (as_coded(cells) for cells in sample if not isinstance(cells, Words))
        return any(len(coded.values) > _SAMPLE_ROWS // 2 for coded in columns)

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        positions = find_columns(self.name, self._header, request)
        found = {name: self._ordered_categories(at) for name, at in positions.items()}
        return {name: tuple(map(text_of, order)) for name, order in found.items() if order}

    def _ordered_categories(self, position: int) -> Sequence[Any]:
        """Return the categories of a column, if its type puts them in an order."""
        dtype: Any = getattr(self._column(position), "dtype", None)
        return list(dtype.categories.tolist()) if getattr(dtype, "ordered", False) else ()

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        width = len(self._header)
        rows = slice(0, min(cells // max(width, 1) + 1, self._size))
        columns = (as_coded(c) for c in self._slice(range(width), rows) if not isinstance(c, Words))
        return zip(*(coded.tolist() for coded in columns), strict=True)


@lru_cache(maxsize=32)
def _header(headings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(clean, headings))


class ColumnsSource(MemorySource):
    """A mapping from names to sequences, arrays, pandas series or `Words`."""

    def __init__(self, name: str, columns: Mapping[Any, Any]) -> None:
        self._columns = [_sliceable(name, key, column) for key, column in columns.items()]
        sizes = [len(c.missing if isinstance(c, Words) else c) for c in self._columns]
        for key, size in zip(columns, sizes, strict=True):
            if size != sizes[0]:
                raise DataError(
                    f"In {name}, column '{next(iter(columns))}' has {sizes[0]:,} values but"
                    f" '{key}' has {size:,}. Give every column one value a row."
                )
        super().__init__(name, list(columns), sizes[0] if sizes else 0)

    def _column(self, position: int) -> Any:
        return self._columns[position]


def _sliceable(source: str, key: Any, column: Any) -> Any:
    if isinstance(column, list | tuple | range | Words):
        return column
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    if hasattr(column, "has_nulls") and column.has_nulls():
        # Polars would give NumPy its integers as floats.
        return column.to_list()
    if hasattr(column, "__array__") and getattr(column, "ndim", 1) == 1:
        is_ready = isinstance(column, np.ndarray) or hasattr(column, "factorize")
        return column if is_ready else np.asarray(column)
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return list(column)
    raise DataError(
        f"In {source}, column '{key}' must be a list or a one-dimensional array, with one value a"
        f" row, but its type is {type(column).__name__}."
    )


def slice_column(column: Any, rows: slice) -> RawColumn:
    """Some rows of a sequence, a NumPy array, a pandas series, index or array, or `Words`."""
    if isinstance(column, list | tuple | range):
        return factorize(column[rows])
    if isinstance(column, np.ndarray):
        return _array_cells(column[rows])
    if isinstance(column, Words):
        return column[rows]
    return _pandas_cells(getattr(column, "array", column)[rows])


def _pandas_cells(array: Any) -> RawColumn:
    if array.dtype.name == "category":
        return occurring(array.codes, array.categories.tolist(), categorical=True)
    if array.dtype.name == "object":
        return _object_cells(np.asarray(array))
    if array.dtype.kind == "O" and array.dtype.type is not str:
        return factorize(array.tolist())
    if array.dtype.kind in "biuf" and (numbers := np.asarray(array)).dtype.kind in "biuf":
        # Integers with a gap come as floats, in which long identifiers would merge.
        is_widened = array.dtype.kind in "iu" and numbers.dtype.kind == "f"
        if not (is_widened and (np.abs(numbers) >= EXACT_INTEGERS).any()):
            return numbers
    codes, values = array.factorize()
    return Coded(codes, values.tolist())


def _object_cells(objects: Array) -> Coded:
    """Code a pandas column of objects. If they are text, Arrow is faster than a dict."""
    import pyarrow as pa

    try:
        coded = pa.array(objects, pa.large_string(), from_pandas=True).dictionary_encode()
    except (pa.ArrowException, UnicodeError):
        return factorize(objects.tolist())
    return Coded(coded.indices.fill_null(MISSING).to_numpy(), coded.dictionary.to_pylist())


def _array_cells(array: Array) -> RawColumn:
    if array.dtype.kind in "biuf" and type(array) is np.ndarray:
        return array
    if array.dtype.kind in "mM":
        # At finer units, `tolist` gives integers.
        array = array.astype(f"{array.dtype.kind}8[us]")
    return factorize(array.tolist())


class MatrixSource(MemorySource):
    """A `Matrix`, turned into columns a cache-sized tile at a time."""

    def __init__(self, name: str, matrix: Matrix) -> None:
        self._array = np.asarray(matrix.array)
        if self._array.shape[1:] != (len(matrix.names),):
            raise DataError(
                f"Expected {name} to have rows of {len(matrix.names)} columns, but its shape is"
                f" {self._array.shape}."
            )
        super().__init__(name, matrix.names, len(self._array))

    def _column(self, position: int) -> Any:
        return self._array[:, position]

    def _slice(self, positions: Sequence[int], rows: slice) -> Sequence[RawColumn]:
        block = self._array[rows]
        is_strided = block.dtype.kind in "biuf" and block.strides[0] > block.itemsize
        columns = _transpose(block) if is_strided and len(block) > 1 and positions else block.T
        return [_array_cells(columns[position]) for position in positions]


def _transpose(block: Array) -> Array:
    """The columns of `block`, each contiguous, and as single bytes if they are small integers."""
    is_small = block.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(block, axis=None) <= 127
    columns = np.empty(block.shape[::-1], np.int8 if is_small else block.dtype)
    for tile in spans(len(block), max(_TILE_BYTES // block[0].nbytes, 16)):
        columns[:, tile] = block[tile].astype(columns.dtype, copy=False).T
    return columns
