"""How a delimited text file is laid out, judged from its first lines."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import length_hint

from bayeslab.common import limits
from bayeslab.common.errors import DataError
from bayeslab.data.cells import Coded, TextColumn
from bayeslab.data.header import HEAD_ROWS, Header, extent, find_header
from bayeslab.data.text import not_text

_SEPARATORS = ",;\t| "
_SEPARATOR_LINE = re.compile(r'"?sep=([!#-~\t])"?[,;\s]*', re.I)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header
    header_line: bytes
    """The header's last line, as written."""
    start: int
    """The offset in bytes of the first row under the header."""
    sample: Sequence[Sequence[str]]
    """The first rows under the header that are not empty."""

    @property
    def is_regular(self) -> bool:
        """Whether the sample is as wide as the header."""
        narrowest, widest = len(self.header.names), len(self.header.cells)
        return all(len(row) >= narrowest and extent(row) <= widest for row in self.sample)


@dataclass(frozen=True)
class Block:
    """Whole lines of a file's body, with their cells if they could be parsed in bulk."""

    content: bytes
    columns: Mapping[int, Coded | TextColumn] | None = None
    size: int = 0


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Parse lines, taking from them only as many as each row needs."""
    # The default limit, which is global, would refuse a long document in a cell.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def quotes_close(lines: Iterable[str], separator: str) -> bool:
    """Whether every quoted cell of these lines ends with a quote."""
    try:
        list(split_rows(lines, separator, strict=True))
    except csv.Error:
        return False
    return True


def find_layout(name: str, block: bytes, expected: Sequence[str]) -> Layout:
    """Choose the separator under which the first `block` has the best header."""
    raw_lines = [line[0] for line in itertools.islice(_LINE.finditer(block), 10 * HEAD_ROWS)]
    lines = [line.decode() for line in raw_lines]
    if lines and "\0" in lines[0]:
        raise not_text(name)

    stated = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    if stated:
        lines[0] = "\n"
    text = "".join(lines)
    separators = stated[1] if stated else [s for s in _SEPARATORS if s in ",;" or s in text]
    layouts = []
    for separator in separators:
        layout = _layout(raw_lines, lines, separator, expected)
        if layout and (separator != " " or (layout.header.matches and layout.is_regular)):
            layouts.append(layout)
            if expected and _score(layout) >= (len(expected), True, True):
                break
    if not layouts:
        raise DataError(f"{name} is empty: it has no header among its first {HEAD_ROWS} rows.")
    return max(layouts, key=_score)


def _score(layout: Layout) -> tuple[int, bool, bool, int]:
    width = len(layout.header.names) if layout.separator != " " else 0
    return layout.header.matches, width > 1, layout.is_regular, width


def _layout(
    raw_lines: Sequence[bytes], lines: Sequence[str], separator: str, expected: Sequence[str]
) -> Layout | None:
    rows, ends = [], []
    remaining = iter(lines)
    for row in itertools.islice(split_rows(remaining, separator), HEAD_ROWS):
        rows.append(row)
        ends.append(len(lines) - length_hint(remaining))
    header = find_header(rows, expected)
    if header is None:
        return None
    end = ends[header.number - 1]
    sample = [row for row in rows[header.number :] if extent(row)]
    if _has_row_names(header, sample, separator, "".join(lines[end : end + 1])):
        header = replace(header, cells=["", *header.cells])
    start = sum(map(len, raw_lines[:end]))
    return Layout(separator, header, raw_lines[end - 1], start, sample)


def _has_row_names(
    header: Header, sample: Sequence[Sequence[str]], separator: str, first_line: str
) -> bool:
    """Whether each row starts with a name that has no heading, as R writes them."""
    width = len(header.cells) + 1
    if any(len(row) != width for row in sample) or all(extent(row) < width for row in sample):
        return False
    names = [row[0] for row in sample]
    if len(set(names)) < len(names):
        return False
    # An unquoted decimal comma also makes each row one cell too long, so ask for more signs.
    is_counted = names == [str(number + 1) for number in range(len(names))]
    return first_line.startswith('"') or (
        not header.is_single and (is_counted or separator == "\t")
    )
