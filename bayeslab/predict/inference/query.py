"""What some new rows ask of a model: the observations that matter, and the columns to sum out."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Ints
from bayeslab.common.errors import DataError
from bayeslab.data import Chunk
from bayeslab.distributions.ranges import COUNTS
from bayeslab.model.plan import Plan
from bayeslab.predict.inference.elimination import elimination_order
from bayeslab.spec.evaluation import Scope, States
from bayeslab.spec.expression import columns_in
from bayeslab.spec.records import Observation


@dataclass(frozen=True, eq=False)
class Pattern:
    """All of a query that follows from which columns have gaps, whatever the other cells hold."""

    states: States
    target: Observation
    observations: Sequence[Observation]
    hidden: Sequence[str]
    """The categorical columns that matter and that some row lacks."""
    lacking: frozenset[str]
    """The columns that some row lacks."""
    absent: frozenset[str]
    """Those that every row lacks."""

    @classmethod
    def of(
        cls,
        plan: Plan,
        target: Observation,
        counted: Collection[str],
        lacking: frozenset[str],
        absent: frozenset[str],
    ) -> "Pattern":
        """Return the pattern, less the `counted` observations, which the posterior has learnt."""
        observations = [o for o in _relevant(plan, target, absent) if o.key not in counted]
        summable = {o.key for o in plan.spec.observations if o.is_categorical and o.key in lacking}
        used = dict.fromkeys([*(parent for o in observations for parent in o.parents), target.key])
        hidden = [column for column in used if column in summable]
        return cls(plan.states, target, observations, hidden, lacking, absent)

    @cached_property
    def kept(self) -> tuple[str, ...]:
        """The columns whose posterior is wanted: the target, or a numeric one's hidden parents."""
        return (self.target.key,) if self.target.is_categorical else self.dims_of(self.target)

    @cached_property
    def order(self) -> tuple[list[str], int]:
        """The columns to sum out, in turn, and the cells of the largest table for a row."""
        scopes = sorted({self.dims_of(observation) for observation in self.observations})
        sizes = dict(zip(self.hidden, self.sizes(self.hidden), strict=True))
        return elimination_order(scopes, self.kept, sizes)

    @cached_property
    def partly_hidden(self) -> list[str]:
        """The hidden columns that some rows do hold."""
        return [dim for dim in self.hidden if dim not in self.absent]

    @cached_property
    def untabled(self) -> list[Observation]:
        """The target, and the observations that are evaluated for each row."""
        return [o for o in self.observations if o is self.target or not is_tabled(o)]

    @cached_property
    def lacking_inputs(self) -> list[tuple[Observation, str]]:
        """Each observation with a column that it needs, which has gaps and cannot be summed out."""
        return [
            (o, column)
            for o in self.observations
            for column in (*o.parents, *_numbers_needed(o, o is self.target))
            if column in self.lacking and not (column in o.parents and column in self.hidden)
        ]

    def sizes(self, dims: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self.states[dim]) for dim in dims)

    def dims_of(self, observation: Observation) -> tuple[str, ...]:
        """The hidden columns that an observation involves."""
        return tuple(dim for dim in (*observation.parents, observation.key) if dim in self.hidden)

    def is_in_every_row(self, observation: Observation) -> bool:
        is_asked = observation is self.target or observation.key in self.hidden
        return is_asked or not self.lacking.issuperset(observation.columns)


@dataclass(frozen=True)
class Query:
    chunk: Chunk
    scope: Scope
    gaps: Mapping[str, Bools]
    pattern: Pattern

    def __post_init__(self) -> None:
        for observation, column in self.pattern.lacking_inputs:
            self._require_input(observation, column)

    def rows_of(self, observation: Observation) -> Bools | None:
        """The rows in which an observation plays a part; None for all."""
        if self.pattern.is_in_every_row(observation):
            return None
        return ~np.array([self.gaps[column] for column in observation.columns]).all(0)

    def crossed(
        self, observation: Observation, dims: tuple[str, ...], rows: Ints | None = None
    ) -> tuple[Scope, Chunk]:
        """An observation's columns, with each row once for each combination of states of `dims`."""
        chunk = self.chunk.only(observation.needs)
        codes = {dim: self.scope.codes[dim] for dim in chunk.labels}
        scope = replace(self.scope, codes=codes, numbers=chunk.numbers)
        if rows is not None:
            scope, chunk = scope.take(rows), chunk.take(rows)
        if not dims:
            return scope, chunk
        repeated = np.arange(chunk.size).repeat(math.prod(self.pattern.sizes(dims)))
        return scope.along(dims).flattened(), chunk.take(repeated)

    def _require_input(self, observation: Observation, column: str) -> None:
        rows = self.rows_of(observation)
        lacking = self.gaps[column] if rows is None else self.gaps[column] & rows
        if lacking.any() and column == observation.key:
            raise DataError(
                f"{self.chunk.locate(int(lacking.argmax()))}: the number of trials is "
                f"counted from '{column}' too, which is not given. Give it in the rows to "
                "predict (--on FILE): only the sum matters, so it may be 0."
            )
        if lacking.any():
            raise DataError(
                f"{self.chunk.locate(int(lacking.argmax()))}: '{observation.key}' depends on "
                f"'{column}', which is not given and cannot be summed out. Give it in the "
                "rows to predict (--on FILE)."
            )


def is_tabled(observation: Observation) -> bool:
    return observation.is_categorical and not observation.covariates


def _relevant(plan: Plan, target: Observation, absent: frozenset[str]) -> list[Observation]:
    """The target, whatever some row holds, and their ancestors. All else sums to 1."""
    every = {observation.key: observation for observation in plan.spec.observations}
    found = {k: o for k, o in every.items() if o is target or not absent.issuperset(o.columns)}
    waiting = list(found.values())
    while waiting:
        for parent in waiting.pop().parents:
            if parent in every and parent not in found:
                waiting.append(found.setdefault(parent, every[parent]))
    return list(found.values())


def _numbers_needed(observation: Observation, is_target: bool) -> tuple[str, ...]:
    if is_target:
        # What is predicted is the value before any censoring.
        arguments = observation.likelihood.arguments
        return columns_in(*(expr for name, expr in arguments.items() if name != "censored"))
    is_whole_or_nothing = observation.likelihood.definition.support is COUNTS
    return observation.covariates + (observation.columns if is_whole_or_nothing else ())
