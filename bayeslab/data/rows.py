"""The rows under a header to batches, refusing those that are not data."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from bayeslab.common.errors import DataError
from bayeslab.data.cells import CHUNK_ROWS, Batch, Row, RowNames, factorize, quoted, text_of
from bayeslab.data.header import Header, extent
from bayeslab.data.numerals import is_number
from bayeslab.data.selection import Selection

TAIL_ROWS = 100

_BATCH_CELLS = 1 << 20
_AVERAGE = re.compile(r"(mean|average):?", re.I)
_TOTAL = re.compile(r"(grand |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|totaal):?", re.I)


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
