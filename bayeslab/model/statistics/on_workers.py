"""Collects statistics, leaving the distinct rows on Dask workers if they are too many to gather."""

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import DataError
from bayeslab.data import Source
from bayeslab.model.statistics.cluster import Cluster, Partition
from bayeslab.model.statistics.collection import (
    Collected,
    collect,
    combined,
    is_for_dask,
    join,
    part_tasks,
    reduce_part,
)
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.records import Spec


def collect_in_place(reducer: Reducer, source: Source, scheduler: str | None) -> Collected:
    """Return what `collect` does, but with `partitions` in the place of very many distinct rows."""
    spec, keys = reducer.spec, [form.key for form in reducer.parts if form.key_numbers]
    if not (keys and reducer.keeps_distinct_rows and is_for_dask(spec, source, scheduler)):
        return collect(reducer, source, scheduler)
    shared, tasks = part_tasks(reduce_part, spec, source)
    if not (cluster := Cluster(scheduler)).client:
        return collect(reducer, source, scheduler)
    from dask import delayed

    with contextlib.ExitStack() as connection:
        connection.callback(cluster.close)
        futures = cluster.client.compute(tasks)
        parts = [delayed(future) for future in futures]
        gather = partial(_gathered, limits.FEW_DISTINCT_ROWS)
        each = [delayed(gather)(shared, [part]) for part in parts]
        whole: Collected | None = combined(gather, shared, each, cluster)
        if whole:
            return whole
        found = combined(join, shared, [delayed(_outline)(part, keys) for part in parts], cluster)
        connection.pop_all()
    tables = dict(found.statistics.tables)
    for key in keys:
        partitions = (
            replace(partition, future=future, cluster=cluster)
            for partition, future in zip(tables[key].partitions, futures, strict=True)
        )
        tables[key] = replace(tables[key], partitions=tuple(partitions))
    return _with_tables(found, tables)


def _gathered(most: int, spec: Spec, parts: Sequence[Collected | None]) -> Collected | None:
    """Return the parts joined, or None once a table has more than `most` distinct rows."""
    if not all(parts):
        return None
    whole = join(spec, [*filter(None, parts)])
    tables = whole.statistics.tables.values()
    return None if any(table.numbers and table.size > most for table in tables) else whole


def _outline(part: Collected, keys: Sequence[str]) -> Collected:
    """Return the same with a partition, which has no future yet, for the rows of some tables."""
    tables = dict(part.statistics.tables)
    for key in keys:
        digest = _digest(tables[key])
        partition = Partition(tables[key].size, digest, [partial(_same_table, key, digest)])
        tables[key] = replace(tables[key].take(np.arange(0)), partitions=(partition,))
    return _with_tables(part, tables)


def _with_tables(part: Collected, tables: dict[str, StatisticsTable]) -> Collected:
    return replace(part, statistics=replace(part.statistics, tables=tables))


def _same_table(key: str, digest: str, part: Collected) -> StatisticsTable:
    """Return a table of a part, which may have been read a second time."""
    if _digest(table := part.statistics.tables[key]) != digest:
        raise DataError(
            "a Dask worker read some rows again, and they have changed. Keep the data as it is"
            " while its posterior is in use, and fit it again."
        )
    return table


def _digest(table: StatisticsTable) -> str:
    digest = hashlib.sha256()
    for column in table.columns:
        digest.update(column.tobytes())
    return digest.hexdigest()
