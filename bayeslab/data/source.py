"""What every kind of data offers: its column names, and its rows in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bayeslab.data.cells import Batch
from bayeslab.data.chunk import Chunk, Request
from bayeslab.data.columns import is_named
from bayeslab.data.encoding import Encoder


@dataclass(frozen=True)
class Fingerprint:
    """A data file's base name, and the hash of its bytes."""

    name: str
    sha256: str


class Source(ABC):
    """Rows that can be read any number of times."""

    name: str
    """What messages call it."""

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
        encoder = Encoder(request)
        for part in self.parts():
            yield from encoder.encode(part.batches(request))

    def parts(self) -> Sequence["Source"]:
        """Pieces that can be pickled and read independently."""
        return (self,)

    def fingerprints(self) -> tuple[Fingerprint, ...]:
        """One for each file that is read."""
        return ()
