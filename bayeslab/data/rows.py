"""The rows under a header to batches, refusing those that are not data."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayeslab.common.errors import DataError
from bayeslab.data.cells import (
    CHUNK_ROWS,
    Batch,
    Coded,
    Row,
    RowNames,
    TextColumn,
    factorize,
    quoted,
    text_of,
)
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.header import Header, extent
from bayeslab.data.numerals import is_number, presume_marks
from bayeslab.data.totals import watched_columns

TAIL_ROWS = 100

_BATCH_CELLS = 1 << 20
_AVERAGE = re.compile(r"(mean|average):?", re.I)
_TOTAL = re.compile(r"(grand |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|totaal):?", re.I)


@dataclass(frozen=True)
class Selection:
    """The positions of the requested columns, and of those that would show a row of totals."""

    request: Request
    positions: Mapping[str, int]
    captions: Mapping[str, int]
    amounts: int | None
    presumed_marks: Mapping[str, str]

    @classmethod
    def of(
        cls, source: str, header: Header, sample: Sequence[Row], request: Request, separator: str
    ) -> "Selection":
        """Return the selection for a table, from its header and a `sample` of its first rows."""
        positions = find_columns(source, header.names, request)
        numeric = [positions[name] for name in request.numbers if name in positions]
        marks = presume_marks((r[at] for r in sample for at in numeric if at < len(r)), separator)
        return cls(request, positions, *watched_columns(header, sample, positions, request), marks)

    @cached_property
    def taken(self) -> set[int]:
        """Every position whose cells a batch needs."""
        wanted = (*self.positions.values(), *self.captions.values(), self.amounts)
        return {at for at in wanted if at is not None}

    def batch(self, cells: Mapping[int, Coded | TextColumn], rows: RowNames) -> Batch:
        """The batch of some rows, given their cells at each position `taken`."""
        return Batch(
            {name: cells[at] for name, at in self.positions.items()},
            rows,
            self.presumed_marks,
            captions={name: cells[at] for name, at in self.captions.items()},
            amounts=None if self.amounts is None else cells[self.amounts],
        )


def row_batches(
    source: str, numbered_rows: Iterable[tuple[int, Row]], header: Header, selection: Selection
) -> Iterator[Batch]:
    """Gather the selected columns from the rows that hold data."""
    size = min(CHUNK_ROWS, _BATCH_CELLS // len(header.cells) + 1)
    rows = _data_rows(source, numbered_rows, header, keeps_empty=selection.request.optional)
    for group in itertools.batched(rows, size):
        cells = {
            at: factorize([row[at] if at < len(row) else "" for _, row in group])
            for at in selection.taken
        }
        yield selection.batch(cells, RowNames(source, [number for number, _ in group]))


def _data_rows(
    source: str, numbered_rows: Iterable[tuple[int, Row]], header: Header, keeps_empty: bool
) -> Iterator[tuple[int, Row]]:
    for number, row in numbered_rows:
        if not any(map(text_of, row)):
            # With one column, nothing tells an empty row from a missing cell.
            if header.is_single or (keeps_empty and len(row) > 1):
                yield number, [""] * len(header.cells)
        elif len(row) < len(header.names) or any(map(text_of, row[len(header.cells) :])):
            raise DataError(
                f"{source}, row {number}: expected {len(header.names)} cells as in the header, but"
                f" found {len(row)}, starting with {quoted(text_of(row[0]))}. Remove the row if it"
                " is not data, and put a cell that holds the separator in double quotes."
            )
        elif _repeats(header, row):
            raise DataError(
                f"{source}, row {number}: the header is repeated, as where files were joined."
                " Remove the row, or give the files as a glob."
            )
        else:
            yield number, row


def _repeats(header: Header, row: Row) -> bool:
    if header.is_single or row[1:] != header.cells[1:]:
        return False
    # A joined file's byte-order mark comes before its first cell, and before that cell's quote.
    return text_of(row[0]).strip('"') == header.names[0]


def refuse_footer(source: str, tail: Sequence[Row], last_number: int, selection: Selection) -> None:
    """Raise if the last rows of a table end with a summary or a note, which is no data."""
    positions, request = selection.positions, selection.request
    filled = [index for index, row in enumerate(tail) if extent(row)]
    if len(filled) < 2:
        return
    *earlier, last = filled
    cells = {at: text for at, cell in enumerate(tail[last]) if (text := text_of(cell))}
    position, label = next(iter(cells.items()))
    labels = [text_of(tail[index][position]) for index in earlier if position < len(tail[index])]
    labels += [state for states in request.labels.values() for state in states or ()]
    if is_number(label) or label.casefold() in map(str.casefold, labels):
        return
    is_label = any(positions.get(name) == position for name in request.labels)
    is_summary = _TOTAL.fullmatch(label) or (_AVERAGE.fullmatch(label) and not is_label)
    stands_apart = len(cells) == 1 and last > earlier[-1] + 1 and extent(tail[earlier[-1]]) > 1
    if stands_apart or (is_summary and any(map(is_number, cells.values()))):
        raise DataError(
            f"{source}, row {last_number - len(tail) + last + 1}: {quoted(label)} looks like"
            f" {'a note' if stands_apart else 'a row of totals'}, which would be counted as data."
            " Remove the row, or if this is a real label, list it under `states`."
        )
