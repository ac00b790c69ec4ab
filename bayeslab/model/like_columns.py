"""Columns that have the same model, each with a parameter of its own, taken as one long column.

Like columns depend on one categorical parent, as the features of Naive Bayes do on the class. In
the long column, that parent has a state for each pair of a column and one of its own states. So
whatever serves the first column serves them all at once.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Array, Values
from bayeslab.common.grouping import Grouping
from bayeslab.data import Chunk, Labels
from bayeslab.model.default_priors import default_arguments
from bayeslab.model.factor import factor_of
from bayeslab.model.roles import ParameterCells
from bayeslab.model.statistics.record import Statistics
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.model.statistics.table import StatisticsTable, merge_tables
from bayeslab.model.structure import Block, Component
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import Apply, Column, Dim, Ref
from bayeslab.spec.records import Observation, Spec
from bayeslab.spec.syntax import Number

_MOST_COLUMNS = 512
"""More at once would save little, and their rows would take much memory."""


@dataclass(frozen=True)
class LikeColumns:
    blocks: Sequence[Block]
    """One for each column."""

    @cached_property
    def columns(self) -> list[str]:
        return [block.uses[0].form.key for block in self.blocks]

    @property
    def observation(self) -> Observation:
        """That of the first column, which the long one goes by."""
        return self.blocks[0].uses[0].form.observation

    @property
    def parent(self) -> str:
        return self.observation.parents[0]

    @property
    def cells(self) -> int:
        """How many cells each column's parameter has: one for each state of the parent."""
        return self.blocks[0].cells.size

    def joined(self) -> Block:
        """Return the block of the long column, less the constants of its likelihood."""
        dims, tables = self.blocks[0].uses[0].form.key_dims, []
        for number, (use,) in enumerate(block.uses for block in self.blocks):
            codes = dict(zip(dims, (use.table.codes[d] for d in use.form.key_dims), strict=True))
            codes[self.parent] = codes[self.parent].astype(np.intp) + number * self.cells
            tables.append(replace(use.table, codes=codes, constant=0.0))
        sizes = {dim: len(self._scope.states[dim]) for dim in dims}
        return self._block(merge_tables(tables, sizes), self._priors)

    def reducer(self, spec: Spec) -> Reducer:
        """Return what reduces the `long` rows."""
        domains = {dim: spec.domains[dim] for dim in self.observation.needs if dim in spec.domains}
        return Reducer(
            replace(spec, observations=(self.observation,), parameters=(), domains=domains)
        )

    def matrix(self, rows: Chunk) -> Array:
        """Return the columns' codes or numbers: shape (columns, rows)."""
        if self.observation.is_categorical:
            return np.array([rows.labels[column].codes for column in self.columns])
        return np.array([rows.numbers[column] for column in self.columns])

    def long(self, rows: Chunk, count: str | None) -> Chunk:
        """Return a row for each cell of some rows, whose codes are positions among the states."""
        key, states, cells = self.observation.key, self._scope.states, self.matrix(rows).ravel()
        firsts = np.arange(0, len(states[self.parent]), self.cells, dtype=np.int32)
        codes = (firsts[:, None] + rows.labels[self.parent].codes).ravel()
        labels = {self.parent: Labels(codes, states[self.parent])}
        numbers = {count: np.tile(rows.numbers[count], len(firsts))} if count else {}
        if self.observation.is_categorical:
            return Chunk(len(cells), labels | {key: Labels(cells, states[key])}, numbers)
        return Chunk(len(cells), labels, numbers | {key: cells})

    def on(self, statistics: Statistics, spec: Spec) -> Block:
        """Return the block of other `long` rows, to which any default priors are scaled."""
        table, parameter = statistics.tables[self.observation.key], self.blocks[0].cells.parameter
        if not parameter.scaled_to:
            return self._block(table, self._priors)
        unscaled = next(each for each in spec.parameters if each.key == parameter.key).prior
        columns = Grouping(table.codes[self.parent] // self.cells, len(self.blocks))
        return self._block(table, default_arguments(unscaled, [table], columns))

    @cached_property
    def _scope(self) -> Scope:
        own = self.blocks[0].cells.scope
        states = {dim: own.states[dim] for dim in self.observation.needs if dim in own.states}
        return Scope(states | {self.parent: states[self.parent] * len(self.blocks)}, own.variables)

    @cached_property
    def _priors(self) -> Values:
        """The arguments of the priors: shape (columns,)."""
        each = [block.cells.parameter.prior.arguments for block in self.blocks]
        return {name: np.array([self._scope(own[name]) for own in each]) for name in each[0]}

    def _block(self, table: StatisticsTable, priors: Values) -> Block:
        first = self.blocks[0]
        numbers = {name: values.repeat(self.cells) for name, values in priors.items()}
        prior = replace(first.cells.parameter.prior, arguments={n: Column(n) for n in numbers})
        cells = ParameterCells(
            replace(first.cells.parameter, prior=prior),
            replace(self._scope.along((self.parent,)), numbers=numbers),
        )
        return Block(cells, first.role, (factor_of(first.uses[0].form, table, self._scope),))


def like_columns(components: Iterable[Component]) -> list[LikeColumns]:
    """Return each set of two or more like columns."""
    kinds: dict[Hashable, list[Block]] = {}
    for component in components:
        match component:
            case Component((), (Block(uses=(_,)) as block,), ()) if _is_plain(block):
                kinds.setdefault(_kind(block), []).append(block)
    found: list[LikeColumns] = []
    for blocks in kinds.values():
        most = min(_MOST_COLUMNS, max(1, limits.STATES // blocks[0].cells.size))
        found += (LikeColumns(some) for some in itertools.batched(blocks, most) if some[1:])
    return found


def _is_plain(block: Block) -> bool:
    """Return whether a prior of plain numbers is on the bare arguments of a column's likelihood."""
    parameter, form = block.cells.parameter, block.uses[0].form
    observation, index = form.observation, parameter.first.index
    if len(index) != 1 or form.part or not (observation.is_number or observation.is_categorical):
        return False
    cell = tuple(map(Dim, (*index, *observation.likelihood.event)))
    refs = [Ref(name, cell) for name in parameter.names]
    bare = [*refs, Apply("sqrt", (refs[-1],))]
    return all(expr in bare for expr in observation.likelihood.arguments.values()) and all(
        isinstance(expr, Number) for expr in parameter.prior.arguments.values()
    )


def _kind(block: Block) -> Hashable:
    """Return what plain blocks must share to be alike."""
    parameter, likelihood = block.cells.parameter, block.uses[0].likelihood
    prior = parameter.prior.name, frozenset(parameter.prior.arguments), bool(parameter.scaled_to)
    return prior, likelihood.name, block.role, parameter.first.index, block.cells.own_shape()
