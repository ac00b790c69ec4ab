"""Batches of raw cells to the chunks that a request asks for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError
from bayeslab.data.cells import Batch, CellError, Coded, RawColumn, as_coded, missing_spellings
from bayeslab.data.chunk import MISSING, Chunk, Labels, Request, Words
from bayeslab.data.labels import read_flags, read_labels
from bayeslab.data.numerals import NumberReader
from bayeslab.data.totals import TotalsCheck
from bayeslab.data.words import read_words


class Converter:
    """Converts one pass over a source, with the same flags and decimal marks in every chunk."""

    def __init__(self, request: Request, only: Request | None = None) -> None:
        """The batches answer `request`. With `only`, just its columns are converted."""
        self._request, self._totals_request = only or request, request
        self._missing = missing_spellings(request.missing)
        self._flag_names: dict[str, tuple[str, ...]] = {}
        self._number_readers: dict[str, NumberReader] = {}

    def paired(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Chunk]]:
        """Yield each batch of one file, which may write numbers in its own way, with its chunk."""
        self._number_readers = {}
        totals = TotalsCheck(self._totals_request)
        doubts: dict[str, DataError] = {}
        for batch in batches:
            chunk = self.chunk(batch)
            doubts = {
                name: doubts.get(name) or cell_error(reader.doubt, batch, name)
                for name, reader in self._number_readers.items()
                if reader.doubt
            }
            totals.add(batch, chunk)
            yield batch, chunk
        if doubts:
            raise next(iter(doubts.values()))
        totals.finish()

    def chunk(self, batch: Batch) -> Chunk:
        labels: dict[str, Labels] = {}
        numbers: dict[str, Floats] = {}
        texts: dict[str, Words] = {}
        absent = Coded(np.full(batch.size, MISSING, np.int8), ())
        try:
            for name, states in self._request.labels.items():
                if states and name not in batch.columns:
                    labels[name] = Labels(absent.codes, states)
                else:
                    labels[name] = self._labels(name, batch.columns.get(name, absent))
            for name in self._request.numbers:
                numbers[name] = self._numbers(name, batch.columns.get(name, absent), batch)
            for name in self._request.texts:
                texts[name] = read_words(batch.columns.get(name, absent), self._missing)
        except CellError as error:
            raise cell_error(error, batch, name) from None
        return Chunk(batch.size, labels, numbers, texts, batch.rows, batch.presumed_file)

    def _labels(self, name: str, cells: RawColumn) -> Labels:
        states = self._request.labels[name]
        if states is not None or name not in self._request.flags:
            return read_labels(as_coded(cells), states, self._missing)
        flags = read_flags(as_coded(cells), name, self._missing)
        if not flags.names:
            return flags
        return replace(flags, names=self._flag_names.setdefault(name, flags.names))

    def _numbers(self, name: str, cells: RawColumn, batch: Batch) -> Floats:
        if name in self._request.flags:
            if name in self._request.labels:
                codes = self._labels(name, cells).codes
            else:
                codes = read_flags(as_coded(cells), name, self._missing).codes
            return np.where(codes == MISSING, np.nan, codes)
        if name not in self._number_readers:
            self._number_readers[name] = NumberReader(self._missing, batch.presumed_marks)
        return self._number_readers[name].read(cells)


def cell_error(error: CellError, batch: Batch, column: str) -> DataError:
    """The error for the user, which says where the cell is."""
    return DataError(f"{batch.rows(error.row)}, column '{column}': {error}")
