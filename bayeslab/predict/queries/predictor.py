"""Answers queries about one column, under one method."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError, UnsolvableError, listing
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution
from bayeslab.predict.predictives import Forecaster, Method, undefined
from bayeslab.predict.queries.elimination import LogFactor, eliminate, normalised
from bayeslab.predict.queries.factors import Factors, indicators, is_tabled
from bayeslab.predict.queries.naive import Naive, cells_of
from bayeslab.predict.queries.numeric import distribution_of_target
from bayeslab.predict.queries.query import Query
from bayeslab.reference.solution import Solution
from bayeslab.spec.document import located
from bayeslab.spec.records import Observation

_BLOCK_CELLS = 2_000_000
_BLOCK_ROWS = 1 << 14
_MOST_BLOCKS = 64


@dataclass(frozen=True)
class Predictor:
    """It takes chunks that have every column of the model, with words in the plan's vocabulary.

    The target's own cells are missing.
    """

    solution: Solution
    target: str
    method: Method = "bayes"
    counted: Collection[str] = ()
    """Observations whose cells in these rows the posterior has already learnt from."""

    @cached_property
    def forecasters(self) -> Mapping[str, Forecaster]:
        """By observed column."""
        observations = self.solution.plan.spec.observations
        each = [Forecaster(self.solution, observation, self.method) for observation in observations]
        return {column: one for one in each for column in one.observation.columns}

    @property
    def observation(self) -> Observation:
        return self.forecasters[self.target].observation

    @property
    def states(self) -> tuple[str, ...] | None:
        """Those of a categorical target."""
        return self.solution.plan.states[self.target] if self.observation.is_categorical else None

    @cached_property
    def entangled(self) -> list[frozenset[str]]:
        """The groups of observations that share parameters."""
        groups = {
            frozenset(factor.form.observation.key for factor in solved.component.factors)
            for solved in self.solution.components
            if solved.component.members
        }
        return [group for group in groups if len(group) > 1]

    @cached_property
    def naive(self) -> Naive | None:
        """The model as Naive Bayes with the target as its class, if that is what it is."""
        others = [each for column, each in self.forecasters.items() if column != self.target]
        return None if self.entangled else Naive.of(self.forecasters[self.target], others)

    def log_probabilities(self, chunk: Chunk, *, strict: bool = True) -> Floats:
        """Of each state of a categorical target: shape (states, rows).

        A row with no answer is an error if `strict`, and else NaN.
        """
        if not self.naive:
            return self._eliminated(chunk, strict)
        cells = cells_of(self.solution.plan, chunk)
        stacked = [[cells[column] for column in stack.columns] for stack in self.naive.stacks]
        logs = normalised(self.naive.log_joint(chunk.size, stacked, cells))
        # Elimination tells whether a lacking estimate matters, and why a row has no answer.
        if len(unanswered := np.flatnonzero(np.isnan(logs[0]))):
            logs[:, unanswered] = self._eliminated(chunk.take(unanswered), strict)
        return logs

    def distributions(self, chunk: Chunk) -> Iterator[Distribution]:
        """For a numeric target, a batch of distributions for each block of rows."""
        for query in self._queries(chunk):
            log_shares = self._log_posterior(query, strict=True)
            distribution = distribution_of_target(
                self.forecasters[self.target], self.target, query, log_shares
            )
            if (
                self.method != "bayes"
                and np.isnan(distribution.cdf(1.0) + distribution.ppf(0.5)).any()
            ):
                raise undefined(self.method, listing(self.observation.likelihood.parameters))
            yield distribution

    @cached_property
    def _factors(self) -> Factors:
        return Factors(self.forecasters)

    def _eliminated(self, chunk: Chunk, strict: bool) -> Floats:
        return np.hstack([self._log_posterior(query, strict) for query in self._queries(chunk)])

    def _queries(self, chunk: Chunk) -> Iterator[Query]:
        """The rows in blocks that are small enough to answer at once."""
        query = Query.of(self.solution.plan, chunk, self.observation, self.counted)
        _, largest = query.order
        nodes = max(
            self.forecasters[o.columns[0]].nodes
            for o in query.observations
            if o is self.observation or not is_tabled(o)
        )
        # In integers, since the size of a table that is far too large overflows a float.
        cells = chunk.size * largest * nodes
        blocks = max(-(-cells // _BLOCK_CELLS), math.ceil(chunk.size / _BLOCK_ROWS))
        if chunk.size > 1 and blocks > 1:
            blocks = min(blocks, chunk.size, _MOST_BLOCKS)
            for rows in np.array_split(np.arange(chunk.size), blocks):
                yield from self._queries(chunk.take(rows))
            return
        limits.require_at_most(
            limits.QUERY_CELLS,
            min(largest, 10**18),
            f"{chunk.locate(0)}: this query is too large: it needs a table of {{}} cells or more",
            "Give more of the row's cells, or use fewer parents.",
        )
        self._require_independence(query)
        yield query

    def _require_independence(self, query: Query) -> None:
        """Observations that share a parameter are not independent given their parents."""
        for group in self.entangled if self.method == "bayes" else ():
            members = [o for o in query.observations if o.key in group]
            if members[1:] and any(o is query.target or query.dims_of(o) for o in members):
                raise UnsolvableError(
                    f"{listing(o.key for o in members)} share a parameter, so they cannot be "
                    "summed over one by one. Give the row's missing cells, or use the method map."
                )

    def _log_posterior(self, query: Query, strict: bool) -> Floats:
        """Of the kept columns: shape (combinations of their states, rows)."""
        versions = [
            (observation, self._factors.versions(query, observation))
            for observation in query.observations
            if observation is not query.target or self.states
        ]
        logs = _posterior(query, [each[0] for _, each in versions])
        if strict and (impossible := np.isnan(logs[0])).any():
            raise self._impossible(query.chunk.locate(int(impossible.argmax())))
        if unsure := [observation for observation, each in versions if each[1:]]:
            other = _posterior(query, [each[-1] for _, each in versions])
            moved = ~np.isclose(logs, other, rtol=0, atol=1e-9).all(0)
            if strict and moved.any():
                names = listing(name for o in unsure for name in o.likelihood.parameters)
                with located(query.chunk.locate(int(moved.argmax()))):
                    raise undefined(self.method, names)
            logs[:, moved] = np.nan
        return logs

    def _impossible(self, where: str) -> DataError:
        if self.method == "bayes":
            return DataError(f"{where}: these cells are impossible under the model. Check them.")
        return DataError(
            f"{where}: this row is impossible under {self.method.upper()}, which gives every "
            f"outcome of '{self.target}' probability zero, because each was never seen with one "
            "of the row's cells. Smoothing avoids this: use the method bayes."
        )


def _posterior(query: Query, factors: list[LogFactor]) -> Floats:
    shape = (*query.sizes(query.kept), query.chunk.size)
    every = [LogFactor(query.kept, np.zeros(shape)), *factors, *indicators(query)]
    return normalised(eliminate(every, query.order[0], query.kept).reshape(-1, shape[-1]))
