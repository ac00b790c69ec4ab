"""The rows under a header to batches, refusing those that are not data."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bayeslab.data.cells import CHUNK_ROWS, Batch, RowNames, factorize, quoted, text_of
from bayeslab.data.chunk import Request
from bayeslab.data.header import Header, Row, extent
from bayeslab.data.numerals import parse_number
from bayeslab.errors import DataError

TAIL_ROWS = 100

_BATCH_CELLS = 1 << 20
_TOTAL = re.compile(r"(grand |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|totaal):?", re.I)


def row_batches(
    source: str,
    numbered_rows: Iterable[tuple[int, Row]],
    header: Header,
    positions: Mapping[str, int],
    presumed_marks: Mapping[str, str],
) -> Iterator[Batch]:
    """Gather the columns at `positions` from the rows that hold data."""
    size = min(CHUNK_ROWS, _BATCH_CELLS // len(header.cells) + 1)
    for group in itertools.batched(_data_rows(source, numbered_rows, header), size):
        columns = {
            name: factorize([row[position] for _, row in group])
            for name, position in positions.items()
        }
        yield Batch(columns, RowNames(source, [number for number, _ in group]), presumed_marks)


def _data_rows(
    source: str, numbered_rows: Iterable[tuple[int, Row]], header: Header
) -> Iterator[tuple[int, Row]]:
    for number, row in numbered_rows:
        if not any(map(text_of, row)):
            # With one column, nothing tells an empty row from a missing cell.
            if header.is_single:
                yield number, [""]
        elif len(row) < len(header.names) or any(map(text_of, row[len(header.cells) :])):
            raise DataError(
                f"{source}, row {number}: expected {len(header.names)} cells as in the header, but"
                f" found {len(row)}, starting with {quoted(text_of(row[0]))}. Remove the row if it"
                " is not data, and put a cell that holds the separator in double quotes."
            )
        elif row == header.cells and not header.is_single:
            raise DataError(
                f"{source}, row {number}: the header is repeated, as where files were joined."
                " Remove the row, or give the files as a glob."
            )
        else:
            yield number, row


def refuse_totals(source: str, tail: Sequence[Row], last_number: int, request: Request) -> None:
    """Raise if the table ends with a row of totals, which would count everything twice."""
    filled = [(index, row) for index, row in enumerate(tail) if extent(row)]
    if not filled:
        return
    index, last = filled[-1]
    (position, label), *others = [(at, text_of(c)) for at, c in enumerate(last) if text_of(c)]
    if not _TOTAL.fullmatch(label):
        return
    has_sum = any(parse_number(text, mark) is not None for _, text in others for mark in ".,")
    labels = [text_of(row[position]) for _, row in filled[:-1] if position < len(row)]
    labels += [state for states in request.labels.values() for state in states or ()]
    if has_sum and label.casefold() not in map(str.casefold, labels):
        raise DataError(
            f"{source}, row {last_number - len(tail) + index + 1}: {quoted(label)} marks a row of"
            " totals, which would be counted as data. Remove it, or if it is a real label, list it"
            " under `states`."
        )
