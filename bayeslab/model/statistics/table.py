"""The sufficient statistics of one observation: a row for each distinct key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.grouping import Groups, group_by
from bayeslab.model.statistics.cluster import Partition
from bayeslab.model.statistics.moments import Moments

LONG_ROWS = 20_000


@dataclass(frozen=True)
class StatisticsTable:
    codes: Mapping[str, Ints]
    """The categorical keys."""
    numbers: Mapping[str, Floats]
    """The numeric keys."""
    sums: Mapping[str, Floats]
    """Always `rows`, and whatever else the kernel adds up."""
    constant: float = 0.0
    """The part of the log likelihood that no parameter changes."""
    moments: Moments | None = None
    maximum: Floats | None = None
    partitions: tuple[Partition, ...] = ()
    """More rows, on Dask workers. Only `Factor.chunks` reaches them."""

    @property
    def size(self) -> int:
        return self.local_size + sum(partition.size for partition in self.partitions)

    @property
    def local_size(self) -> int:
        return len(self.sums["rows"])

    @property
    def is_long(self) -> bool:
        """Whether its distinct rows are best taken in chunks."""
        return self.is_huge or (bool(self.numbers) and self.size > LONG_ROWS)

    @property
    def is_huge(self) -> bool:
        """Whether its distinct rows can only be taken in chunks."""
        return bool(self.partitions or (self.numbers and self.size > limits.FEW_DISTINCT_ROWS))

    @property
    def columns(self) -> tuple[Array, ...]:
        moments = vars(self.moments).values() if self.moments else ()
        maxima = () if self.maximum is None else (self.maximum,)
        keys = (*self.codes.values(), *self.numbers.values())
        return (*keys, *self.sums.values(), *moments, *maxima)

    def thinned(self, stride: int) -> "StatisticsTable":
        """Return one row in every `stride`."""
        step = methodcaller("thinned", stride)
        partitions = (replace(p.then(step), size=-(-p.size // stride)) for p in self.partitions)
        return replace(self.take(np.arange(0, self.local_size, stride)), partitions=(*partitions,))

    def take(self, rows: Ints | slice) -> "StatisticsTable":
        return replace(
            self,
            partitions=(),
            codes=_take(self.codes, rows),
            numbers=_take(self.numbers, rows),
            sums=_take(self.sums, rows),
            moments=self.moments and self.moments.take(rows),
            maximum=None if self.maximum is None else self.maximum[rows],
        )

    def recoded(self, new_codes: Mapping[str, Ints]) -> "StatisticsTable":
        """The table with each code replaced by its item in `new_codes`, where a key has some."""
        codes = {k: new_codes[k][old] if k in new_codes else old for k, old in self.codes.items()}
        partitions = tuple(p.then(methodcaller("recoded", new_codes)) for p in self.partitions)
        return replace(self, codes=codes, partitions=partitions)


def _take(columns: Mapping[str, Array], rows: Ints | slice) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items()}


def grouped(
    groups: Groups,
    dims: Sequence[str],
    numbers: Sequence[str],
    sums: Mapping[str, Floats | float],
    constant: float,
    moments: Moments | None,
    maximum: Floats | None,
) -> StatisticsTable:
    """The table of some rows. `moments` is already by group; `sums` and `maximum` are by row."""
    grouping, kept = groups.grouping, groups.kept
    return StatisticsTable(
        dict(zip(dims, groups.keys, strict=False)),
        dict(zip(numbers, groups.keys[len(dims) :], strict=True)),
        {name: grouping.sum(values)[kept] for name, values in sums.items()},
        constant,
        moments and moments.take(kept),
        None if maximum is None else grouping.maximum(maximum)[kept],
    )


def merge_tables(tables: Sequence[StatisticsTable], sizes: Mapping[str, int]) -> StatisticsTable:
    """One table of all the rows behind these, whose codes must mean the same."""
    first = tables[0]
    codes = {dim: np.concatenate([t.codes[dim] for t in tables]) for dim in first.codes}
    numbers = {name: np.concatenate([t.numbers[name] for t in tables]) for name in first.numbers}
    sums = {name: np.concatenate([t.sums[name] for t in tables]) for name in first.sums}
    groups = group_by(len(sums["rows"]), list(codes.values()), [sizes[d] for d in codes], numbers)
    moments = [table.moments for table in tables if table.moments]
    maxima = [table.maximum for table in tables if table.maximum is not None]
    merged = grouped(
        groups,
        list(codes),
        list(numbers),
        sums,
        sum(table.constant for table in tables),
        Moments.concatenate(moments).pooled(groups.grouping) if moments else None,
        np.concatenate(maxima) if maxima else None,
    )
    return replace(merged, partitions=tuple(p for table in tables for p in table.partitions))
