"""One pass over a source, here or on a Dask cluster, by the same reduce and merge."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any

from bayeslab.common.errors import BayeslabError, MissingExtraError
from bayeslab.common.progress import progress
from bayeslab.data import Chunk, DaskSource, Request, Source, concatenate, open_source
from bayeslab.model.statistics.completeness import complete_rows
from bayeslab.model.statistics.encodings import Encodings
from bayeslab.model.statistics.prepared import PreparedSource, rows_to_learn
from bayeslab.model.statistics.record import Statistics, merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.spec.records import Spec
from bayeslab.spec.syntax import names_in

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 120.0

_MERGED_AT_ONCE = 8


@dataclass(frozen=True)
class Collected:
    """The statistics of some rows, and how their files were decoded."""

    statistics: Statistics
    encodings: Encodings


def collect(reducer: Reducer, source: Source, scheduler: str | None = None) -> Collected:
    """The statistics of a source: on Dask if it is a Dask frame, or if there is a `scheduler`."""
    if is_for_dask(reducer.spec, source, scheduler):
        return on_dask(_reduce_part, join, reducer.spec, source, scheduler)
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
    try:
        import distributed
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
    tasks = [
        delayed(reduce)(shared, delayed(open_source)(part, name), number)
        for number, (name, part) in enumerate(parts)
    ]
    while len(tasks) > 1:
        batches = itertools.batched(tasks, _MERGED_AT_ONCE)
        tasks = [delayed(combine)(shared, list(some)) for some in batches]
    try:
        with progress("Reading on Dask", at_once=True):
            result: T = _on_cluster(tasks[0], scheduler) if scheduler else tasks[0].compute()
    except (distributed.KilledWorker, CancelledError) as error:
        raise BayeslabError(
            f"the Dask cluster failed ({error}). See its logs, and run again."
        ) from None
    return result


def columns_read(spec: Spec) -> Request:
    """Return the source's own columns that a fit reads, whatever their kinds."""
    own = Reducer(spec).request.without(spec.preparation.columns)
    origins = {name: f.where for f in spec.preparation.formulas for name in names_in(f.node)}
    return replace(own, numbers=(*own.numbers, *origins), origins={**origins, **own.origins})


def _reduce_part(spec: Spec, part: Source, seed: int) -> Collected:
    return _reduce(Reducer(spec), part, lambda _: None, seed)


def _on_cluster(task: Any, scheduler: str) -> Any:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BayeslabError(
            f"cannot reach the Dask scheduler at {scheduler}: {str(error).rstrip('.')}. Check the"
            " address, and that it is running."
        ) from None
    with client:
        # The work goes first, since an adaptive cluster starts workers only when it has some.
        future = client.compute(task)
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise BayeslabError(
                f"the Dask scheduler at {scheduler} has no workers. Start one with"
                f" `dask worker {scheduler}`."
            ) from None
        return future.result()
