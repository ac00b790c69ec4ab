"""Excel and OpenDocument workbooks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import python_calamine as calamine

from bayeslab.common import limits
from bayeslab.common.errors import DataError, listing
from bayeslab.data.cells import Batch, Row
from bayeslab.data.chunk import Request
from bayeslab.data.extents import Extent, sheet_extents
from bayeslab.data.files import FileSource, reading
from bayeslab.data.header import HEAD_ROWS, Header, find_header
from bayeslab.data.rows import TAIL_ROWS, Selection, refuse_footer, row_batches

type _Corner = tuple[int, int]

_SPARSE_SHARE = 0.01


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: Sequence[list[Any]]
    merged: Sequence[tuple[_Corner, _Corner]]

    def under(self, header: Header) -> Sequence[Row]:
        """The rows under a header. A cell that is merged down several belongs to each."""
        filled: dict[int, list[Any]] = {}
        for (top, left), (bottom, _) in self.merged:
            if header.number <= top < len(self.rows) and left < len(self.rows[top]):
                for row in range(top + 1, min(bottom + 1, len(self.rows))):
                    filled.setdefault(row, self.rows[row].copy())[left] = self.rows[top][left]
        return [filled.get(at, row) for at, row in enumerate(self.rows)][header.number :]


class ExcelSource(FileSource):
    """The one visible sheet of a workbook that has the expected columns."""

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._table(expected)[1].names

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        sheet, header = self._table(expected)
        return sheet.under(header)

    def batches(self, request: Request) -> Iterator[Batch]:
        sheet, header = self._table(request.columns)
        name = f"{self.name}, sheet '{sheet.name}'"
        body = sheet.under(header)
        selection = Selection.of(name, header, body[:HEAD_ROWS], request, separator=",")
        refuse_footer(name, body[-TAIL_ROWS:], len(sheet.rows), selection)
        yield from row_batches(name, enumerate(body, header.number + 1), header, selection)

    def _table(self, expected: Sequence[str]) -> tuple[_Sheet, Header]:
        tables = [
            (sheet, header)
            for sheet in _visible_sheets(self)
            if (header := find_header(sheet.rows[:HEAD_ROWS], expected))
        ]
        if not tables:
            raise DataError(f"{self.name} is empty: no visible sheet has any cells.")
        most = max(header.matches for _, header in tables)
        best = [(sheet, header) for sheet, header in tables if header.matches == most]
        if len(best) > 1 and (most or not expected):
            raise DataError(
                f"{self.name} has several sheets that fit: {listing(s.name for s, _ in best)}."
                " Hide or remove all but one, or save it as a file of its own."
            )
        return best[0]


@lru_cache(maxsize=1)
def _visible_sheets(source: ExcelSource) -> list[_Sheet]:
    """Return the visible sheets. Calamine loads each whole, so the latest result is cached."""
    knows_merges = source.path.suffix.lower() != ".ods"
    with reading(source.name), source.path.open("rb") as file:
        extents = sheet_extents(file)
        if source.path.suffix.lower() == ".ods":
            # Calamine loads every sheet of such a file as it opens it, even a hidden one.
            for name, extent in extents.items():
                _require_room(source.name, name, extent)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        names = [
            s.name
            for s in book.sheets_metadata
            if s.typ == calamine.SheetTypeEnum.WorkSheet
            and s.visible == calamine.SheetVisibleEnum.Visible
        ]
        for name in names:
            _require_room(source.name, name, extents.get(name, Extent()))
        sheets = (book.get_sheet_by_name(name, load_merged_cells=knows_merges) for name in names)
        return [_loaded(source.name, sheet, knows_merges) for sheet in sheets]


def _require_room(file: str, sheet: str, extent: Extent) -> None:
    cells, what = extent.rows * extent.columns, f"{file}, sheet '{sheet}' spans {{}} cells"
    advice = "Clear any stray cell far from the table, or save it as CSV."
    limits.require_at_most(limits.SHEET_CELLS, cells, what, advice)
    if extent.filled < _SPARSE_SHARE * cells:
        limits.require_at_most(
            limits.SPARSE_SHEET_CELLS, cells, f"{what}, nearly all empty", advice
        )


def _loaded(file: str, sheet: calamine.CalamineSheet, knows_merges: bool) -> _Sheet:
    # The binary formats show their extent only now, and not how much of it is filled.
    height, width = (last + 1 for last in sheet.end or (0, 0))
    _require_room(file, sheet.name, Extent(height, width, filled=height * width))
    rows = [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    return _Sheet(sheet.name, rows, sheet.merged_cell_ranges if knows_merges else ())
