"""Refusing a row that is the sum of other rows, wherever in a file it stands."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError
from bayeslab.data.cells import (
    Batch,
    CellError,
    Coded,
    Row,
    TextColumn,
    as_coded,
    missing_spellings,
    text_of,
)
from bayeslab.data.chunk import Chunk, Request
from bayeslab.data.header import Header
from bayeslab.data.numerals import NumberReader, is_number

_STEMS = ("tota", "sum", "gesamt")
_TOTAL = re.compile(r"\b(sub|grand|zwischen)?(total[es]?|totaal|sum|summe)\b|gesamt", re.I)
_CAPTION_COLUMNS = 3
_SUMMED_COLUMNS = 8
_MOST_CANDIDATES = 10_000
# A sum of this many terms is no coincidence, even if the row's other numbers are not sums.
_MANY_TERMS = 5
# A spreadsheet adds its cells before it rounds them for display.
_DISPLAY_ERROR = 1e-3
# The average of two numbers is too often a third by chance.
_AVERAGED_TERMS = 3
# A label is data if more than this share of its rows are no sums. Fewer may be slips.
_STALE_SHARE = 0.25


def watched_columns(
    header: Header, sample: Sequence[Row], positions: Mapping[str, int], request: Request
) -> tuple[dict[str, int], int | None]:
    """Return the positions, by name, of the columns that could mark a row as a total.

    Also return that of a column of numbers to add up, if the request itself has none.
    """
    if request.optional:
        return {}, None
    names = {at: name for name, at in positions.items()}
    missing = missing_spellings(request.missing)
    needs_numbers = not request.numbers
    captions: dict[str, int] = {}
    amounts = None
    for at, heading in enumerate(header.cells):
        name = names.get(at)
        if name is None and (needs_numbers or len(captions) < _CAPTION_COLUMNS):
            cells = {text_of(row[at]) for row in sample if at < len(row)} - missing
            if not all(map(is_number, cells)):
                captions[text_of(heading) or str(at + 1)] = at
            elif cells and needs_numbers:
                amounts = at
        elif name and name in request.labels and name not in request.flags:
            captions[name] = at
    if needs_numbers and amounts is None:
        return {}, None
    captions = dict(list(captions.items())[:_CAPTION_COLUMNS])
    # A first column of years or identifiers is a caption too.
    if not needs_numbers and 0 not in names and 0 not in captions.values():
        captions[text_of(header.cells[0]) or "1"] = 0
    return captions, amounts


class TotalsCheck:
    """Looks for a row of totals in the batches of one file, in bounded memory."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._columns: dict[str, _Candidates] = {}

    def add(self, batch: Batch, chunk: Chunk) -> None:
        if not batch.captions or (numbers := self._numbers(batch, chunk)) is None:
            return
        for name, cells in batch.captions.items():
            states = self._request.labels.get(name) or ()
            missing = missing_spellings(self._request.missing) - set(states)
            # An unused column of numbers may be a row count, in which 1 + 2 is 3.
            rows, wording = _marked_rows(cells, states, missing, or_empty=batch.amounts is None)
            self._columns.setdefault(name, _Candidates()).add(batch, numbers, rows, wording)

    def finish(self) -> None:
        """Raise if any row was a total."""
        for name, candidates in self._columns.items():
            if found := candidates.first_total():
                place, is_worded = found
                sign = "calls it a total" if is_worded else "is empty only in such rows"
                remedy = "reword that cell or list it under `states`" if is_worded else "fill it in"
                raise DataError(
                    f"{place} looks like a row of totals, which would be counted as data: it is the"
                    f" sum of other rows, and column '{name}' {sign}. Remove the row, or if it is"
                    f" data, {remedy}."
                )

    def _numbers(self, batch: Batch, chunk: Chunk) -> Floats | None:
        """The numbers to add up: shape (columns, rows)."""
        if batch.amounts is None:
            columns = list(chunk.numbers.values())[:_SUMMED_COLUMNS]
            return np.stack(columns) if columns else None
        try:
            return NumberReader(missing_spellings(()), None).read(batch.amounts)[None]
        except CellError:
            # An unused column may hold anything.
            return None


def _marked_rows(
    cells: Coded | TextColumn, states: Sequence[str], missing: frozenset[str], *, or_empty: bool
) -> tuple[Ints, Array]:
    """Return the rows whose cell says "total" and is no state, and the text of each.

    With `or_empty`, the rows of missing cells are among them, and have no text.
    """
    if not isinstance(cells, Coded) and cells.are_filled_without(_STEMS):
        spellings = "|".join(map(re.escape, missing))
        rows = np.flatnonzero(or_empty and cells.matches(f"^ *({spellings}) *$"))
        return rows, np.full(len(rows), "")
    coded = as_coded(cells)
    texts = coded.texts()
    wording = np.full(len(texts), "", object)
    joined = "".join(texts).casefold()
    if any(stem in joined for stem in _STEMS):
        declared = {state.casefold() for state in states}
        folded = map(str.casefold, texts)
        wording[:] = [t if t not in declared and _TOTAL.search(t) else "" for t in folded]
    is_marked = wording.astype(bool) | (or_empty and [text in missing for text in texts])
    rows = np.flatnonzero(is_marked.take(coded.codes))
    return rows, wording[coded.codes[rows]]


@dataclass
class _Candidates:
    """The rows that one column leaves empty or calls totals, and the sums of the others."""

    places: list[str] = field(default_factory=list)
    wording: list[str] = field(default_factory=list)
    values: list[Floats] = field(default_factory=list)
    above: list[Floats] = field(default_factory=list)
    """For each, the sum of the other rows above it and its non-zero terms: shape (2, columns)."""
    overall: Floats = field(default_factory=lambda: np.zeros((2, 1)))

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, batch: Batch, numbers: Floats, rows: Ints, wording: Array) -> None:
        if (room := _MOST_CANDIDATES - len(self.places)) <= 0:
            return
        rows = rows[:room]
        terms = np.where(np.isnan(numbers), 0, numbers)
        terms[:, rows] = 0
        if len(rows):
            running = np.stack([terms.cumsum(1)[:, rows], (terms != 0).cumsum(1)[:, rows]])
            self.above.extend(self.overall + running.transpose(2, 0, 1))
            self.values.extend(numbers.T[rows])
            self.wording.extend(wording[:room])
            self.places.extend(map(batch.rows, rows))
        self.overall = self.overall + np.stack([terms.sum(1), np.count_nonzero(terms, axis=1)])

    @np.errstate(over="ignore", invalid="ignore")
    def first_total(self) -> tuple[str, bool] | None:
        """The place of the first total, and whether its cell says so."""
        if not self.places:
            return None
        values, worded = np.array(self.values), np.array(list(map(bool, self.wording)))
        edges = np.array([np.zeros_like(self.overall), *self.above, self.overall])
        above, between = edges[1:-1], np.diff(edges, axis=0)
        # Of the rows back to the last candidate, on to the next, above, below, and of all.
        runs = np.stack(
            np.broadcast_arrays(between[:-1], between[1:], above, edges[-1] - above, edges[-1])
        )
        sums, terms = runs[:, :, 0], runs[:, :, 1]
        tolerance = np.where(worded, _DISPLAY_ERROR, 1e-9)[:, None] * np.abs(values)
        is_sum = np.abs(sums - values) <= tolerance
        is_average = np.abs(sums - terms * values) <= _DISPLAY_ERROR * np.abs(sums)
        is_average &= (terms >= _AVERAGED_TERMS) & is_sum.any(2, keepdims=True)
        is_sum_throughout = (is_sum | is_average | np.isnan(values)).all(2)
        most_terms = np.where(is_sum, terms, 0).max(2)
        is_total = (most_terms >= np.where(is_sum_throughout | worded, 2, _MANY_TERMS)).any(0)
        # A caption that rows of data have too is no sign of a total.
        is_data = ~(is_total | is_sum_throughout.any(0))
        _, caption = np.unique(np.array(self.wording, object), return_inverse=True)
        share = np.bincount(caption, is_data) / np.bincount(caption)
        is_total &= share[caption] <= np.where(worded, _STALE_SHARE, 0)
        first = int(is_total.argmax())
        return (self.places[first], bool(worded[first])) if is_total.any() else None
