"""How far a workbook's sheets reach, found before Calamine makes room for every cell between."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

_PIECE_BYTES = 1 << 20
_LONGEST_TAG = 1 << 10
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})[^<>]*+(?<!/)>""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class Extent:
    """The last row and column that hold anything, and how many cells do."""

    rows: int = 0
    columns: int = 0
    filled: int = 0

    def include(self, row: int, column: int, cells: int) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.filled += cells


def sheet_extents(file: IO[bytes]) -> dict[str, Extent]:
    """By the name of each sheet of an XML workbook: `.xlsx`, `.xlsm` or `.ods`."""
    if not is_zipfile(file):
        return {}
    with ZipFile(file) as archive:
        members = archive.namelist()
        if "content.xml" in members:
            return dict(_open_document_extents(archive.open("content.xml")))
        if "xl/workbook.xml" not in members:
            return {}
        return {
            name: _excel_extent(archive.open(part))
            for name, part in _excel_sheets(archive)
            if part in members
        }


def _excel_sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """The name of each sheet, and the member of the archive that holds it."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        yield sheet.get("name", ""), str(PurePosixPath("/xl", targets.get(link, "")))[1:]


def _excel_extent(sheet: IO[bytes]) -> Extent:
    # An XML parser would take several times as long as Calamine does to read the sheet.
    extent, rest = Extent(), b""
    while piece := sheet.read(_PIECE_BYTES):
        text = rest + piece
        rest = text[max(text.rfind(b">") + 1, len(text) - _LONGEST_TAG) :]
        if cells := _FILLED_CELL.findall(text):
            columns, rows = map(set, zip(*cells, strict=True))
            extent.include(max(map(int, rows)), max(map(_column_number, columns)), len(cells))
    return extent


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _open_document_extents(content: IO[bytes]) -> Iterator[tuple[str, Extent]]:
    extent, row = Extent(), 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            column = 0
            for cell in element:
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if any(key.endswith("}value-type") for key in cell.attrib):
                    extent.include(row, column, 1)
            element.clear()
        elif element.tag == f"{_TABLE}table":
            yield element.get(f"{_TABLE}name", ""), extent
            extent, row = Extent(), 0
