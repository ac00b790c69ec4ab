"""The value of an expression at given states, numbers and parameter values."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import SpecError, listing, suggestion
from bayeslab.common.linear_algebra import cholesky
from bayeslab.common.quantities import as_numbers
from bayeslab.data import MISSING, recoding
from bayeslab.spec.expression import (
    Apply,
    Choice,
    Column,
    Dim,
    Expr,
    Extreme,
    Index,
    Linear,
    Lookup,
    Ref,
    Same,
    Share,
    Size,
    Term,
)
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.records import DistributionSpec, Variable
from bayeslab.spec.shares import share
from bayeslab.spec.syntax import Number, Text

type States = Mapping[str, tuple[str, ...]]
type Tensor = Any
"""A NumPy array, or a symbolic tensor under a subclass of `Scope`."""


@dataclass(frozen=True)
class Scope:
    """Evaluates expressions over a grid, such as the rows of a table or the cells of a parameter.

    `codes` and `numbers` broadcast to `shape`. Each of `values` has a leading batch axis, of nodes
    or draws, and so has the value of any expression that mentions a parameter. An axis of length
    one in a parameter's value serves every state.
    """

    states: States
    variables: Mapping[str, Variable]
    shape: tuple[int, ...] = ()
    codes: Mapping[str, Ints] = field(default_factory=dict)
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    values: Mapping[str, Tensor] = field(default_factory=dict)

    xp: ClassVar[Any] = np

    def given(self, values: Mapping[str, Tensor]) -> Self:
        return replace(self, values=values)

    def along(self, dims: tuple[str, ...], pinned: Mapping[str, int] | None = None) -> Self:
        """The scope with a new last axis for each of `dims`; a `pinned` one has just one state."""
        scope = self
        for dim in dims:
            every = np.arange(len(self.states_of(dim)))
            own = every[[pinned[dim]]] if pinned and dim in pinned else every
            scope = scope._with_axis(len(own)).with_codes({dim: own})
        return scope

    def take(self, rows: Ints) -> Self:
        """Some of the places of a scope that has one axis."""
        codes = {name: codes[rows] for name, codes in self.codes.items()}
        numbers = {name: numbers[rows] for name, numbers in self.numbers.items()}
        return replace(self, shape=rows.shape, codes=codes, numbers=numbers)

    def with_codes(self, codes: Mapping[str, Ints]) -> Self:
        return replace(self, codes={**self.codes, **codes})

    def flattened(self) -> Self:
        """The same places along one axis, in C order."""
        codes = {dim: np.broadcast_to(each, self.shape).ravel() for dim, each in self.codes.items()}
        numbers = {k: np.broadcast_to(each, self.shape).ravel() for k, each in self.numbers.items()}
        return replace(self, shape=(math.prod(self.shape),), codes=codes, numbers=numbers)

    def _with_axis(self, length: int) -> Self:
        return replace(
            self,
            shape=(*self.shape, length),
            codes={name: codes[..., None] for name, codes in self.codes.items()},
            numbers={name: numbers[..., None] for name, numbers in self.numbers.items()},
        )

    def states_of(self, dim: str) -> tuple[str, ...]:
        if dim not in self.states:
            raise SpecError(f"the states of '{dim}' must be known here. List them under states.")
        return self.states[dim]

    def full(self, value: Tensor) -> Tensor:
        """Return a value broadcast to shape (batch, *shape)."""
        batch = len(value) if np.ndim(value) > len(self.shape) else 1
        return np.broadcast_to(value, (batch, *self.shape))

    def wide(self, expr: Expr) -> Tensor:
        """Return an expression's value with shape (batch, *shape)."""
        return self.full(self(expr))

    def inner(self, left: Tensor, right: Tensor) -> Tensor:
        """The sum of products along the last axis."""
        return np.einsum("...i,...i", left, right)

    def cholesky(self, matrix: Tensor) -> Tensor:
        """Lower triangular roots; NaN for a matrix that is no covariance."""
        return cholesky(matrix)

    def arguments(self, distribution: DistributionSpec) -> dict[str, Tensor]:
        """Each argument over the whole grid, a vector or matrix having its own axes last."""
        given = distribution.arguments.items()
        return {name: self.along(distribution.axes(name)).wide(expr) for name, expr in given}

    def numeric(self) -> "Scope":
        """The same places, for NumPy and with no parameters."""
        return Scope(self.states, self.variables, self.shape, self.codes, self.numbers)

    def lift(self, array: Any) -> Tensor:
        """Return a NumPy array as a tensor that can be combined with a parameter's value."""
        return array

    def __call__(self, expr: Expr) -> Tensor:
        match expr:
            case Number(value):
                return np.float64(value)
            case Column(name):
                return self.numbers[name]
            case Size(dim):
                return np.float64(len(self.states_of(dim)))
            case Ref(name) if self.variables[name].discrete:
                return self.lift_table(self.states_as_numbers(name))[self.gather(expr)]
            case Ref():
                return self.gather(expr)
            case Lookup():
                return self._lookup(expr)
            case Choice(dim, items):
                self._require_length(dim.name, len(items), "a list")
                picks = (self.lift(self.codes[dim.name] == place) for place in range(len(items)))
                return sum(
                    self.xp.where(pick, self(item), 0.0)
                    for pick, item in zip(picks, items, strict=True)
                )
            case Same(left, right):
                pair = (self.position(index, left.name) for index in (left, right))
                return OPERATIONS["=="][1](self.xp, *pair)
            case Apply(function, operands):
                with np.errstate(all="ignore"):
                    return OPERATIONS[function][1](self.xp, *map(self, operands))
            case Extreme(function, operand, dims):
                every = replace(self, shape=(), codes={}).along(dims).wide(operand)
                extreme = getattr(np, function)(every.reshape(len(every), -1), axis=1)
                return extreme.reshape(-1, *[1] * len(self.shape))
            case Share():
                return share(self, expr)
            case Linear(_, terms):
                columns = np.stack([self.numeric().wide(term.numeric)[0] for term in terms], -1)
                return self.inner(self.coefficients(expr), self.lift(columns))

    def position(self, index: Index, dim: str) -> Tensor:
        """The position that an index picks along an axis."""
        match index:
            case Dim(name):
                return self.lift(self.codes[name])
            case Ref():
                return self.gather(index)
            case Text(label):
                return _positions((label,), self.states_of(dim), dim)[0]

    def gather(self, ref: Ref, *last: Tensor) -> Tensor:
        """The value of a parameter at the cell that `ref` and any `last` positions pick."""
        dims = self.variables[ref.name].dims
        positions = [self.position(i, dim) for i, dim in zip(ref.indices, dims, strict=False)]
        return self._pick(self.values[ref.name], [*positions, *last])

    def _pick(self, value: Tensor, positions: list[Tensor]) -> Tensor:
        batch = np.arange(len(value)).reshape(-1, *[1] * len(self.shape))
        lengths = value.shape[1:]
        return value[batch, *(p if n > 1 else 0 for p, n in zip(positions, lengths, strict=True))]

    def coefficients(self, linear: Linear) -> Tensor:
        """The coefficient of each term, along a last axis; 0 where a column is at its baseline."""
        places = np.zeros((*self.shape, len(linear.terms)), dtype=np.int64)
        active = np.ones(places.shape)
        start = 0
        for place, term in enumerate(linear.terms):
            levels = [len(self.states[dim.name]) - 1 for dim in term.dims]
            offset: Any = 0
            for dim, count in zip(term.dims, levels, strict=True):
                offset = offset * count + self.codes[dim.name] - 1
                active[..., place] *= self.codes[dim.name] > 0
            places[..., place] = (start + offset) * active[..., place]
            start += math.prod(levels)
        scope = self._with_axis(len(linear.terms))
        if not any(term.dims for term in linear.terms):
            return scope.gather(linear.coefficients, self.lift(np.arange(start)))
        return scope.gather(linear.coefficients, self.lift(places)) * self.lift(active)

    def _lookup(self, lookup: Lookup) -> Tensor:
        table, positions = lookup.table, []
        values = table.values
        for axis, (index, keys) in enumerate(zip(lookup.indices, table.keys, strict=True)):
            length = values.shape[axis]
            if isinstance(index, Text):
                labels = keys or tuple(map(str, range(length)))
                positions.append(_positions((index.label,), labels, table.name)[0])
                continue
            self._require_length(index.name, length, table.name)
            states = self.states[index.name]
            if keys and keys != states:
                values = values.take(_positions(states, keys, table.name), axis)
            positions.append(self.position(index, index.name))
        return self.lift_table(values)[tuple(positions)]

    def lift_table(self, values: Floats) -> Tensor:
        """Return a NumPy array as a tensor that a parameter's value can index."""
        return values

    def _require_length(self, dim: str, length: int, source: str) -> None:
        states = self.states_of(dim)
        if len(states) != length:
            raise SpecError(
                f"{source} has {length} items, but {dim} has {len(states)} states: "
                f"{listing(states)}. Make them match, or list the states under states."
            )

    def states_as_numbers(self, name: str) -> Floats:
        """Return the number that each state of an axis spells: shape (states,)."""
        if (numbers := as_numbers(self.states[name])) is None:
            raise SpecError(
                f"the states of {name} are not numbers. Index a constant by it, as in "
                f'table[{name}], or compare it: {name} == "{self.states[name][0]}".'
            )
        return numbers


def _positions(wanted: tuple[str, ...], labels: tuple[str, ...], owner: str) -> Ints:
    positions = recoding(wanted, labels)[:-1]
    if MISSING in positions:
        label = wanted[positions.argmin()]
        raise SpecError(f"{owner} has no label '{label}'. {suggestion(label, labels)}")
    return positions


def term_labels(terms: tuple[Term, ...], states: States) -> tuple[str, ...]:
    """The label of each coefficient, in the order in which `Scope.coefficients` places them."""

    def choices(name: str | Dim) -> list[str]:
        if isinstance(name, str):
            return [name]
        return [f"{name.name}={state}" for state in states[name.name][1:]]

    return tuple(
        ":".join(p) for term in terms for p in itertools.product(*map(choices, term.names))
    )
