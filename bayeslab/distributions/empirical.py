"""The distribution of a quantity that is known only through exact draws."""

from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.distributions.base import Cost, Distribution


@dataclass(frozen=True)
class Empirical(Distribution):
    """The distribution of independent exact draws, sorted along the first axis."""

    draws: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.draws.shape[1:]

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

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

    def moments(self) -> tuple[Floats, Floats]:
        return self.draws.mean(0), self.draws.var(0, ddof=1)
