"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import python_calamine as calamine

from bayeslab.data.cells import Batch
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.files import FileSource, reading
from bayeslab.data.header import HEAD_ROWS, Header, Row, find_header
from bayeslab.data.numerals import presume_marks
from bayeslab.data.rows import TAIL_ROWS, refuse_totals, row_batches
from bayeslab.errors import DataError, listing


@dataclass(frozen=True)
class _Table:
    sheet: str
    rows: Sequence[Row]
    header: Header


class ExcelSource(FileSource):
    """The one visible sheet of a workbook that has the expected columns."""

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._table(expected).header.names

    def batches(self, request: Request) -> Iterator[Batch]:
        table = self._table(request.columns)
        name = f"{self.name}, sheet '{table.sheet}'"
        positions = find_columns(name, table.header.names, request)
        body = table.rows[table.header.number :]
        refuse_totals(name, body[-TAIL_ROWS:], len(table.rows), request)
        marks = presume_marks(cell for row in body[:HEAD_ROWS] for cell in row)
        rows = enumerate(body, table.header.number + 1)
        yield from row_batches(name, rows, table.header, positions, marks)

    def _table(self, expected: Sequence[str]) -> _Table:
        tables = [
            _Table(sheet, rows, header)
            for sheet, rows in self._sheets.items()
            if (header := find_header(rows[:HEAD_ROWS], expected))
        ]
        if not tables:
            raise DataError(f"{self.name} is empty: no visible sheet has any cells.")
        best = max(tables, key=lambda table: table.header.matches)
        rivals = [table.sheet for table in tables if table.header.matches == best.header.matches]
        if len(rivals) > 1 and (best.header.matches or not expected):
            raise DataError(
                f"{self.name} has several sheets that fit: {listing(rivals)}. Hide or remove all"
                " but one, or save it as a file of its own."
            )
        return best

    @cached_property
    def _sheets(self) -> dict[str, list[Row]]:
        """Calamine loads a sheet whole, so it is kept for later passes."""
        with reading(self.name), self.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file, load_merged_cells=False)
            return {
                sheet.name: _rows(book.get_sheet_by_name(sheet.name))
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and sheet.visible == calamine.SheetVisibleEnum.Visible
            }


def _rows(sheet: Any) -> list[Row]:
    return [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
