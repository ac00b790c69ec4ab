"""What columns look like, for inferring the kinds that a spec leaves unstated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayeslab.data.cells import CellError, Coded, RawColumn, as_coded, missing_spellings, text_of
from bayeslab.data.chunk import Request, Words
from bayeslab.data.conversion import cell_error
from bayeslab.data.numerals import number_in
from bayeslab.data.source import Source

_FIRST_ROWS = 128
_FIRST_NUMBERS = 24
"""Fewer rows may do in an array of numbers, where no text can follow."""
_MANY_NUMBERS = 20
_FEW_NUMBERS = 4
_FEWEST_IDENTIFIERS = 8
_IDENTIFIER_SHARE = 0.95
_WITH_UNIT = re.compile(r"-?[$£€¥] ?-?[\d.,]+|-?[\d.,]+(?: ?[%$£€¥]| [^\d ]{1,5})")


@dataclass(frozen=True)
class Profile:
    numeric: bool
    """Its cells are numbers, or so nearly that the rest must be typos."""
    varied: bool
    """It has more than two distinct values."""
    empty: bool
    identifier: bool
    """It names rows: text that (nearly) never repeats, or the integers from 0 or 1 in order."""


def profile(
    source: Source, columns: Sequence[str], missing: Sequence[str] = (), *, glance: bool = False
) -> dict[str, Profile]:
    """Return each column's profile, reading no more than tells numeric from categorical.

    A column of only two numbers is read to its end, since a third may yet come. With `glance`,
    reading stops at the first batch in which it has a value.
    """
    spellings = missing_spellings(tuple(missing))
    summaries = {name: _ColumnSummary(spellings) for name in columns}
    undecided = dict(summaries)
    for batch in source.batches(Request(numbers=tuple(columns))) if columns else ():
        for name, summary in undecided.items():
            try:
                summary.add(batch.columns[name])
            except CellError as error:
                raise cell_error(error, batch, name) from None
        undecided = {
            name: summary
            for name, summary in undecided.items()
            if not summary.texts and len(summary.numbers) <= (0 if glance else 2)
        }
        if not undecided:
            break
    return {name: summary.profile for name, summary in summaries.items()}


@dataclass
class _ColumnSummary:
    """What has been seen of one column."""

    missing: frozenset[str]
    numbers: set[float] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    filled_rows: int = 0
    text_rows: int = 0
    counts_rows: bool = False

    @property
    def profile(self) -> Profile:
        distinct = len(self.numbers) + len(self.texts)
        numeric = self._is_plainly_numeric or (bool(self.numbers) and not self.texts)
        is_unique = not numeric and distinct >= _IDENTIFIER_SHARE * self.filled_rows
        is_long = self.filled_rows >= _FEWEST_IDENTIFIERS
        is_identifier = is_long and (is_unique or self.counts_rows)
        return Profile(numeric, distinct > 2, not distinct, is_identifier)

    @property
    def _is_plainly_numeric(self) -> bool:
        """Whether it holds measurements, so that a cell with a typo or a unit must be refused."""
        with_units = sum(map(bool, map(_WITH_UNIT.fullmatch, self.texts)))
        fractions = sum(not number.is_integer() for number in self.numbers)
        measured = len(self.numbers) + with_units
        has_one_slip = self.text_rows == 1 and measured > _FEW_NUMBERS
        is_varied = measured > _MANY_NUMBERS or fractions > 2 or has_one_slip
        return is_varied and measured > len(self.texts) - with_units

    def add(self, cells: RawColumn) -> None:
        if isinstance(cells, Words):
            self.texts.update(cells.names)
            return
        # Measurements show themselves at once, and have too many distinct values to list.
        for rows in [_FIRST_NUMBERS] * isinstance(cells, np.ndarray) + [_FIRST_ROWS]:
            start = _ColumnSummary(self.missing)
            start._add(as_coded(cells[:rows]))
            if len(start.numbers) > _MANY_NUMBERS and not (start.texts or start.counts_rows):
                self.numbers |= start.numbers
                self.filled_rows += start.filled_rows
                return
        self._add(as_coded(cells))

    def _add(self, cells: Coded) -> None:
        texts = cells.read_values(text_of)
        numbers = [
            None if cells.categorical or text in self.missing else number_in(text) for text in texts
        ]
        self.numbers.update(number for number in numbers if number is not None)
        self.texts.update(
            text
            for text, number in zip(texts, numbers, strict=True)
            if number is None and text not in self.missing
        )
        if not self.filled_rows and len(numbers) == len(cells) and None not in numbers:
            in_order = np.array([*numbers, np.nan])[cells.codes]
            self.counts_rows = in_order[0] in (0, 1) and bool((np.diff(in_order) == 1).all())
        is_filled = np.array([*(text not in self.missing for text in texts), False])
        self.filled_rows += int(np.count_nonzero(is_filled.take(cells.codes)))
        if self.texts:
            is_text = np.array([*(text in self.texts for text in texts), False])
            self.text_rows += int(np.count_nonzero(is_text.take(cells.codes)))


def are_varied_numbers(labels: Sequence[str]) -> bool:
    """Whether more than two of these labels are numbers."""
    return len(set(map(number_in, labels)) - {None}) > 2
