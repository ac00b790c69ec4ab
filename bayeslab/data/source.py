"""What every kind of data offers: its column names, and its rows in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bayeslab.data.cells import Batch, Row
from bayeslab.data.chunk import Chunk, Request
from bayeslab.data.columns import is_named
from bayeslab.data.conversion import Converter


class Source(ABC):
    """Rows that can be read any number of times."""

    name: str
    """What messages call it."""
    file_name: str | None = None

    @property
    def partition(self) -> Mapping[str, str | None]:
        """The columns that the names of a file's folders give it, each with its one cell."""
        return {}

    @abstractmethod
    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        """The cleaned heading of every column, named or not."""

    @abstractmethod
    def batches(self, request: Request) -> Iterator[Batch]:
        """The raw cells of the requested columns, in batches of at least one row."""

    def names(self, expected: Sequence[str] = ()) -> tuple[str, ...]:
        """The column names. In a file, the header is the row that has the `expected` ones."""
        return tuple(filter(is_named, self.header(expected)))

    def chunks(self, request: Request) -> Iterator[Chunk]:
        """One pass over the requested columns, in bounded memory."""
        converter = Converter(request)
        for part in self.parts():
            yield from (chunk for _, chunk in converter.paired(part.batches(request)))

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        """The labels in order, for each requested column whose own type gives them one."""
        return {}

    def parts(self) -> Sequence["Source"]:
        """Pieces that can be pickled and read independently."""
        return (self,)

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        """Return at least enough of the first rows, whole, to hold this many `cells`."""
        return ()
