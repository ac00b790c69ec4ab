"""The distribution of a quantity that is known only through exact draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.common.errors import BayeslabError
from bayeslab.distributions.base import Cost, Distribution, existing


@dataclass(frozen=True)
class Empirical(Distribution):
    """The distribution of independent exact draws, sorted along the first axis."""

    draws: Floats
    has_mean: Bools | bool = True
    has_variance: Bools | bool = True
    """Whether each entry's moment exists, which no draws can show."""

    def __post_init__(self) -> None:
        for name in ("has_mean", "has_variance"):
            object.__setattr__(self, name, np.broadcast_to(getattr(self, name), self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.draws.shape[1:]

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    @property
    def mcse(self) -> Floats:
        """The Monte Carlo error of the mean."""
        return self.std() / math.sqrt(len(self.draws))

    def take(self, entries: Ints) -> "Empirical":
        return self.select(lambda array: array[..., entries])

    def _tail(self, x: Floats, upper: bool) -> Floats:
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        counts = [
            np.searchsorted(column, x[..., entry], "right")
            for entry, column in enumerate(self.draws.T)
        ]
        below = np.stack(counts, axis=-1) / len(self.draws)
        return 1 - below if upper else below

    def _logpdf(self, x: Floats) -> Floats:
        raise BayeslabError("this quantity is known by draws, so it has no density. Use its cdf.")

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        size = len(self.draws)
        ranks = np.clip(np.ceil((1 - q if upper else q) * size) - 1, 0, size - 1).astype(np.intp)
        return np.asarray(self.draws[ranks, np.arange(self.shape[0])])

    @cached_property
    def _tail_index(self) -> Floats:
        """Hill's estimate, at its upper bound. Draws give a moment m only below 1 / m."""
        top = int(math.sqrt(len(self.draws)))
        sizes = np.sort(np.abs(self.draws - self.ppf(0.5)), axis=0)[-top - 1 :]
        index = np.log(sizes[1:] / sizes[0]).mean(0) * (1 + 4 / math.sqrt(top))
        is_smooth = np.all(np.diff(sizes, axis=0) > 0, axis=0)
        return np.where(is_smooth & (sizes[0] > 0), index, 0)

    def moments(self) -> tuple[Floats, Floats]:
        mean = np.where(self._tail_index < 1, self.draws.mean(0), np.nan)
        variance = np.where(self._tail_index < 0.5, self.draws.var(0, ddof=1), np.nan)
        return existing(self.has_mean, mean), existing(self.has_variance, variance)
