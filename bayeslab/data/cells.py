"""Columns as a source holds them, before they are read as labels, numbers or words."""

import datetime
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from bayeslab.common.arrays import Array, Bools, Floats, Ints
from bayeslab.data.chunk import MISSING, Words, code_type, recode

type Row = Sequence[Any]

CHUNK_ROWS = 1 << 17
EXACT_INTEGERS = 2**53
INVISIBLE = "\0\ufeff\u200b"

_MISSING_SPELLINGS = ("", "NA", "N/A", "NaN", "null")
_SPREADSHEET_ERROR = re.compile(
    r"#(BLOCKED|BUSY|CALC|CONNECT|DIV/0|ERROR|EXTERNAL|FIELD|NULL|NUM|PYTHON|REF|SPILL|TIMEOUT"
    r"|UNKNOWN|VALUE)!|#NAME\?|#N/A|#GETTING_DATA|#{4,}|Err:[57]\d\d"
    # As Excel writes the commonest in German, French, Spanish, Italian, Portuguese and Dutch.
    r"|#¡?(BEZUG|WERT|ZAHL|VALEUR|NOMBRE|VALORE?|REF|NUM|DIV/0|RIF|WAARDE|VERW)!"
    r"|#¿?(NOM|NOMBRE|NOME|NAAM)\?|#NV|#N/[BD]"
)
_LONGEST_QUOTED = 60
_FEW_ROWS = 64
_SAMPLE_ROWS = 2048
_WIDEST_RANGE = 1 << 16


class CellError(Exception):
    """A cell that cannot be read. The source adds the file, row and column to the message."""

    def __init__(self, problem: str, row: int = 0) -> None:
        super().__init__(problem)
        self.row = row


@dataclass(slots=True)
class Coded:
    """Cells as positions in `values`, or `MISSING`. Each of `values` occurs."""

    codes: Ints
    values: Sequence[Any]
    categorical: bool = False
    """Whether the column's own type says that it holds categories."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "Coded":
        return occurring(self.codes[rows], self.values, self.categorical)

    def tolist(self) -> list[Any]:
        values = [*self.values, None]
        return [values[code] for code in self.codes.tolist()]

    def matches(self, pattern: str) -> Bools:
        """Return which cells are text in which a regular expression is found: shape (rows,)."""
        search = re.compile(pattern).search
        found = [isinstance(value, str) and bool(search(value)) for value in self.values]
        return np.array([*found, False]).take(self.codes)

    def texts(self) -> list[str]:
        """Return `text_of` each distinct value."""
        kinds = set(map(type, self.values))
        if kinds == {int}:
            return list(map(repr, self.values))
        if kinds == {str} and (joined := "".join(self.values)).isascii() and "\0" not in joined:
            return list(map(str.strip, self.values))
        return self.read_values(text_of)

    def read_values[T](self, read: Callable[[Any], T]) -> list[T]:
        """Return `read` of each distinct value. A `CellError` gets the first row that holds it."""
        results: list[T] = []
        try:
            for value in self.values:
                results.append(read(value))
        except CellError as error:
            error.row = int(np.argmax(self.codes == len(results)))
            raise
        return results


class TextColumn(Protocol):
    """Text cells that convert to numbers in bulk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> "TextColumn": ...

    def coded(self) -> Coded: ...

    def marks(self) -> set[str]:
        """Return those of "." and "," that may occur in a cell."""

    def matches(self, pattern: str) -> Bools:
        """Return in which cells a regular expression is found: shape (rows,)."""

    def are_filled_without(self, stems: Sequence[str]) -> bool:
        """True only if no cell is blank or holds any of these lower-case `stems`, in any case."""

    def plain_numbers(self, decimal_mark: str) -> tuple[Floats, Ints, Coded]:
        """Return each plain number's value, shape (rows,), and the others' rows and cells."""


type RawColumn = Array | Coded | TextColumn | Words
"""A column of a batch. An array is of booleans, integers or floats."""


@dataclass(frozen=True, slots=True)
class RowNames:
    """Names the rows of a batch by the numbers that they have in their source."""

    source: str
    numbers: Sequence[int]

    def __call__(self, row: int) -> str:
        return f"{self.source}, row {self.numbers[row]}"


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive rows of those requested columns that the source has."""

    columns: Mapping[str, RawColumn]
    rows: RowNames
    presumed_marks: Mapping[str, str] | None = None
    """The decimal mark by which to read `1,234` and `1.234`; see `presume_marks`."""
    presumed_file: str | None = None
    """As in `Chunk`."""
    captions: Mapping[str, Coded | TextColumn] = field(default_factory=dict)
    amounts: Coded | TextColumn | None = None
    """With `captions`, the columns by which a row of totals is known; see `watched_columns`."""

    @property
    def size(self) -> int:
        return len(self.rows.numbers)

    def take(self, rows: Ints) -> "Batch":
        """Return some of the rows, without the columns by which totals are known."""
        columns = {name: _taken(cells, rows) for name, cells in self.columns.items()}
        numbers = self.rows.numbers
        every = np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers
        names = RowNames(self.rows.source, np.asarray(every)[rows].tolist())
        return Batch(columns, names, self.presumed_marks, self.presumed_file)


def _taken(cells: RawColumn, rows: Ints) -> RawColumn:
    if isinstance(cells, np.ndarray | Words):
        return cells.take(rows)
    coded = as_coded(cells)
    return occurring(coded.codes[rows], coded.values, coded.categorical)


def spans(size: int, step: int = CHUNK_ROWS) -> Iterator[slice]:
    """Cut `size` rows into slices of at most `step`."""
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def occurring(codes: Ints, values: Sequence[Any], categorical: bool = False) -> Coded:
    """Return the cells, coded by only those of `values` that they use."""
    # The first rows usually show every value, which spares a pass over the rest.
    for sample in (codes[:_SAMPLE_ROWS], codes):
        used = np.zeros(len(values) + 1, bool)
        used[sample] = True
        if used[:-1].all():
            return Coded(codes, values, categorical)
    kept = list(itertools.compress(values, used.tolist()))
    return Coded(recode(codes, np.cumsum(used[:-1]) - 1), kept, categorical)


def factorize(cells: Sequence[Any]) -> Coded:
    """Code Python objects in order of appearance."""
    positions: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells))
    except TypeError:
        # Reading the values names the cell that is a list or the like.
        return Coded(np.arange(len(cells)), cells)
    return Coded(codes.astype(code_type(len(positions)), copy=False), list(positions))


def as_coded(cells: RawColumn) -> Coded:
    """Any column as its distinct values and a code a row."""
    if isinstance(cells, Coded):
        return cells
    if isinstance(cells, Words):
        raise CellError("it holds word counts, which only a 'words' feature can read.")
    if not isinstance(cells, np.ndarray):
        return cells.coded()
    if len(cells) <= _FEW_ROWS:
        return factorize(cells.tolist())
    if cells.dtype.kind == "b":
        return occurring(cells.astype(np.int8), [False, True])
    cells = np.ascontiguousarray(cells)
    if coded := _code_by_offset(cells):
        return coded
    values, codes = np.unique(cells, return_inverse=True)
    return Coded(codes, values.tolist())


def _code_by_offset(cells: Array) -> Coded | None:
    """Code whole numbers of a narrow range by their distance from the least, without sorting."""
    low, high = np.fmin.reduce(cells).item(), np.fmax.reduce(cells).item()
    widest = max(_WIDEST_RANGE, len(cells))
    if not (high - low < widest and abs(low) < EXACT_INTEGERS and low == int(low)):
        return None
    values = range(int(low), int(high) + 1)
    dtype = code_type(len(values))
    if cells.dtype.kind == "f":
        gaps = np.isnan(cells)
        if not ((np.rint(cells) == cells) | gaps).all():
            return None
        offsets = np.subtract(cells, low, dtype=np.float64)
        offsets[gaps] = MISSING
    else:
        offsets = np.subtract(cells, low, dtype=np.int64) if low else cells
    return occurring(offsets.astype(dtype, copy=False), values)


def clean(text: str) -> str:
    """Text without its padding, and with accents in one form."""
    return unicodedata.normalize("NFC", text.strip().strip(INVISIBLE).strip())


def text_of(value: Any) -> str:
    """A cell as the label that a person would write for it; empty if it holds nothing."""
    match value:
        case str():
            return clean(value)
        case bool() | np.bool_():
            return "true" if value else "false"
        case int():
            return str(value)
        case float() | np.floating():
            return _float_text(float(value))
        case bytes():
            return clean(value.decode(errors="backslashreplace"))
        case list() | tuple() | dict() | set() | np.ndarray():
            raise CellError(f"the cell holds a {type(value).__name__}. Give one value a cell.")
        case _ if value is None or str(value) in ("<NA>", "NaT"):
            return ""
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case _:
            return clean(str(value))


def read_texts(cells: Coded, missing: frozenset[str]) -> list[str]:
    """Return the text of each distinct value, refusing spreadsheet errors but `missing` ones."""

    def check(text: str) -> None:
        if text not in missing:
            refuse_spreadsheet_error(text)

    texts = cells.texts()
    if "#" in (joined := "".join(texts)) or "Err:" in joined:
        Coded(cells.codes, texts).read_values(check)
    return texts


def refuse_spreadsheet_error(text: str) -> None:
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise CellError(
            f"{quoted(text)} is a spreadsheet error. Mend it, or list it under `missing`."
        )


def _float_text(value: float) -> str:
    if value != value:
        return ""
    if value.is_integer():
        return str(int(value))
    # A widened float32 has digits that nobody wrote: 0.1 has become 0.10000000149011612.
    if len(repr(value)) > 15 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return repr(value)


@lru_cache(maxsize=64)
def missing_spellings(extra: tuple[str, ...]) -> frozenset[str]:
    """Every spelling of a missing cell. Mixed case is left out, since `Na` and `Nan` are names."""
    spellings = [*_MISSING_SPELLINGS, *map(clean, extra)]
    return frozenset(form for text in spellings for form in (text, text.upper(), text.lower()))


def quoted(text: str) -> str:
    """A cell for a message: on one line, and cut short if long."""
    return repr(text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}...")
