"""Variable elimination over log factors, for many rows at once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.arrays import Floats


@dataclass(frozen=True)
class LogFactor:
    dims: tuple[str, ...]
    values: Floats
    """Shape (rows, *states of each dim), with one row if all rows share it."""

    def over(self, dims: Sequence[str]) -> Floats:
        """The values with an axis for each of `dims`, which include its own."""
        order = sorted(range(len(self.dims)), key=lambda axis: dims.index(self.dims[axis]))
        lacking = [1 + axis for axis, dim in enumerate(dims) if dim not in self.dims]
        return np.expand_dims(self.values.transpose(0, *(1 + axis for axis in order)), lacking)


def elimination_order(
    scopes: Iterable[tuple[str, ...]], kept: Sequence[str], sizes: Mapping[str, int]
) -> tuple[list[str], int]:
    """The dims to sum out, always the cheapest next, and the size of the largest table on the way."""
    neighbours: dict[str, set[str]] = {}
    for scope in (*scopes, tuple(kept)):
        for dim in scope:
            neighbours.setdefault(dim, set()).update(scope)

    def size(dims: Iterable[str]) -> int:
        return math.prod(sizes[dim] for dim in dims)

    order, largest = [], size(kept)
    while remaining := [dim for dim in neighbours if dim not in kept]:
        order.append(dim := min(remaining, key=lambda each: size(neighbours[each])))
        clique = neighbours.pop(dim)
        largest = max(largest, size(clique))
        for other in clique - {dim}:
            neighbours[other] = (neighbours[other] | clique) - {dim}
    return order, largest


def eliminate(factors: Sequence[LogFactor], order: Sequence[str], kept: Sequence[str]) -> Floats:
    """The log of the product of the factors, summed over `order`: shape (rows, *kept)."""
    for dim in order:
        touching = [factor for factor in factors if dim in factor.dims]
        others = tuple(dict.fromkeys(d for factor in touching for d in factor.dims if d != dim))
        summed = LogFactor(others, log_sum(_joined(touching, (dim, *others)), axis=1))
        factors = [*(factor for factor in factors if dim not in factor.dims), summed]
    return _joined(factors, kept)


def _joined(factors: Sequence[LogFactor], dims: Sequence[str]) -> Floats:
    return sum((factor.over(dims) for factor in factors[1:]), factors[0].over(dims))


def log_sum(values: Floats, axis: int) -> Floats:
    """`scipy.special.logsumexp`, at a fraction of its overhead."""
    top = values.max(axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - top).sum(axis)) + top.squeeze(axis))
