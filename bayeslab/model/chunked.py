"""Applies a function to the rows of a long table, a chunk at a time, wherever the rows are."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import LimitError
from bayeslab.model.statistics.cluster import Cluster
from bayeslab.model.statistics.record import Statistics
from bayeslab.model.statistics.table import StatisticsTable

# A chunk by this many points stays in cache, and under the 128 KiB from which a Dask worker maps
# each array afresh, which takes longer than the arithmetic.
_ROWS, _POINTS = 2048, 7


@dataclass(frozen=True)
class Chunked[T]:
    """An object for each chunk of a table's rows."""

    local: Sequence[T]
    remote: Sequence[tuple[Cluster, Any]]
    """For each partition, the future of its own `Chunked`."""

    @classmethod
    def of(cls, make: Callable[[StatisticsTable], T], table: StatisticsTable) -> "Chunked[T]":
        starts = range(0, table.local_size, _ROWS)
        remote = [
            (
                p.cluster,
                p.cluster.submit(partial(_in_turn, [*p.steps, partial(cls.of, make)]), p.future),
            )
            for p in table.partitions
            if p.cluster and p.size
        ]
        return cls([make(table.take(slice(start, start + _ROWS))) for start in starts], remote)

    def map[R](self, function: Callable[[T], R]) -> list[R]:
        """Return a function of each chunk. One that a worker runs must pickle."""
        return [*itertools.chain(*self._by_partition(partial(_mapped, function)))]

    def total(self, function: Callable[[T, Values], Floats], values: Values) -> Floats:
        """Return the sum over the chunks of a function of a batch of values: shape (batch,)."""
        return np.asarray(sum(self._by_partition(partial(_total, function, values))))

    def _by_partition[R](self, function: Callable[["Chunked[T]"], R]) -> list[R]:
        futures = [(cluster, cluster.submit(function, future)) for cluster, future in self.remote]
        return [function(self), *(cluster.result(future) for cluster, future in futures)]


def require_few_rows(statistics: Statistics, task: str, advice: str) -> None:
    """Refuse a task that would pass over very many distinct rows too often, or gather them."""
    for key, table in statistics.tables.items():
        if table.is_huge:
            raise LimitError(
                f"'{key}' has {table.size:,} distinct rows; the limit for {task} is"
                f" {limits.FEW_DISTINCT_ROWS:,}. {advice}"
            )


def require_samplable(statistics: Statistics) -> None:
    advice = "`fit` still solves it. Check a part of the rows, or give draws with --draws-from."
    require_few_rows(statistics, "sampling", advice)


def require_scorable(statistics: Statistics) -> None:
    require_few_rows(statistics, "cross-validation", "Score a random part of the rows.")


def _in_turn(steps: Sequence[Callable[[Any], Any]], start: Any) -> Any:
    return reduce(lambda value, step: step(value), steps, start)


@np.errstate(all="ignore")
def _mapped[T, R](function: Callable[[T], R], chunks: Chunked[T]) -> list[R]:
    return [*map(function, chunks.local)]


@np.errstate(all="ignore")
def _total[T](
    function: Callable[[T, Values], Floats], values: Values, chunks: Chunked[T]
) -> Floats:
    total = np.zeros(max(map(len, values.values()), default=1))
    batches = [slice(start, start + _POINTS) for start in range(0, len(total), _POINTS)]
    for chunk, batch in itertools.product(chunks.local, batches):
        total[batch] += function(
            chunk, {k: v[batch] if len(v) > 1 else v for k, v in values.items()}
        )
    return total
