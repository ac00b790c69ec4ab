"""The distribution of one column in new rows, given whichever other cells they hold."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayeslab import limits
from bayeslab.arrays import Array, Bools, Floats, Ints
from bayeslab.data import MISSING, Chunk
from bayeslab.errors import BayeslabError, DataError, UnsolvableError, listing
from bayeslab.exact.elimination import LogFactor, eliminate, elimination_order, log_sum
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.composite import Mixture, joined
from bayeslab.exact.laws.vectors import Elliptical
from bayeslab.exact.predictives import Forecaster, Method, Piece, undefined
from bayeslab.exact.solution import Solution
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import columns_in
from bayeslab.spec.records import Observation
from bayeslab.statistics.completeness import gaps_in
from bayeslab.statistics.reduction import in_vocabulary

_BLOCK = 2_000_000


@dataclass(frozen=True)
class _Query:
    """What some rows ask: the observations that matter, and the columns to sum out."""

    chunk: Chunk
    scope: Scope
    gaps: Mapping[str, Bools]
    observations: list[Observation]
    hidden: list[str]


@dataclass(frozen=True)
class Predictor:
    """It takes chunks that have every column of the model, the target's cells being missing."""

    solution: Solution
    target: str
    method: Method = "bayes"
    counted: Collection[str] = ()
    """Observations whose cells in these rows the posterior has already learnt from."""
    _tables: dict[tuple[str, bool], Floats] = field(default_factory=dict, repr=False)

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

    def probabilities(self, chunk: Chunk) -> Floats:
        """Of each state of a categorical target: shape (rows, states)."""
        return np.concatenate(
            [self._weights(query, [self.target]) for query in self._queries(chunk)]
        )

    def laws(self, chunk: Chunk) -> Iterator[Law]:
        """For a numeric target, a batch of laws for each block of rows."""
        for query in self._queries(chunk):
            dims = [dim for dim in self.observation.parents if dim in query.hidden]
            shares = self._weights(query, dims).reshape(query.chunk.size, -1)
            scope, rows = self._crossed(query, dims)
            pieces = list(self.forecasters[self.target].pieces(scope))
            if dims and pieces[1:]:
                raise UnsolvableError(
                    f"to predict {self.target} in this model, give {listing(dims)} too."
                )
            laws = [self._mixture(piece, scope, rows, shares) for piece in pieces]
            law = laws[0] if dims else joined(laws, [piece.rows for piece in pieces])
            if self.method != "bayes" and np.isnan(law.cdf(1.0)).any():
                raise undefined(self.method, listing(self.observation.likelihood.parameters))
            yield law

    def _mixture(self, piece: Piece, scope: Scope, chunk: Chunk, shares: Floats) -> Law:
        """The mixture over nodes and over the states of unknown parents."""
        law, weights = piece.predictive, piece.weights[:, None]
        columns, states = self.observation.columns, shares.shape[1]
        if not isinstance(law, Law):
            values = np.stack([chunk.numbers[column][piece.rows] for column in columns], axis=1)
            if isinstance(law, Elliptical):
                log_density, given = law.given(values, ~np.isnan(values))
                weights, law = (
                    weights * np.exp(log_density - np.max(log_density)),
                    given.column(columns.index(self.target)),
                )
            else:
                law = law.count_of(
                    columns.index(self.target),
                    scope.take(piece.rows).wide(self.observation.likelihood.arguments["n"]),
                )
        nodes, count = max(len(weights), law.shape[0]), len(piece.rows)
        if nodes * states == 1:
            return law.select(lambda array: np.broadcast_to(array, (1, count))[0])
        weights = weights * (shares.ravel() if states > 1 else 1)

        def components_first(array: Array) -> Array:
            spread = np.broadcast_to(array, (nodes, count)).reshape(nodes, -1, states)
            return spread.transpose(0, 2, 1).reshape(nodes * states, -1)

        weights = components_first(weights)
        fringe = None if piece.fringe is None else piece.fringe.repeat(states)
        return Mixture(law.select(components_first), weights / weights.sum(0), fringe)

    def _queries(self, chunk: Chunk) -> Iterator[_Query]:
        """The rows in blocks that are small enough to answer at once."""
        query = self._query(chunk)
        _, largest = self._order(query, self._kept(query))
        nodes = max(
            self.forecasters[o.columns[0]].nodes
            for o in query.observations
            if o is self.observation or not self._is_tabled(o)
        )
        if chunk.size == 1:
            advice = "Give more of the row's cells, or use fewer parents."
            limits.require_at_most(
                limits.QUERY_CELLS,
                largest,
                f"{chunk.locate(0)}: this query is too large: it needs a table of {{}} cells",
                advice,
            )
        if chunk.size == 1 or chunk.size * largest * nodes <= _BLOCK:
            yield query
            return
        blocks = min(chunk.size, 64, math.ceil(chunk.size * largest * nodes / _BLOCK))
        for rows in np.array_split(np.arange(chunk.size), blocks):
            yield from self._queries(chunk.take(rows))

    def _kept(self, query: _Query) -> list[str]:
        return (
            [self.target]
            if self.states
            else [d for d in self.observation.parents if d in query.hidden]
        )

    def _query(self, chunk: Chunk) -> _Query:
        plan = self.solution.plan
        texts = {
            name: in_vocabulary(words, plan.states[name]) for name, words in chunk.texts.items()
        }
        chunk = replace(chunk, texts=texts)
        gaps = gaps_in(chunk)
        absent = {column for column, gap in gaps.items() if gap.all()}
        needed = {self.observation.key: self.observation}
        needed |= {o.key: o for o in plan.spec.observations if not absent.issuperset(o.columns)}
        waiting = list(needed.values()) if len(needed) < len(plan.spec.observations) else []
        while waiting:
            for parent in waiting.pop().parents:
                if parent in self.forecasters and parent not in needed:
                    waiting.append(needed.setdefault(parent, self.forecasters[parent].observation))
        observations = [o for key, o in needed.items() if key not in self.counted]
        parents = dict.fromkeys(parent for o in observations for parent in o.parents)
        hidden = [
            c
            for c in dict.fromkeys([*parents, self.target])
            if c in gaps
            and c in chunk.labels
            and c in self.forecasters
            and self.forecasters[c].observation.is_categorical
        ]
        query = _Query(chunk, plan.rows(chunk), gaps, observations, hidden)
        self._require_inputs(query)
        self._require_independence(query)
        return query

    def _wanted(self, query: _Query, observation: Observation) -> Bools | None:
        """The rows in which an observation plays a part; None for all."""
        columns, gaps = observation.columns, query.gaps
        if (
            observation is self.observation
            or observation.key in query.hidden
            or any(c not in gaps for c in columns)
        ):
            return None
        return np.asarray(~np.all([gaps[column] for column in columns], axis=0))

    def _require_inputs(self, query: _Query) -> None:
        for observation in query.observations:
            inputs = [*observation.parents, *observation.covariates]
            arguments = observation.likelihood.arguments
            if observation is self.observation and "censored" in arguments:
                inputs = [
                    *observation.parents,
                    *columns_in(*(e for k, e in arguments.items() if k != "censored")),
                ]
            if observation.likelihood.name == "Multinomial":
                inputs += (
                    columns_in(arguments["n"])
                    if observation is self.observation
                    else observation.columns
                )
            for column in inputs:
                if column in query.gaps and (
                    column not in query.hidden or column in observation.covariates
                ):
                    wanted = self._wanted(query, observation)
                    if (lacking := query.gaps[column] & (True if wanted is None else wanted)).any():
                        raise DataError(
                            f"{query.chunk.locate(int(lacking.argmax()))}: '{observation.key}' depends "
                            f"on '{column}', which is not given and cannot be summed out. Give it in "
                            "the rows to predict (--on FILE)."
                        )

    def _require_independence(self, query: _Query) -> None:
        """Observations that share a parameter are not independent given their parents."""
        if self.method != "bayes" or not self.entangled:
            return
        for group in self.entangled:
            moving = [
                o.key
                for o in query.observations
                if o.key in group
                and (o is self.observation or {o.key, *o.parents} & set(query.hidden))
            ]
            if moving and len([o for o in query.observations if o.key in group]) > 1:
                raise UnsolvableError(
                    f"{listing(o.key for o in query.observations if o.key in group)} share a parameter, so they cannot be "
                    "summed over one by one. Give the row's missing cells, or use the method map."
                )

    @cached_property
    def entangled(self) -> list[frozenset[str]]:
        """The groups of observations that share parameters."""
        groups = {
            frozenset(f.form.observation.key for f in solved.part.factors)
            for solved in self.solution.parts
            if solved.part.members
        }
        return [group for group in groups if len(group) > 1]

    def _hidden_dims(self, query: _Query, observation: Observation) -> tuple[str, ...]:
        return tuple(dim for dim in (*observation.parents, observation.key) if dim in query.hidden)

    def _order(self, query: _Query, kept: list[str]) -> tuple[list[str], int]:
        scopes = {self._hidden_dims(query, observation) for observation in query.observations}
        return elimination_order(
            sorted(scopes), kept, {dim: len(query.scope.states[dim]) for dim in query.hidden}
        )

    def _weights(self, query: _Query, kept: list[str]) -> Floats:
        """The posterior of the `kept` columns in each row."""
        weights = self._normalised(query, kept, tilted=False)
        # A table's row with no estimate is filled in two ways. The answer must not notice.
        unsure = [o for o in query.observations if (o.key, True) in self._tables]
        if unsure and not np.allclose(
            weights, self._normalised(query, kept, tilted=True), rtol=1e-9, atol=1e-14
        ):
            raise undefined(
                self.method, listing(name for o in unsure for name in o.likelihood.parameters)
            )
        return weights

    def _normalised(self, query: _Query, kept: list[str], *, tilted: bool) -> Floats:
        sizes = [len(query.scope.states[dim]) for dim in kept]
        by_dims: dict[tuple[str, ...], Floats] = {tuple(kept): np.zeros((query.chunk.size, *sizes))}
        for factor in self.factors(query, tilted=tilted):
            if factor.dims not in by_dims:
                by_dims[factor.dims] = factor.values
            elif len(by_dims[factor.dims]) >= len(factor.values):
                by_dims[factor.dims] += factor.values
            else:
                by_dims[factor.dims] = by_dims[factor.dims] + factor.values
        factors = [LogFactor(dims, values) for dims, values in by_dims.items()]
        joint = eliminate(factors, self._order(query, kept)[0], kept).reshape(query.chunk.size, -1)
        total = log_sum(joint, axis=1)
        if not np.isfinite(total).all():
            raise self._impossible(query.chunk.locate(int(np.isfinite(total).argmin())))
        return np.exp(joint - total[:, None]).reshape(-1, *sizes)

    def _impossible(self, where: str) -> BayeslabError:
        if self.method == "bayes":
            return DataError(f"{where}: these cells are impossible under the model. Check them.")
        return DataError(
            f"{where}: this row is impossible under {self.method.upper()}, which gives every outcome of '{self.target}' "
            "probability zero, because each was never seen with one of the row's cells. Smoothing avoids this: "
            "use the method bayes."
        )

    def factors(self, query: _Query, *, tilted: bool = False) -> Iterator[LogFactor]:
        """One for each observation that matters, and one for each column known in some rows only."""
        for observation in query.observations:
            if observation is not self.observation or self.states:
                dims = self._hidden_dims(query, observation)
                if self._is_tabled(observation):
                    yield LogFactor(dims, self._looked_up(query, observation, dims, tilted))
                else:
                    yield LogFactor(dims, self._evaluated(query, observation, dims))
        for dim in query.hidden:
            if not query.gaps[dim].all():
                codes = query.scope.codes[dim][:, None]
                allowed = (codes == MISSING) | (codes == np.arange(len(query.scope.states[dim])))
                yield LogFactor((dim,), np.where(allowed, 0, -np.inf))

    def _is_tabled(self, observation: Observation) -> bool:
        return observation.is_categorical and not observation.covariates

    def log_table(self, observation: Observation, *, tilted: bool = False) -> Floats:
        """The log probability of each state given each combination of parents."""
        key = observation.key
        if (key, False) not in self._tables:
            grid = self.solution.plan.scope.along(observation.parents)
            table = self.forecasters[key].probabilities(grid.flattened()).reshape(*grid.shape, -1)
            ramp = np.arange(1.0, table.shape[-1] + 1)
            with np.errstate(divide="ignore"):
                self._tables[key, False] = np.log(np.where(np.isnan(table), 1 / len(ramp), table))
                if np.isnan(table).any():
                    self._tables[key, True] = np.log(
                        np.where(np.isnan(table), ramp**np.pi / (ramp**np.pi).sum(), table)
                    )
        return self._tables.get((key, tilted), self._tables[key, False])

    def _looked_up(
        self, query: _Query, observation: Observation, dims: tuple[str, ...], tilted: bool
    ) -> Floats:
        axes = (*observation.parents, observation.key)
        known = [axis for axis, dim in enumerate(axes) if dim not in dims]
        table = np.moveaxis(self.log_table(observation, tilted=tilted), known, range(len(known)))
        if not known:
            return table[None].copy()
        rows: Ints = query.scope.codes[axes[known[0]]]
        for axis, length in zip(known[1:], table.shape[1:], strict=False):
            rows = rows.astype(np.intp) * length + query.scope.codes[axes[axis]]
        values = table.reshape(-1, *table.shape[len(known) :]).take(rows, axis=0, mode="clip")
        if (wanted := self._wanted(query, observation)) is not None:
            values[~wanted] = 0
        return values

    def _crossed(
        self, query: _Query, dims: list[str], rows: Ints | None = None
    ) -> tuple[Scope, Chunk]:
        """Each row once for each combination of states of `dims`."""
        scope, chunk = (
            (query.scope, query.chunk)
            if rows is None
            else (query.scope.take(rows), query.chunk.take(rows))
        )
        if not dims:
            return scope, chunk
        scope = scope.along(tuple(dims))
        return scope.flattened(), chunk.take(
            np.arange(chunk.size).repeat(math.prod(scope.shape[1:]))
        )

    def _evaluated(self, query: _Query, observation: Observation, dims: tuple[str, ...]) -> Floats:
        forecaster, wanted = (
            self.forecasters[observation.columns[0]],
            self._wanted(query, observation),
        )
        rows = None if wanted is None else np.flatnonzero(wanted)
        own = observation.needs
        chunk = query.chunk.only(own)
        narrow = replace(
            query,
            chunk=chunk,
            scope=replace(
                query.scope,
                codes={d: query.scope.codes[d] for d in chunk.labels},
                numbers=chunk.numbers,
            ),
        )
        scope, chunk = self._crossed(narrow, list(dims), rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            if observation.is_categorical:
                each = np.log(
                    forecaster.probabilities(scope)[
                        np.arange(chunk.size), scope.codes[observation.key]
                    ]
                )
            else:
                each = forecaster.log_chances(scope, chunk)
        if np.any(np.isnan(each) | (each == np.inf)):
            raise undefined(self.method, listing(observation.likelihood.parameters))
        values = np.zeros((query.chunk.size, *(len(scope.states[dim]) for dim in dims)))
        values[slice(None) if rows is None else rows] = each.reshape(-1, *values.shape[1:])
        return values
