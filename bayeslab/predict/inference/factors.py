"""The log factor that each observation adds to a query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.data import MISSING
from bayeslab.predict.inference.elimination import LogFactor, eliminate_ahead
from bayeslab.predict.inference.query import Pattern, Query, is_tabled
from bayeslab.predict.predictives import ObservationPredictive
from bayeslab.spec.records import Observation


@dataclass(frozen=True)
class Schedule:
    """How to answer the queries of one pattern, with all done that needs no rows."""

    tables: Sequence[LogFactor]
    """Over hidden and given columns alike."""
    others: Sequence[Observation]
    """Those that are in none of the tables."""
    order: Sequence[str]
    """The columns that are still to be summed out."""


@dataclass(frozen=True)
class Factors:
    """Makes the log factors of a query, and keeps the conditional probability tables.

    Where ML or MAP has no estimate, a factor comes in two arbitrary versions. An answer stands if
    it is the same under both, as when it never reaches the unknown cells.
    """

    predictives: Mapping[str, ObservationPredictive]
    _tables: dict[str, list[LogFactor]] = field(default_factory=dict, repr=False)

    def schedule(self, pattern: Pattern) -> Schedule:
        tables, others = [], []
        for each in pattern.observations:
            if is_tabled(each) and pattern.is_in_every_row(each) and not self._logs(each)[1:]:
                tables.append(self._logs(each)[0])
            elif each is not pattern.target or each.is_categorical:
                others.append(each)
        waiting = [*pattern.partly_hidden, *(dim for o in others for dim in pattern.dims_of(o))]
        sizes = {dim: len(states) for dim, states in pattern.states.items()}
        ahead, order = eliminate_ahead(tables, pattern.order[0], waiting, sizes)
        return Schedule(ahead, others, order)

    def versions(self, query: Query, observation: Observation) -> list[LogFactor]:
        if is_tabled(observation):
            wanted = query.rows_of(observation)
            return [looked_up(query, table, wanted) for table in self._logs(observation)]
        dims = query.pattern.dims_of(observation)
        return [LogFactor(dims, values) for values in self._evaluated(query, observation)]

    def _logs(self, observation: Observation) -> list[LogFactor]:
        """The log probability of each state given each combination of parents."""
        if observation.key not in self._tables:
            predictive = self.predictives[observation.key]
            grid = predictive.solution.plan.scope.along(observation.parents)
            table = predictive.probabilities(grid.flattened()).reshape(*grid.shape, -1)
            filled = _filled(table, np.isnan(table))
            with np.errstate(divide="ignore"):
                logs = [np.log(each / each.sum(-1, keepdims=True)) for each in filled]
            dims = (*observation.parents, observation.key)
            self._tables[observation.key] = [LogFactor(dims, each[..., None]) for each in logs]
        return self._tables[observation.key]

    def _evaluated(self, query: Query, observation: Observation) -> list[Floats]:
        predictive = self.predictives[observation.columns[0]]
        dims, wanted = query.pattern.dims_of(observation), query.rows_of(observation)
        rows = None if wanted is None else np.flatnonzero(wanted)
        scope, chunk = query.crossed(observation, dims, rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            if observation.is_categorical:
                states = scope.codes[observation.key]
                logs = np.log(predictive.probabilities(scope)[np.arange(chunk.size), states])
            else:
                logs = predictive.log_likelihood(scope, chunk)
        sizes = query.pattern.sizes(dims)
        values = np.zeros((*sizes, query.chunk.size))
        rows_last = np.moveaxis(logs.reshape(-1, *sizes), 0, -1)
        values[..., slice(None) if wanted is None else wanted] = rows_last
        return _filled(values, np.isnan(values) | (values == np.inf))


def indicators(query: Query) -> Iterator[LogFactor]:
    """For each hidden column that some rows do hold, a factor that rules out their other states."""
    for dim in query.pattern.partly_hidden:
        codes, states = query.scope.codes[dim], np.arange(len(query.scope.states[dim]))
        allowed = (codes == MISSING) | (codes == states[:, None])
        yield LogFactor((dim,), np.where(allowed, 0, -np.inf))


def _filled(values: Floats, unknown: Bools) -> list[Floats]:
    if not unknown.any():
        return [values]
    arbitrary = np.random.default_rng(0).uniform(0.1, 1, (2, *values.shape))
    return list(np.where(unknown, arbitrary, values))


def looked_up(query: Query, table: LogFactor, wanted: Bools | None = None) -> LogFactor:
    """Return a table at each row's given cells, over its hidden columns; 0 where not `wanted`."""
    hidden = [axis for axis, dim in enumerate(table.dims) if dim in query.pattern.hidden]
    if not (known := [axis for axis in range(len(table.dims)) if axis not in hidden]):
        return table
    shape = table.values.shape
    codes = [query.scope.codes[table.dims[axis]] for axis in known]
    places = np.ravel_multi_index(codes, [shape[axis] for axis in known], mode="clip")
    flat = table.values.transpose(*hidden, *known, -1).reshape(*(shape[a] for a in hidden), -1)
    values = flat.take(places, axis=-1, mode="clip")
    dims = tuple(table.dims[axis] for axis in hidden)
    return LogFactor(dims, values if wanted is None else np.where(wanted, values, 0))
