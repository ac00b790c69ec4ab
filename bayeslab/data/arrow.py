"""Arrow arrays and tables as cells.

NumPy sees the buffers directly, because Arrow's own conversions import pandas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayeslab.common.arrays import Array, Bools, Floats, Ints
from bayeslab.data.cells import Coded, RawColumn, factorize, occurring
from bayeslab.data.chunk import MISSING
from bayeslab.data.memory import MemorySource

_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class ArrowSource(MemorySource):
    """Anything that exports an Arrow stream, such as an Arrow table or a Polars frame."""

    def __init__(self, name: str, data: Any) -> None:
        self._table = pa.table(data)
        super().__init__(name, self._table.column_names, self._table.num_rows)

    def _column(self, position: int) -> Any:
        return self._table.column(position)

    def _slice(self, positions: Sequence[int], rows: slice) -> Sequence[RawColumn]:
        return [arrow_cells(self._column(position)[rows]) for position in positions]

    def _ordered_categories(self, position: int) -> Sequence[Any]:
        return ordered_categories(self._column(position))


def ordered_categories(array: Any) -> Sequence[Any]:
    """The categories of an ordered dictionary column, chunked or not; of any other, none."""
    if pa.types.is_dictionary(array.type) and array.type.ordered and len(array):
        return list(contiguous(array).dictionary.to_pylist())
    return ()


def arrow_cells(array: Any) -> RawColumn:
    """A typed Arrow column, chunked or not, as cells."""
    if len(array) == 1:
        return factorize(array.to_pylist())
    array = contiguous(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        return occurring(_codes(array), array.dictionary.to_pylist(), categorical=True)
    if pa.types.is_floating(kind):
        return _filled(array, _values(array), np.nan)
    if pa.types.is_integer(kind) and not array.null_count:
        return _values(array)
    try:
        encoded = array.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return factorize(array.to_pylist())
    return Coded(_codes(encoded), encoded.dictionary.to_pylist())


def contiguous(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def decoded(array: Any) -> Coded:
    """A dictionary array of a text file's bytes, as cells."""
    return Coded(_values(array.indices), [cell.decode() for cell in array.dictionary.to_pylist()])


@dataclass(frozen=True)
class ArrowTextColumn:
    """A binary array of a text file's cells, which are likely to be numbers."""

    array: Any

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice) -> "ArrowTextColumn":
        return ArrowTextColumn(self.array[rows])

    def coded(self) -> Coded:
        return decoded(self.array.dictionary_encode())

    def marks(self) -> set[str]:
        content = self.array.buffers()[2].to_pybytes()
        return {mark for mark in ".," if mark.encode() in content}

    def matches(self, pattern: str) -> Bools:
        import pyarrow.compute as pc

        return _bits(pc.match_substring_regex(self.array, pattern), buffer=1)

    def are_filled_without(self, stems: Sequence[str]) -> bool:
        _, offsets, content = self.array.buffers()
        ends = np.frombuffer(offsets, np.int32, len(self) + 1, 4 * self.array.offset)
        lowered = content.to_pybytes().lower()
        # A blank cell may hold a space.
        return np.diff(ends).min() > 1 and not any(stem.encode() in lowered for stem in stems)

    def plain_numbers(self, decimal_mark: str) -> tuple[Floats, Ints, Coded]:
        import pyarrow.compute as pc

        cells = self.array.view(pa.string())
        if decimal_mark == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        try:
            numbers = _values(cells.cast(pa.float64())).copy()
            # Arrow takes more spellings of NaN than are missing cells.
            if not np.isnan(numbers).any():
                return numbers, np.empty(0, np.intp), factorize(())
        except pa.ArrowInvalid:
            cells = pc.ascii_trim_whitespace(cells)
        is_plain = pc.match_substring_regex(cells.view(pa.binary()), _PLAIN_NUMBER)
        plain = _bits(is_plain, buffer=1)
        numbers = np.empty(len(cells))
        numbers[plain] = _values(cells.filter(is_plain).cast(pa.float64()))
        others = ArrowTextColumn(self.array.filter(pc.invert(is_plain)))
        return numbers, np.flatnonzero(~plain), others.coded()


def _values(array: Any) -> Array:
    """Return a NumPy view of a numeric array, whose values are undefined where it is null."""
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    width = array.type.byte_width
    return np.frombuffer(
        array.buffers()[1] or b"", f"{kind}{width}", len(array), array.offset * width
    )


def _bits(array: Any, buffer: int) -> Bools:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def _filled(array: Any, values: Array, filler: float) -> Array:
    return np.where(_bits(array, buffer=0), values, filler) if array.null_count else values


def _codes(array: Any) -> Ints:
    codes = _values(array.indices).astype(np.int32, copy=False)
    return _filled(array.indices, codes, MISSING)
