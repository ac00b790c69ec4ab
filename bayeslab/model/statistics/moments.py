"""Centred moments of groups of rows. No raw sum of squares is ever formed, so no digit is lost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.grouping import Grouping


@dataclass(frozen=True)
class Moments:
    weight: Floats
    """Shape (groups,)."""
    mean: Floats
    """Shape (groups, width)."""
    root: Floats
    """Shape (groups, width, width): R, where R'R is the weighted scatter about the mean."""

    @classmethod
    def of(
        cls, columns: Sequence[Floats], weights: Floats | float, grouping: Grouping
    ) -> "Moments":
        """Return the weighted moments of each group's rows, by the corrected two-pass method."""
        order = grouping.order
        deviations = np.empty((len(columns), len(order)))
        for row, column in zip(deviations, columns, strict=True):
            np.take(column, order, out=row, mode="clip")
        weight = grouping.sum(weights)
        ordered = weights[order] if isinstance(weights, np.ndarray) else None
        divisor = np.where(grouping.counts > 0, grouping.counts if ordered is None else weight, 1)
        mean = np.zeros((len(columns), grouping.size))
        # The second pass mends the rounding of the first, and leaves equal values no scatter.
        for _ in range(2):
            step = (
                grouping.sum_sorted(deviations if ordered is None else deviations * ordered)
                / divisor
            )
            deviations -= np.repeat(step, grouping.counts, axis=1)
            mean += step
        if ordered is None:
            return cls(weight, mean.T, grouping.root_sorted(deviations.T) * np.sqrt(weights))
        return cls(weight, mean.T, grouping.root_sorted((deviations * np.sqrt(ordered)).T))

    def pooled(self, grouping: Grouping) -> "Moments":
        """Return the moments of unions of these groups (Chan, Golub and LeVeque, 1979)."""
        between = Moments.of(list(self.mean.T), self.weight, grouping)
        width = self.mean.shape[1]
        ids = np.concatenate([grouping.ids, np.arange(grouping.size)]).repeat(width)
        rows = np.concatenate([self.root, between.root]).reshape(-1, width)
        return Moments(between.weight, between.mean, Grouping(ids, grouping.size).root(rows))

    def take(self, groups: Ints | slice) -> "Moments":
        return Moments(self.weight[groups], self.mean[groups], self.root[groups])

    @classmethod
    def concatenate(cls, parts: Sequence["Moments"]) -> "Moments":
        fields = ((part.weight, part.mean, part.root) for part in parts)
        return cls(*map(np.concatenate, zip(*fields, strict=True)))
