"""The log factor that each observation adds to a query."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.data import MISSING
from bayeslab.predict.inference.elimination import LogFactor
from bayeslab.predict.inference.query import Query
from bayeslab.predict.predictives import ObservationPredictive
from bayeslab.spec.records import Observation


def is_tabled(observation: Observation) -> bool:
    return observation.is_categorical and not observation.covariates


@dataclass(frozen=True)
class Factors:
    """Makes the log factors of a query, and keeps the conditional probability tables.

    Where ML or MAP has no estimate, a factor comes in two arbitrary versions. An answer stands if
    it is the same under both, as when it never reaches the unknown cells.
    """

    predictives: Mapping[str, ObservationPredictive]
    _tables: dict[str, list[Floats]] = field(default_factory=dict, repr=False)

    def versions(self, query: Query, observation: Observation) -> list[LogFactor]:
        if is_tabled(observation):
            each = [_looked_up(query, observation, table) for table in self._logs(observation)]
        else:
            each = self._evaluated(query, observation)
        return [LogFactor(query.dims_of(observation), values) for values in each]

    def _logs(self, observation: Observation) -> list[Floats]:
        """The log probability of each state given each combination of parents."""
        if observation.key not in self._tables:
            predictive = self.predictives[observation.key]
            grid = predictive.solution.plan.scope.along(observation.parents)
            table = predictive.probabilities(grid.flattened()).reshape(*grid.shape, -1)
            filled = _filled(table, np.isnan(table))
            with np.errstate(divide="ignore"):
                self._tables[observation.key] = [
                    np.log(each / each.sum(-1, keepdims=True)) for each in filled
                ]
        return self._tables[observation.key]

    def _evaluated(self, query: Query, observation: Observation) -> list[Floats]:
        predictive, dims = self.predictives[observation.columns[0]], query.dims_of(observation)
        wanted = query.rows_of(observation)
        rows = None if wanted is None else np.flatnonzero(wanted)
        scope, chunk = query.crossed(observation, dims, rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            if observation.is_categorical:
                states = scope.codes[observation.key]
                logs = np.log(predictive.probabilities(scope)[np.arange(chunk.size), states])
            else:
                logs = predictive.log_likelihood(scope, chunk)
        sizes = query.sizes(dims)
        values = np.zeros((*sizes, query.chunk.size))
        rows_last = np.moveaxis(logs.reshape(-1, *sizes), 0, -1)
        values[..., slice(None) if wanted is None else wanted] = rows_last
        return _filled(values, np.isnan(values) | (values == np.inf))


def indicators(query: Query) -> Iterator[LogFactor]:
    """For each hidden column that some rows do hold, a factor that rules out their other states."""
    for dim in query.hidden:
        if not query.gaps[dim].all():
            codes, states = query.scope.codes[dim], np.arange(len(query.scope.states[dim]))
            allowed = (codes == MISSING) | (codes == states[:, None])
            yield LogFactor((dim,), np.where(allowed, 0, -np.inf))


def _filled(values: Floats, unknown: Bools) -> list[Floats]:
    if not unknown.any():
        return [values]
    arbitrary = np.random.default_rng(0).uniform(0.1, 1, (2, *values.shape))
    return list(np.where(unknown, arbitrary, values))


def _looked_up(query: Query, observation: Observation, table: Floats) -> Floats:
    axes = (*observation.parents, observation.key)
    known = [axis for axis, dim in enumerate(axes) if dim not in query.hidden]
    if not known:
        return table[..., None]
    places = np.zeros(query.chunk.size, np.intp)
    for axis in known:
        places *= table.shape[axis]
        places += query.scope.codes[axes[axis]]
    hidden = [axis for axis in range(table.ndim) if axis not in known]
    flat = table.transpose(*hidden, *known).reshape(*(table.shape[axis] for axis in hidden), -1)
    values = flat.take(places, axis=-1, mode="clip")
    wanted = query.rows_of(observation)
    return values if wanted is None else np.where(wanted, values, 0)
