"""The sufficient statistics of one observation: a row for each distinct key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.grouping import Groups, group_by
from bayeslab.model.statistics.moments import Moments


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

    @property
    def size(self) -> int:
        return len(self.sums["rows"])

    def take(self, rows: Ints) -> "StatisticsTable":
        return replace(
            self,
            codes=_take(self.codes, rows),
            numbers=_take(self.numbers, rows),
            sums=_take(self.sums, rows),
            moments=self.moments and self.moments.take(rows),
            maximum=None if self.maximum is None else self.maximum[rows],
        )

    def recoded(self, new_codes: Mapping[str, Ints]) -> "StatisticsTable":
        """The table with each code replaced by its item in `new_codes`, where a key has some."""
        codes = {k: new_codes[k][old] if k in new_codes else old for k, old in self.codes.items()}
        return replace(self, codes=codes)


def _take(columns: Mapping[str, Array], rows: Ints) -> dict[str, Array]:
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
    return grouped(
        groups,
        list(codes),
        list(numbers),
        sums,
        sum(table.constant for table in tables),
        Moments.concatenate(moments).pooled(groups.grouping) if moments else None,
        np.concatenate(maxima) if maxima else None,
    )
