"""Variable elimination over log factors, for many rows at once.

See Koller and Friedman, Probabilistic Graphical Models (2009), chapter 9.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats

_CELLS_AHEAD = 1 << 15
"""A table of this size takes little longer to make than a few small ones."""


@dataclass(frozen=True)
class LogFactor:
    dims: tuple[str, ...]
    values: Floats
    """Shape (*states of each dim, rows), with one row if all rows share it.

    Rows come last because NumPy is quick along a long last axis, and slow along a short one.
    """

    def over(self, dims: Sequence[str]) -> Floats:
        """The values with an axis for each of `dims`, which include its own."""
        order = sorted(range(len(self.dims)), key=lambda axis: dims.index(self.dims[axis]))
        axes = tuple(slice(None) if dim in self.dims else None for dim in dims)
        return self.values.transpose(*order, -1)[axes]


def elimination_order(
    scopes: Iterable[tuple[str, ...]], kept: Sequence[str], sizes: Mapping[str, int]
) -> tuple[list[str], int]:
    """Return the dims to sum out, in greedy min-weight order, and the largest table's size."""
    neighbours: dict[str, set[str]] = {}
    for scope in (*scopes, tuple(kept)):
        for dim in scope:
            neighbours.setdefault(dim, set()).update(scope)

    def size(dims: Iterable[str]) -> int:
        return math.prod(sizes[dim] for dim in dims)

    costs = {dim: size(clique) for dim, clique in neighbours.items() if dim not in kept}
    order, largest = [], size(kept)
    while costs:
        order.append(dim := min(costs, key=costs.__getitem__))
        largest = max(largest, costs.pop(dim))
        others = neighbours.pop(dim) - {dim}
        for other in others:
            neighbours[other] = (neighbours[other] | others) - {dim}
            if other in costs:
                costs[other] = size(neighbours[other])
    return order, largest


def eliminate(factors: Sequence[LogFactor], order: Sequence[str], kept: Sequence[str]) -> Floats:
    """The log of the product of the factors, summed over `order`: shape (*kept, rows)."""
    for dim in order:
        factors = _summed_out(factors, dim)
    return _joined(factors, kept)


def eliminate_ahead(
    tables: Sequence[LogFactor],
    order: Sequence[str],
    waiting: Iterable[str],
    sizes: Mapping[str, int],
) -> tuple[Sequence[LogFactor], list[str]]:
    """Return the tables after those steps of `order` that need no rows, and the steps left.

    The tables have an axis for each given column too, so that they serve any evidence. A step is
    left if its dim is `waiting` for a factor of the rows, or if its table would be large.
    """
    waiting, left = set(waiting), []
    for dim in order:
        clique = {other for table in tables if dim in table.dims for other in table.dims}
        # A column of one state counts as two, since NumPy limits the axes too.
        if dim in waiting or math.prod(max(sizes[other], 2) for other in clique) > _CELLS_AHEAD:
            left.append(dim)
            waiting |= clique
        else:
            tables = _summed_out(tables, dim)
    return tables, left


def _summed_out(factors: Sequence[LogFactor], dim: str) -> list[LogFactor]:
    touching = [factor for factor in factors if dim in factor.dims]
    others = tuple(dict.fromkeys(d for factor in touching for d in factor.dims if d != dim))
    summed = LogFactor(others, log_sum(_joined(touching, (dim, *others))))
    return [*(factor for factor in factors if dim not in factor.dims), summed]


def _joined(factors: Sequence[LogFactor], dims: Sequence[str]) -> Floats:
    first, *others = sorted(factors, key=lambda factor: factor.values.size)
    return sum((factor.over(dims) for factor in others), first.over(dims))


def log_sum(values: Floats) -> Floats:
    """`scipy.special.logsumexp` along the first axis, at a fraction of its overhead."""
    top = np.maximum(values.max(0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - top).sum(0)) + top)


def normalised(logs: Floats) -> Floats:
    """Logs of weights that sum to 1 along the first axis; NaN where all weights are 0."""
    with np.errstate(invalid="ignore"):
        shifted = logs - logs.max(0)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(0)))
