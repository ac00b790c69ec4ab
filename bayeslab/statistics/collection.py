"""One pass over a source, here or on a Dask cluster, by the same reduce and merge."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bayeslab.data import Chunk, Source, concatenate, delayed_partitions, open_source
from bayeslab.errors import BayeslabError, MissingExtraError
from bayeslab.progress import progress
from bayeslab.spec.records import Spec
from bayeslab.statistics.completeness import complete_rows
from bayeslab.statistics.record import Statistics, merge
from bayeslab.statistics.reduction import Reducer

_MERGED_AT_ONCE = 8
_CONNECT_SECONDS = 10


def collect(
    reducer: Reducer, source: Source, data: Any = None, scheduler: str | None = None
) -> Statistics:
    """The statistics of a source. If `data`, which it was opened from, is a Dask frame, on Dask."""
    partitions = delayed_partitions(data)
    if partitions is not None or scheduler:
        return _on_dask(
            reducer.spec, source.parts() if partitions is None else partitions, scheduler
        )
    with progress(f"Reading {source.name}") as advance:

        def counted() -> Iterator[Chunk]:
            for chunk in source.chunks(reducer.request):
                yield chunk
                advance(chunk.size)

        return reducer.reduce_all(counted())


def complete_chunks(reducer: Reducer, source: Source) -> Iterator[Chunk]:
    """The rows that the statistics count."""
    return (complete_rows(reducer.spec, chunk).chunk for chunk in source.chunks(reducer.request))


def all_rows(reducer: Reducer, sources: tuple[Source, ...]) -> Chunk | None:
    chunks = [chunk for source in sources for chunk in complete_chunks(reducer, source)]
    return concatenate(chunks) if chunks else None


def _reduce_part(spec: Spec, part: Any, number: int) -> Statistics:
    reducer = Reducer(spec)
    chunks = open_source(part, name=f"partition {number + 1}").chunks(reducer.request)
    return reducer.reduce_all(chunks, seed=number)


def _on_dask(spec: Spec, parts: Any, scheduler: str | None) -> Statistics:
    try:
        import dask
        import distributed
    except ImportError:
        raise MissingExtraError("Running on Dask", "dask[dataframe,distributed]") from None

    # Dask would walk into a dataclass, and the spec's own data has no business on the workers.
    bare = replace(spec, document=replace(spec.document, frame=None))
    shared = dask.delayed(bare, traverse=False)
    parts = [
        part if dask.is_dask_collection(part) else dask.delayed(part, traverse=False)
        for part in parts
    ]
    tasks = [dask.delayed(_reduce_part)(shared, part, number) for number, part in enumerate(parts)]
    while len(tasks) > 1:
        starts = range(0, len(tasks), _MERGED_AT_ONCE)
        tasks = [
            dask.delayed(merge)(shared, tasks[start : start + _MERGED_AT_ONCE]) for start in starts
        ]
    try:
        client = (
            distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
            if scheduler
            else contextlib.nullcontext()
        )
    except (OSError, ValueError) as error:
        raise BayeslabError(
            f"cannot reach the Dask scheduler at {scheduler}: {error}. Check its address."
        ) from None
    with client, progress("Reading on Dask", at_once=True):
        statistics: Statistics = tasks[0].compute()
    return statistics
