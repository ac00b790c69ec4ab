"""Exact inference on one column: a plain sum for Naive Bayes, and else variable elimination."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError, UnsolvableError, listing
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution, existing
from bayeslab.distributions.composite import WithMoments
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.predict.inference.elimination import LogFactor, eliminate, normalised
from bayeslab.predict.inference.factors import Factors, Schedule, indicators, looked_up
from bayeslab.predict.inference.naive_bayes import NaiveModel, feature_columns
from bayeslab.predict.inference.numeric import distribution_of_target
from bayeslab.predict.inference.query import Pattern, Query
from bayeslab.predict.predictives import (
    Method,
    ObservationPredictive,
    no_estimate_error,
    sibling_groups,
)
from bayeslab.reference.solution import Solution
from bayeslab.spec.document import located
from bayeslab.spec.expression import Linear, walk
from bayeslab.spec.records import Observation

_BLOCK_CELLS = 2_000_000
_BLOCK_ROWS = 1 << 14
_MOST_BLOCKS = 64
_KEPT_PATTERNS = 16


@dataclass(frozen=True)
class Inference:
    """The distribution of `target` in chunks that have every column of the model.

    Their words are coded in the plan's vocabulary, and the target's own cells are missing.
    """

    solution: Solution
    target: str
    method: Method = "bayes"
    counted: Collection[str] = ()
    """Observations whose cells in these rows the posterior has already learnt from."""

    @cached_property
    def predictives(self) -> Mapping[str, ObservationPredictive]:
        """The predictive of each observed column."""
        observations = self.solution.plan.spec.observations
        each = [
            ObservationPredictive(self.solution, observation, self.method)
            for observation in observations
        ]
        return {column: one for one in each for column in one.observation.columns}

    @property
    def observation(self) -> Observation:
        return self.predictives[self.target].observation

    @property
    def states(self) -> tuple[str, ...] | None:
        """The states of a categorical target; None for a numeric one."""
        return self.solution.plan.states[self.target] if self.observation.is_categorical else None

    @cached_property
    def sibling_groups(self) -> list[frozenset[str]]:
        return sibling_groups(self.solution)

    @cached_property
    def naive(self) -> NaiveModel | None:
        """The model as Naive Bayes with the target as its class, if that is what it is."""
        others = [each for column, each in self.predictives.items() if column != self.target]
        return None if self.sibling_groups else NaiveModel.of(self.predictives[self.target], others)

    def log_probabilities(self, chunk: Chunk, *, strict: bool = True) -> Floats:
        """Return the log probability of each state of the target: shape (states, rows).

        A row with no answer is an error if `strict`, and else NaN.
        """
        if not self.naive:
            return self._eliminated(chunk, strict)
        cells = feature_columns(self.solution.plan, chunk)
        stacked = [[cells[column] for column in stack.columns] for stack in self.naive.stacks]
        logs = normalised(self.naive.log_joint(chunk.size, stacked, cells))
        # Elimination tells whether a lacking estimate matters, and why a row has no answer.
        if len(unanswered := np.flatnonzero(np.isnan(logs[0]))):
            logs[:, unanswered] = self._eliminated(chunk.take(unanswered), strict)
        return logs

    def distributions(self, chunk: Chunk) -> Iterator[Distribution]:
        """Yield, for a numeric target, a batch of distributions for each block of rows."""
        for query in self._queries(chunk):
            distribution = self._distribution(self.predictives[self.target], query)
            yield from self._resolved(query, distribution)

    def _resolved(self, query: Query, coarse: Distribution) -> Iterator[Distribution]:
        """Yield the moments that exist, and distribution functions from close enough nodes."""
        predictive, chunk = self.predictives[self.target], query.chunk
        if not predictive.is_integrated:
            yield coarse
            return
        scope, _ = query.crossed(self.observation, query.pattern.kept)
        exists = predictive.has_moments(scope).reshape(2, chunk.size, -1).all(-1)
        moments = existing(exists, [coarse.mean(), coarse.var()])
        finer = predictive.resolving(scope)
        blocks = min(chunk.size, math.ceil(finer.nodes * scope.shape[0] / _BLOCK_CELLS))
        for rows in np.array_split(np.arange(chunk.size), blocks):
            own = self._query(chunk.take(rows))
            yield WithMoments(self._distribution(finer, own), *moments[:, rows])

    def _distribution(self, predictive: ObservationPredictive, query: Query) -> Distribution:
        log_shares = self._log_posterior(query, strict=True)
        distribution = distribution_of_target(predictive, self.target, query, log_shares)
        if self.method != "bayes" and np.isnan(distribution.cdf(1.0) + distribution.ppf(0.5)).any():
            raise no_estimate_error(self.method, listing(self.observation.likelihood.parameters))
        return distribution

    @cached_property
    def _factors(self) -> Factors:
        return Factors(self.predictives)

    @cached_property
    def _pattern(self) -> Callable[[frozenset[str], frozenset[str]], Pattern]:
        make = partial(Pattern.of, self.solution.plan, self.observation, self.counted)
        return lru_cache(_KEPT_PATTERNS)(make)

    @cached_property
    def _schedule(self) -> Callable[[Pattern], Schedule]:
        return lru_cache(_KEPT_PATTERNS)(self._factors.schedule)

    def _query(self, chunk: Chunk) -> Query:
        gaps = gaps_in(chunk)
        absent = (column for column, gap in gaps.items() if chunk.size == 1 or gap.all())
        pattern = self._pattern(frozenset(gaps), frozenset(absent))
        return Query(chunk, self.solution.plan.rows(chunk), gaps, pattern)

    def _eliminated(self, chunk: Chunk, strict: bool) -> Floats:
        return np.hstack([self._log_posterior(query, strict) for query in self._queries(chunk)])

    def _queries(self, chunk: Chunk) -> Iterator[Query]:
        """Yield the rows in blocks that are small enough to answer at once."""
        query = self._query(chunk)
        _, largest = query.pattern.order
        nodes = max(
            self.predictives[o.columns[0]].nodes * (1 + _gathered_terms(o) // 4)
            for o in query.pattern.untabled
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
        self._require_independence(query.pattern)
        yield query

    def _require_independence(self, pattern: Pattern) -> None:
        """Refuse to sum over siblings, which are not independent given their parents."""
        for group in self.sibling_groups if self.method == "bayes" else ():
            members = [o for o in pattern.observations if o.key in group]
            if members[1:] and any(o is pattern.target or pattern.dims_of(o) for o in members):
                raise UnsolvableError(
                    f"{listing(o.key for o in members)} share a parameter, so they cannot be "
                    "summed over one by one. Give the row's missing cells, or use the method map."
                )

    def _log_posterior(self, query: Query, strict: bool) -> Floats:
        """Return the log posterior of the kept columns: shape (their joint states, rows)."""
        schedule = self._schedule(query.pattern)
        tables = [looked_up(query, table) for table in schedule.tables]
        versions = [(other, self._factors.versions(query, other)) for other in schedule.others]
        logs = _posterior(query, schedule.order, tables + [each[0] for _, each in versions])
        if strict and (impossible := np.isnan(logs[0])).any():
            raise self._impossible(query.chunk.locate(int(impossible.argmax())))
        if unsure := [observation for observation, each in versions if each[1:]]:
            other = _posterior(query, schedule.order, tables + [each[-1] for _, each in versions])
            moved = ~np.isclose(logs, other, rtol=0, atol=1e-9).all(0)
            if strict and moved.any():
                names = listing(name for o in unsure for name in o.likelihood.parameters)
                with located(query.chunk.locate(int(moved.argmax()))):
                    raise no_estimate_error(self.method, names)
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


def _gathered_terms(observation: Observation) -> int:
    """Return how many coefficients each row takes a copy of: all, if a term is categorical."""
    nodes = (node for expr in observation.likelihood.arguments.values() for node in walk(expr))
    terms = [term for node in nodes if isinstance(node, Linear) for term in node.terms]
    return len(terms) * any(term.dims for term in terms)


def _posterior(query: Query, order: Sequence[str], factors: list[LogFactor]) -> Floats:
    kept = query.pattern.kept
    shape = (*query.pattern.sizes(kept), query.chunk.size)
    every = [LogFactor(kept, np.zeros(shape)), *factors, *indicators(query)]
    return normalised(eliminate(every, order, kept).reshape(-1, shape[-1]))
