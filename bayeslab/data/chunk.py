"""What a reader is asked for, and the typed, encoded rows that it gives back."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints

MISSING = -1
"""The code of a missing label."""

FLAG_SPELLINGS = (("0", "1"), ("false", "true"), ("no", "yes"))


@dataclass(frozen=True)
class Request:
    """The columns that a model needs, under the spec's names. One may be wanted in two forms."""

    labels: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    """Categorical columns, each with its states where they are known in advance."""
    flags: frozenset[str] = frozenset()
    """Those of `labels` and `numbers` that read 0/1, false/true or no/yes."""
    numbers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    """More spellings of a missing cell."""
    optional: bool = False
    """Whether an absent column and a row of empty cells are read as missing, as in prediction."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where the spec names each column, for the message when the source lacks it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.labels, *self.numbers, *self.texts]))

    def without(self, columns: Collection[str]) -> "Request":
        return replace(
            self,
            labels={name: states for name, states in self.labels.items() if name not in columns},
            numbers=tuple(name for name in self.numbers if name not in columns),
            texts=tuple(name for name in self.texts if name not in columns),
        )


@dataclass(frozen=True)
class Labels:
    """A categorical column: `codes` are positions in `names`, or `MISSING`.

    With known states, `names` is those states. For a flag it is the pair of `FLAG_SPELLINGS` that
    the cells use, or empty if all are missing. Otherwise it is the labels that occur, in any order.
    """

    codes: Ints
    names: tuple[str, ...]
    is_flag: bool = False

    def take(self, rows: Ints) -> "Labels":
        return Labels(self.codes[rows], self.names, self.is_flag)


@dataclass(frozen=True)
class Words:
    """A text column as sparse word counts, laid out as a CSR matrix of rows by `names`."""

    starts: Ints
    codes: Ints
    counts: Floats
    names: tuple[str, ...]
    missing: Bools

    @property
    def rows(self) -> Ints:
        """The row of each item of `codes` and `counts`."""
        return np.repeat(np.arange(len(self.missing)), np.diff(self.starts))

    def matrix(self) -> Any:
        """Return the counts as a CSR array (rows, names), in which a `MISSING` word counts 0."""
        from scipy.sparse import csr_array

        codes, counts = self.codes, self.counts
        if codes.min(initial=0) == MISSING:
            codes, counts = np.maximum(codes, 0), np.where(codes == MISSING, 0, counts)
        return csr_array((counts, codes, self.starts), (len(self.missing), len(self.names)))

    def __getitem__(self, rows: slice) -> "Words":
        """Return consecutive rows, without copying their items."""
        starts = self.starts[rows.start : rows.stop + 1]
        items = slice(starts[0], starts[-1])
        codes, counts = self.codes[items], self.counts[items]
        return Words(starts - starts[0], codes, counts, self.names, self.missing[rows])

    def take(self, rows: Ints) -> "Words":
        lengths = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        items = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Words(starts, self.codes[items], self.counts[items], self.names, self.missing[rows])


def _by_position(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows. Numbers are float64, finite, and NaN where missing."""

    size: int
    labels: Mapping[str, Labels] = field(default_factory=dict)
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    texts: Mapping[str, Words] = field(default_factory=dict)
    locate: Callable[[int], str] = _by_position
    """Names a row of the chunk as its owner would look for it: `shop.csv, row 12`."""
    presumed_file: str | None = None
    """The base name of the rows' file, if it was read as Windows-1252 by default."""

    def take(self, rows: Ints) -> "Chunk":
        locate = self.locate
        return replace(
            self,
            size=len(rows),
            labels={name: column.take(rows) for name, column in self.labels.items()},
            numbers={name: column[rows] for name, column in self.numbers.items()},
            texts={name: column.take(rows) for name, column in self.texts.items()},
            locate=lambda row: locate(int(rows[row])),
        )

    def only(self, columns: Collection[str | None]) -> "Chunk":
        return replace(
            self,
            labels={name: column for name, column in self.labels.items() if name in columns},
            numbers={name: column for name, column in self.numbers.items() if name in columns},
            texts={name: column for name, column in self.texts.items() if name in columns},
        )


def code_type(count: int) -> type[np.signedinteger[Any]]:
    """The narrowest type that holds `count` codes and `MISSING`."""
    return np.int8 if count < 1 << 7 else np.int16 if count < 1 << 15 else np.int32


def recode(codes: Ints, new_codes: Sequence[int] | Ints) -> Ints:
    """Replace each code by its item of `new_codes`, keeping `MISSING`."""
    if len(codes) == 1:
        code = codes.item()
        return np.array([MISSING if code == MISSING else new_codes[code]], np.int32)
    table = np.full(len(new_codes) + 1, MISSING)
    table[:-1] = new_codes
    dtype = code_type(table.max())
    if (table[:-1] == np.arange(len(new_codes))).all():
        return codes.astype(dtype, copy=False)
    return table.astype(dtype).take(codes)


def recoding(labels: Iterable[str], states: Sequence[str]) -> Ints:
    """Return each label's position among `states`, or `MISSING`: shape (labels + 1,).

    The last item is `MISSING` too, so that indexing the result by old codes gives the new ones.
    """
    positions = dict(zip(states, itertools.count()))
    found = map(positions.get, labels, itertools.repeat(MISSING))
    return np.fromiter(itertools.chain(found, [MISSING]), np.intp)


def unite(label_sets: Iterable[Sequence[str]]) -> tuple[tuple[str, ...], list[Ints]]:
    """Return the union of some sets of labels, and the positions in it of each set's own."""
    union: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    positions: list[Ints] = [np.fromiter(map(union.__getitem__, s), np.intp) for s in label_sets]
    return tuple(union), positions
