"""Sums, and triangular roots of sums of squares, over groups of rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints

_DENSE_SLOTS = 1 << 16
_PADDED_ITEMS = 1 << 22
_FEW_ITEMS = 1 << 10


@dataclass(frozen=True)
class Grouping:
    """Rows sorted into `size` groups, some of which may be empty."""

    ids: Ints
    size: int

    @cached_property
    def counts(self) -> Ints:
        if self.size == 1:
            return np.array([len(self.ids)])
        return np.bincount(self.ids, minlength=self.size)

    @cached_property
    def order(self) -> Ints:
        """The rows, group by group."""
        return np.argsort(self.ids.astype(np.min_scalar_type(self.size)), kind="stable")

    def sum(self, values: Array | float) -> Floats:
        """Return each group's total, shape (..., size). A scalar stands for every row."""
        if not isinstance(values, np.ndarray) or values.ndim == 0:
            return self.counts * float(values)
        if self.size == 1:
            return values.sum(-1, dtype=float, keepdims=True)
        if values.ndim == 1:
            return np.bincount(self.ids, values, self.size).astype(float, copy=False)
        return self.sum_sorted(values[..., self.order])

    def sum_sorted(self, values: Floats) -> Floats:
        """Return each group's total of values that are in `order`: shape (..., size)."""
        totals = np.zeros((*values.shape[:-1], self.size))
        filled = np.flatnonzero(self.counts)
        if len(filled):
            starts = (np.cumsum(self.counts) - self.counts)[filled]
            totals[..., filled] = np.add.reduceat(values, starts, axis=-1)
        return totals

    def maximum(self, values: Floats) -> Floats:
        """Each group's largest value, for values that are 0 or more."""
        largest = np.zeros(self.size)
        np.maximum.at(largest, self.ids, values)
        return largest

    def root(self, rows: Floats) -> Floats:
        """Return each group's triangular R with R'R = rows'rows: shape (size, width, width)."""
        return self.root_sorted(rows[self.order])

    def root_sorted(self, rows: Floats) -> Floats:
        width = rows.shape[1]
        if width == 1:
            return np.sqrt(self.sum_sorted(np.square(rows[:, 0])))[:, None, None]
        starts = np.cumsum(self.counts) - self.counts
        height = max(int(self.counts.max(initial=0)), width)
        if self.size > 16 and self.size * height * width <= max(_PADDED_ITEMS, 4 * rows.size):
            ids = np.repeat(np.arange(self.size), self.counts)
            padded = np.zeros((self.size, height, width))
            padded[ids, np.arange(len(ids)) - starts[ids]] = rows
            return np.linalg.qr(padded, mode="r")
        roots = np.zeros((self.size, width, width))
        for group in np.flatnonzero(self.counts):
            root = np.linalg.qr(rows[starts[group] :][: self.counts[group]], mode="r")
            roots[group, : len(root)] = root
        return roots


@dataclass(frozen=True)
class Groups:
    """The distinct keys among some rows."""

    grouping: Grouping
    kept: Ints
    """The groups that have rows."""
    keys: Sequence[Array]
    """The keys of those groups."""


def group_by(
    rows: int, codes: Sequence[Ints], sizes: Sequence[int], numbers: Mapping[str, Floats]
) -> Groups:
    """Group rows by categorical `codes`, each below its size, and by the values of `numbers`."""
    if not numbers and math.prod(sizes) <= max(_DENSE_SLOTS, rows):
        # The narrower the type, the more rows each instruction serves.
        ids = np.zeros(rows, np.min_scalar_type(-1 - math.prod(sizes)))
        for column, size in zip(codes, sizes, strict=True):
            ids *= size
            ids += column.astype(ids.dtype, copy=False)
        grouping = Grouping(ids.astype(np.intp), math.prod(sizes))
        kept = np.flatnonzero(grouping.counts)
        return Groups(grouping, kept, np.unravel_index(kept, sizes) if codes and rows else codes)
    keys = [*codes, *numbers.values()]
    ids, firsts = _runs(keys, _lexical_order(keys))
    return Groups(Grouping(ids, len(firsts)), np.arange(len(firsts)), [key[firsts] for key in keys])


def once_each(function: Callable[..., Floats], *arguments: Floats) -> Floats:
    """Return a costly elementwise `function` of arrays, worked out once for repeated arguments.

    Among many groups, the same counts come up again and again.
    """
    every = np.broadcast(*arguments)
    if every.size <= _FEW_ITEMS:
        return np.asarray(function(*arguments))
    columns = [np.broadcast_to(argument, every.shape).ravel() for argument in arguments]
    # One sort by a blend brings equal arguments together. A chance tie costs only a repeat.
    order = np.argsort(sum(np.pi**power * column for power, column in enumerate(columns)))
    ids, firsts = _runs(columns, order)
    return function(*(column[firsts] for column in columns))[ids].reshape(every.shape)


def _lexical_order(keys: Sequence[Array]) -> Ints:
    """Return the order of rows by their keys. Only those that tie on the first need the others."""
    order = np.argsort(keys[0], kind="stable")
    ties = np.diff(keys[0][order]) == 0
    tied = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
    order[tied] = order[tied][np.lexsort([key[order[tied]] for key in reversed(keys)])]
    return order


def _runs(keys: Sequence[Array], order: Ints) -> tuple[Ints, Ints]:
    """Return each row's run of equal keys when in this `order`, and the first row of each run."""
    is_first = np.zeros(len(order), dtype=bool)
    is_first[:1] = True
    for key in keys:
        ordered = key[order]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    ids = np.empty(len(order), np.intp)
    ids[order] = np.cumsum(is_first) - 1
    return ids, order[is_first]
