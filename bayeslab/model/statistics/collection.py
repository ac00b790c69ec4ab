"""One pass over a source, here or on a Dask cluster, by the same reduce and merge."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayeslab.common.errors import MissingExtraError
from bayeslab.common.progress import progress
from bayeslab.data import Chunk, DaskSource, Request, Source, concatenate, open_source
from bayeslab.model.statistics.cluster import Cluster
from bayeslab.model.statistics.completeness import complete_rows
from bayeslab.model.statistics.encodings import Encodings
from bayeslab.model.statistics.prepared import PreparedSource, rows_to_learn
from bayeslab.model.statistics.record import Statistics, merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.spec.records import Spec
from bayeslab.spec.syntax import names_in

_MERGED_AT_ONCE = 8


@dataclass(frozen=True)
class Collected:
    """The statistics of some rows, and how their files were decoded."""

    statistics: Statistics
    encodings: Encodings


def collect(reducer: Reducer, source: Source, scheduler: str | None = None) -> Collected:
    """The statistics of a source: on Dask if it is a Dask frame, or if there is a `scheduler`."""
    if is_for_dask(reducer.spec, source, scheduler):
        return on_dask(reduce_part, join, reducer.spec, source, scheduler)
    with progress(f"Reading {source.name}") as advance:
        return _reduce(reducer, source, advance)


def join(spec: Spec, parts: Sequence[Collected]) -> Collected:
    """What was collected from all the rows behind `parts`, in that order."""
    encodings = functools.reduce(operator.or_, (part.encodings for part in parts))
    return Collected(merge(spec, [part.statistics for part in parts]), encodings)


def _reduce(
    reducer: Reducer, source: Source, advance: Callable[[int], object], seed: int = 0
) -> Collected:
    encodings, source = Encodings(), rows_to_learn(reducer.spec, source)

    def chunks() -> Iterator[Chunk]:
        nonlocal encodings
        for chunk in source.chunks(reducer.request):
            encodings |= Encodings.of_chunk(reducer.spec, chunk)
            yield chunk
            advance(chunk.size)

    statistics = reducer.reduce_all(chunks(), seed)
    if isinstance(source, PreparedSource):
        statistics = replace(statistics, left_out=source.left_out)
    return Collected(statistics, encodings)


def complete_chunks(reducer: Reducer, source: Source) -> Iterator[Chunk]:
    """The rows that the statistics count."""
    chunks = rows_to_learn(reducer.spec, source).chunks(reducer.request)
    return (complete_rows(reducer.spec, chunk).chunk for chunk in chunks)


def all_rows(reducer: Reducer, sources: tuple[Source, ...]) -> Chunk | None:
    chunks = [chunk for source in sources for chunk in complete_chunks(reducer, source)]
    return concatenate(chunks) if chunks else None


def is_for_dask(spec: Spec, source: Source, scheduler: str | None) -> bool:
    """Whether the parts are read at once. `lag` and `row` need them one after another."""
    return bool(scheduler or isinstance(source, DaskSource)) and not spec.preparation.ordered


def on_dask[T](
    reduce: Callable[[Spec, Source, int], T],
    combine: Callable[[Spec, Sequence[T]], T],
    spec: Spec,
    source: Source,
    scheduler: str | None,
) -> T:
    """Return `reduce` of each part of a source and its number, combined in order."""
    shared, tasks = part_tasks(reduce, spec, source)
    with contextlib.closing(Cluster(scheduler)) as cluster:
        return combined(combine, shared, tasks, cluster)


def part_tasks(
    reduce: Callable[[Spec, Source, int], object], spec: Spec, source: Source
) -> tuple[Any, list[Any]]:
    """Return the spec, and `reduce` of each part of a source and its number, all delayed."""
    try:
        import distributed  # noqa: F401
        from dask import delayed
    except ImportError:
        raise MissingExtraError("Running on Dask", "dask[dataframe,distributed]") from None

    # The spec's own data has no business on the workers.
    document = replace(spec.document, frame=None)
    # Without `traverse=False`, Dask would take each dataclass apart in search of its own objects.
    shared = delayed(replace(spec, document=document), traverse=False)
    if isinstance(source, DaskSource):
        parts = list(source.partitions(columns_read(spec)).items())
    else:
        parts = [(part.name, delayed(part, traverse=False)) for part in source.parts()]
    return shared, [
        delayed(reduce)(shared, delayed(open_source)(part, name), number)
        for number, (name, part) in enumerate(parts)
    ]


def combined[T](
    combine: Callable[[Spec, Sequence[T]], T], shared: Any, tasks: list[Any], cluster: Cluster
) -> T:
    """Return the values of delayed tasks, combined in a tree under the delayed spec."""
    from dask import delayed

    while len(tasks) > 1:
        batches = itertools.batched(tasks, _MERGED_AT_ONCE)
        tasks = [delayed(combine)(shared, list(some)) for some in batches]
    with progress("Reading on Dask", at_once=True):
        result: T = cluster.compute(tasks[0])
    return result


def columns_read(spec: Spec) -> Request:
    """Return the source's own columns that a fit reads, whatever their kinds."""
    own = Reducer(spec).request.without(spec.preparation.columns)
    origins = {name: f.where for f in spec.preparation.formulas for name in names_in(f.node)}
    return replace(own, numbers=(*own.numbers, *origins), origins={**origins, **own.origins})


def reduce_part(spec: Spec, part: Source, seed: int) -> Collected:
    return _reduce(Reducer(spec), part, lambda _: None, seed)
