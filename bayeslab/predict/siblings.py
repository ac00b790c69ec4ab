"""Cells of a new row that share parameters with the target, and so teach the posterior about it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.data import Chunk
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.record import merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict.queries import Predictor
from bayeslab.reference.solution import solve
from bayeslab.spec.records import Observation

type Route = tuple[Ints | slice, Predictor, Chunk]
"""Some rows of a chunk, the predictor that answers them, and those rows as a chunk."""


def routes(predictor: Predictor, reducer: Reducer, chunk: Chunk) -> Iterator[Route]:
    """A row that holds a sibling of the target has a predictor of its own."""
    target = predictor.observation
    keys = {key for group in predictor.entangled if target.key in group for key in group}
    siblings = [o for o in reducer.spec.observations if o.key in keys and o is not target]
    if not siblings or predictor.method != "bayes":
        yield slice(None), predictor, chunk
        return
    gaps, nowhere = gaps_in(chunk), np.zeros(chunk.size, bool)
    holds_none = np.all([gaps.get(c, nowhere) for o in siblings for c in o.columns], axis=0)
    if len(plain := np.flatnonzero(holds_none)):
        yield plain, predictor, chunk.take(plain)
    for rows in np.flatnonzero(~holds_none)[:, None]:
        row = chunk.take(rows)
        yield rows, _after(predictor, reducer, row, siblings), row


def _after(
    predictor: Predictor, reducer: Reducer, row: Chunk, siblings: Sequence[Observation]
) -> Predictor:
    plan, spec, gaps = predictor.solution.plan, reducer.spec, gaps_in(row)
    known = tuple(o for o in siblings if gaps.keys().isdisjoint(o.needs))
    if spec.count:
        row = replace(row, numbers={**row.numbers, spec.count: np.ones(1)})
    accumulated, blank = Reducer(replace(spec, observations=known)).reduce(row), reducer.nothing
    more = replace(
        blank,
        tables={**blank.tables, **accumulated.tables},
        labels={**blank.labels, **accumulated.labels},
    )
    statistics = merge(spec, [replace(plan.statistics, head=None, sample=None), more])
    return replace(predictor, solution=solve(plan.on(statistics)), counted={o.key for o in known})
