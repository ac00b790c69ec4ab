"""Cells to numbers, with either decimal mark and with thousands separators."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.data.cells import CellError, Coded, RawColumn, TextColumn, as_coded, quoted, text_of
from bayeslab.data.chunk import Words

_SAMPLE_ROWS = 256
_SAMPLE_CELLS = 10_000
_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("+"), ord("9") + 1)}
_TYPOGRAPHY = _FULL_WIDTH | str.maketrans("\u2212\u2019\xa0\u2009\u202f", "-'   ")
_POINT_THEN_THREE = r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$"
_NUMERALS = {
    mark: re.compile(
        rf"[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
        rf"|[+-]?[1-9]\d{{0,2}}(?P<separator>[{other}' ])\d{{3}}(?:(?P=separator)\d{{3}})*"
        rf"(?:[{mark}]\d*)?"
        r"|[+-]?(?i:inf|infinity)",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}


def parse_number(text: str, decimal_mark: str = ".") -> float | None:
    """The number that `text` spells with this decimal mark, if any."""
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    match = _NUMERALS[decimal_mark].fullmatch(text)
    if match is None:
        return None
    if separator := match["separator"]:
        text = text.replace(separator, "")
    return float(text.replace(",", "."))


def number_in(text: str) -> float | None:
    """Return the number that `text` spells with a decimal point, or else with a decimal comma."""
    number = parse_number(text)
    return parse_number(text, ",") if number is None else number


def is_number(text: str) -> bool:
    return number_in(text) is not None


def presume_marks(cells: Iterable[Any], separator: str = ",") -> dict[str, str]:
    """Return how to read `1,234` and `1.234` in a column whose own numbers do not tell.

    `cells` are those of the file's numeric columns in use. Maps the mark in such a number to the
    column's decimal mark. A mark left out is ambiguous.
    """
    shown = set(map(_shown_mark, itertools.islice(cells, _SAMPLE_CELLS))) - {None}
    if shown == {"."}:
        return {".": ".", ",": "."}
    if separator == ";":
        return {".": ",", ",": ","} if shown == {","} else {}
    return {",": ","} if shown == {","} else {".": "."}


def _shown_mark(cell: Any) -> str | None:
    """The decimal mark of a written number that can be read in one way only."""
    if not isinstance(cell, str) or not ("." in cell or "," in cell):
        return None
    marks = [mark for mark in _NUMERALS if parse_number(cell.strip(), mark) is not None]
    return marks[0] if len(marks) == 1 else None


@lru_cache(maxsize=64)
def _missing_numbers(missing: frozenset[str]) -> tuple[float, ...]:
    return tuple(number for text in missing if (number := parse_number(text)) is not None)


class NumberReader:
    """Reads one column of one file, holding all its batches to one decimal mark."""

    def __init__(self, missing: frozenset[str], presumed_marks: Mapping[str, str] | None) -> None:
        self._missing = missing
        self._presumed = {".": "."} if presumed_marks is None else presumed_marks
        self._mark: str | None = None
        self._groups_thousands = False
        # Whether nothing in the file has yet shown that the point of `1.200` is a decimal one.
        self._doubts_point = presumed_marks == {".": "."}
        self._has_hundreds = False
        self._doubtful: float | None = None
        self._doubt: CellError | None = None

    @property
    def doubt(self) -> CellError | None:
        """The error about a `1.200` beside 950, which stands unless a later number settles it."""
        return self._doubt if self._doubts_point else None

    def read(self, cells: RawColumn) -> Floats:
        if isinstance(cells, np.ndarray):
            numbers: Floats = cells.astype(np.float64, copy=False)
        elif isinstance(cells, Coded | Words):
            numbers = self._read_coded(as_coded(cells))
        else:
            numbers = self._read_written(cells)
        for sentinel in _missing_numbers(self._missing):
            numbers = np.where(numbers == sentinel, np.nan, numbers)
        if np.count_nonzero(infinite := np.isinf(numbers)):
            raise CellError(
                "the number is infinite. Give a finite one, or leave the cell empty.",
                int(infinite.argmax()),
            )
        if self._doubts_point and not isinstance(cells, np.ndarray | Words):
            self._note_point_among_hundreds(cells, numbers)
        return numbers

    def _note_point_among_hundreds(self, cells: Coded | TextColumn, numbers: Floats) -> None:
        """Note a `1.200` beside 950, where it may be 1200, unless a number such as 1.5 occurs."""
        rows = np.zeros(len(numbers), bool)
        if isinstance(cells, Coded) or "." in cells.marks():
            rows = cells.matches(_POINT_THEN_THREE)
            if not rows.all() and (cells.matches(r"\d\.|\.\d") & ~rows).any():
                self._doubts_point = False
                return
            if self._doubtful is None and rows.any():
                self._doubtful = numbers[rows.argmax()]
        if not self._has_hundreds:
            sizes = np.abs(numbers)
            self._has_hundreds = bool(((sizes >= 100) & (sizes < 1000) & ~rows).any())
        if self._has_hundreds and self._doubtful is not None and not self._doubt:
            number = numbers[rows.argmax()] if rows.any() else self._doubtful
            self._doubt = _ambiguous(f"{number:.3f}", number, 1000 * number)
            self._doubt.row = int(rows.argmax())

    def _read_written(self, cells: TextColumn) -> Floats:
        if self._mark is None and (marks := cells.marks()):
            self._settle_mark(cells[:_SAMPLE_ROWS].coded())
            if self._mark is None and marks == {"."} == {self._presumed.get(".")}:
                self._mark = "."
            if self._mark is None:
                return self._read_coded(cells.coded())
        numbers, other_rows, others = cells.plain_numbers(self._mark or ".")
        try:
            numbers[other_rows] = self._read_coded(others)
        except CellError as error:
            error.row = int(other_rows[error.row])
            raise
        return numbers

    def _read_coded(self, cells: Coded) -> Floats:
        self._settle_mark(cells)
        return np.array([*cells.read_values(self._number), np.nan]).take(cells.codes)

    def _settle_mark(self, cells: Coded) -> None:
        written = [v for v in cells.values if isinstance(v, str) and v not in self._missing]
        if self._mark is None:
            self._mark = next(filter(None, map(_shown_mark, written)), None)
            self._doubts_point &= self._mark is None
        if self._mark and not self._groups_thousands:
            grouped = (text for text in written if _OTHER_MARK[self._mark] in text)
            self._groups_thousands = self._mark in map(_shown_mark, grouped)

    def _number(self, value: Any) -> float:
        if isinstance(value, float | bool | np.floating | np.bool_):
            return float(value)
        text = text_of(value)
        if text in self._missing:
            return math.nan
        if not isinstance(value, str):
            number = parse_number(text)
        else:
            number = parse_number(text, self._mark or self._presume_mark(text))
        if number is not None:
            if self._mark and isinstance(value, str) and not self._groups_thousands:
                _refuse_stray_mark(text, self._mark)
            return number
        if self._mark and _shown_mark(text):
            raise CellError(
                f"{quoted(text)} does not fit the column, whose other numbers have a decimal"
                f" {_MARK_NAMES[self._mark]}. Write them all in one way."
            )
        raise CellError(
            f"{quoted(text)} is not a number. Write it in digits with no unit, or if it marks a"
            " missing cell, list it under `missing`."
        )

    def _presume_mark(self, text: str) -> str:
        """Return the decimal mark for `text` in a column that has shown none, and keep it."""
        by_point, by_comma = parse_number(text, "."), parse_number(text, ",")
        if by_point == by_comma:
            return "."
        if by_point is None or by_comma is None:
            self._mark = "," if by_point is None else "."
            return self._mark
        # The mark as written is the one that gives the smaller reading.
        written = "." if abs(by_point) < abs(by_comma) else ","
        self._mark = self._presumed.get(written)
        if self._mark is None:
            raise _ambiguous(text, by_point, by_comma)
        self._groups_thousands = self._mark != written
        return self._mark


def _refuse_stray_mark(text: str, mark: str) -> None:
    """Raise on a lone `1,234` among numbers such as 1.5, where it may be a slip for 1.234."""
    if _OTHER_MARK[mark] in text:
        by_point, by_comma = parse_number(text, "."), parse_number(text, ",")
        if by_point is not None and by_comma is not None:
            raise _ambiguous(text, by_point, by_comma, mark)


def _ambiguous(text: str, by_point: float, by_comma: float, mark: str = ".") -> CellError:
    decimal, whole = sorted([by_point, by_comma], key=abs)
    return CellError(
        f"{quoted(text)} is ambiguous: its mark may be a thousands separator or a decimal mark."
        f" Write {whole:.0f} or {f'{decimal:.4f}'.replace('.', mark)}."
    )
