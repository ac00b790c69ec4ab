"""Which cells to take from the rows of a text file or a sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayeslab.data.cells import Batch, Coded, Row, RowNames, Written
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.header import Header
from bayeslab.data.numerals import presume_marks
from bayeslab.data.totals import watched_columns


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
        """From a table's header and a `sample` of its first rows."""
        positions = find_columns(source, header.names, request)
        numeric = [positions[name] for name in request.numbers if name in positions]
        marks = presume_marks((r[at] for r in sample for at in numeric if at < len(r)), separator)
        return cls(request, positions, *watched_columns(header, sample, positions, request), marks)

    @cached_property
    def taken(self) -> set[int]:
        """Every position whose cells a batch needs."""
        wanted = (*self.positions.values(), *self.captions.values(), self.amounts)
        return {at for at in wanted if at is not None}

    def batch(self, cells: Mapping[int, Coded | Written], rows: RowNames) -> Batch:
        """The batch of some rows, given their cells at each position `taken`."""
        return Batch(
            {name: cells[at] for name, at in self.positions.items()},
            rows,
            self.presumed_marks,
            captions={name: cells[at] for name, at in self.captions.items()},
            amounts=None if self.amounts is None else cells[self.amounts],
        )
