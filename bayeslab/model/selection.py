"""Statistics of those rows of a table that each of a batch of nodes selects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.common.grouping import Grouping

_RANGES_AT_ONCE = 4_096


@dataclass(frozen=True)
class Mask:
    """Any rows, at a cost of nodes times rows."""

    held: Bools
    """Shape (batch, rows)."""

    def sum(self, terms: Floats, cells: Grouping) -> Floats:
        """Return each cell's total, shape (batch, cells), of terms of shape (batch or 1, rows)."""
        held = np.where(self.held, terms, 0.0)
        return cells.sum(held) if len(held) > 1 else cells.sum(held[0])[None]

    def maximum(self, values: Floats, cells: Grouping) -> Floats:
        """Return each cell's largest value, or 0: shape (batch, cells)."""
        held = np.where(self.held, values, 0.0)
        return _crossed(cells, len(held)).maximum(held.ravel()).reshape(len(held), cells.size)

    def root(self, blocks: Floats, cells: Grouping) -> Floats:
        """Return the triangular root of each cell's blocks: shape (batch, cells, width, width).

        `blocks` has the shape (batch or 1, rows, height, width).
        """
        held = np.where(self.held[..., None, None], blocks, 0.0)
        batch, _, height, width = held.shape
        grouping = _crossed(Grouping(cells.ids.repeat(height), cells.size), batch)
        return grouping.root(held.reshape(-1, width)).reshape(batch, cells.size, width, width)


def _crossed(cells: Grouping, batch: int) -> Grouping:
    return Grouping(
        (np.arange(batch)[:, None] * cells.size + cells.ids).ravel(), batch * cells.size
    )


@dataclass(frozen=True)
class Ranges:
    """The rows whose rank lies in any of some disjoint ranges, at a cost of nodes plus rows."""

    ranks: Ints
    """Shape (rows,), each less than the number of rows."""
    starts: Ints
    stops: Ints
    """Both of shape (batch, ranges)."""

    @property
    def held(self) -> Bools:
        inside = (self.starts[..., None] <= self.ranks) & (self.ranks < self.stops[..., None])
        return np.asarray(inside.any(1))

    def _sorted(self, cells: Grouping) -> tuple[Ints, Ints, Ints]:
        """Return the rows by cell and rank, and the ranges among them: (batch, cells, ranges)."""
        count = len(self.ranks)
        keys = cells.ids * count + self.ranks
        order, firsts = np.argsort(keys), np.arange(cells.size)[:, None] * count
        starts, stops = (
            np.searchsorted(keys[order], firsts + ends[:, None])
            for ends in (self.starts, self.stops)
        )
        return order, starts, stops

    def sum(self, terms: Floats, cells: Grouping) -> Floats:
        if terms.size > len(self.ranks) or not np.isfinite(terms).all():
            return Mask(self.held).sum(terms, cells)
        order, starts, stops = self._sorted(cells)
        ordered = np.broadcast_to(terms, (1, len(order)))[0, order]
        prefix = np.append(0.0, ordered).cumsum()
        # What each addition rounded away, without which small terms after large ones are lost.
        lost = np.append(0.0, ordered - np.diff(prefix)).cumsum()
        return np.asarray((prefix[stops] - prefix[starts] + (lost[stops] - lost[starts])).sum(-1))

    def maximum(self, values: Floats, cells: Grouping) -> Floats:
        order, starts, stops = self._sorted(cells)
        return _merged(values[order], starts, stops, lambda items: items.max(1))

    def root(self, blocks: Floats, cells: Grouping) -> Floats:
        if len(blocks) > 1:
            return Mask(self.held).root(blocks, cells)
        order, starts, stops = self._sorted(cells)
        return _merged(la.triangular_root(blocks[0, order]), starts, stops, _stacked_root)


def _stacked_root(roots: Floats) -> Floats:
    return la.triangular_root(roots.reshape(len(roots), -1, roots.shape[-1]))


def _merged(items: Floats, starts: Ints, stops: Ints, merge: Callable[[Floats], Floats]) -> Floats:
    """Return the merged items of each cell's ranges, by a segment tree: (batch, cells, ...).

    `merge` reduces the second axis, and an item of zeros changes nothing.
    """
    item, blank = items.shape[1:], np.zeros((2, *items.shape[1:]))
    levels = [np.concatenate([items, blank])]
    while pairs := (len(levels[-1]) - 2) // 2:
        levels.append(np.concatenate([merge(levels[-1][: 2 * pairs].reshape(-1, 2, *item)), blank]))
    span = len(items) + 1
    keys, inverse = np.unique(
        np.where(stops > starts, starts * span + stops, 0), return_inverse=True
    )
    merged = []
    for some in np.array_split(keys, len(keys) // _RANGES_AT_ONCE + 1):
        low, high = np.divmod(some, span)
        parts = []
        for level in levels:
            left, right = (low < high) & (low % 2 == 1), (low < high) & (high % 2 == 1)
            parts += [level[np.where(left, low, -1)], level[np.where(right, high - 1, -1)]]
            low, high = (low + 1) // 2, high // 2
        merged.append(merge(np.stack(parts, 1)))
    each = np.concatenate(merged)[inverse.reshape(-1, starts.shape[-1])]
    return (merge(each) if each.shape[1] > 1 else each).reshape(*starts.shape[:2], *item)


type Selection = Mask | Ranges
