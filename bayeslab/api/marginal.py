"""The marginal posterior of a quantity, or of one of its entries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError, suggestion
from bayeslab.distributions.base import Distribution
from bayeslab.reference.shortest import shortest_interval


@dataclass(frozen=True, repr=False)
class Marginal:
    """A marginal posterior, with the methods of a frozen SciPy distribution.

    Each method returns a float for one entry, and else an array of the quantity's `shape`,
    broadcast against its argument. An entry of a discrete parameter is 1 where the parameter has
    that state, and else 0.

    >>> theta = posterior["theta"]
    >>> round(theta.cdf(0.5), 4), round(theta.std(), 4)
    (0.2266, 0.1614)
    """

    name: str
    distribution: Distribution
    shape: tuple[int, ...] = ()
    states: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        return f"<marginal of {self.name}: mean {self.mean()}, sd {self.std()}>"

    def _at(self, method: str, x: ArrayLike) -> Any:
        x = np.asarray(x, dtype=float)
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        is_valid = (x >= 0) & (x <= 1) if method in ("ppf", "isf") else ~np.isnan(x)
        points = np.where(is_valid, x, 0.5).reshape(-1, math.prod(self.shape))
        answer: Floats = getattr(self.distribution, method)(points) if x.size else x
        return _plain(np.where(is_valid, answer.reshape(x.shape), np.nan))

    def cdf(self, x: ArrayLike) -> Any:
        return self._at("cdf", x)

    def sf(self, x: ArrayLike) -> Any:
        return self._at("sf", x)

    def ppf(self, q: ArrayLike) -> Any:
        return self._at("ppf", q)

    def isf(self, q: ArrayLike) -> Any:
        return self._at("isf", q)

    def pdf(self, x: ArrayLike) -> Any:
        return self._at("pdf", x)

    def logpdf(self, x: ArrayLike) -> Any:
        return self._at("logpdf", x)

    @np.errstate(divide="ignore")
    def logcdf(self, x: ArrayLike) -> Any:
        return np.log(self.cdf(x))

    @np.errstate(divide="ignore")
    def logsf(self, x: ArrayLike) -> Any:
        return np.log(self.sf(x))

    def pmf(self, k: ArrayLike | str) -> Any:
        """Return the probability of an integer, or of a state by its label or its position."""
        if self.states is None:
            return self.pdf(k)
        if isinstance(k, str) and k not in self.states:
            raise BayeslabError(f"{self.name} has no state '{k}'. {suggestion(k, self.states)}")
        return _plain(self.mean()[..., self.states.index(k) if isinstance(k, str) else k])

    @np.errstate(divide="ignore")
    def logpmf(self, k: ArrayLike | str) -> Any:
        return np.log(self.pmf(k))

    def support(self) -> tuple[Any, Any]:
        """Return the least and the greatest value."""
        return self.ppf(0), self.ppf(1)

    def mean(self) -> Any:
        return _plain(self.distribution.mean().reshape(self.shape))

    def var(self) -> Any:
        return _plain(self.distribution.var().reshape(self.shape))

    def std(self) -> Any:
        return _plain(self.distribution.std().reshape(self.shape))

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """Return the ends of the equal-tailed interval of probability `confidence`."""
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        """Return the ends of the shortest interval that has probability `mass` or more.

        It is always one interval, so with several modes it may span a valley or leave a mode out.

        >>> [round(end, 3) for end in posterior["theta"].hdi(0.9)]
        [0.368, 0.892]
        """
        if not 0 < mass < 1:
            raise BayeslabError(f"the mass is {mass:g}, but must lie between 0 and 1, such as 0.9.")
        lower, upper = shortest_interval(self.distribution, mass)
        return _plain(lower.reshape(self.shape)), _plain(upper.reshape(self.shape))

    def rvs(
        self,
        size: int | tuple[int, ...] = (),
        random_state: int | np.random.Generator | None = None,
    ) -> Any:
        """Return draws (*size, *shape), entry by entry. `Posterior.sample` draws jointly."""
        lead = (size,) if isinstance(size, int) else size
        return self.ppf(np.random.default_rng(random_state).random((*lead, *self.shape)))


def _plain(array: Floats) -> Any:
    return array.item() if array.ndim == 0 else array
