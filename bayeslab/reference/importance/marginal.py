"""The marginals of a quantity that is known through weighted draws."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.reference.importance.sample import Moments, Weights

_DENSITY_WINDOW = 0.02


@dataclass(frozen=True)
class Sampled(Distribution):
    """A batch of one axis. Its distribution function joins the weighted draws by straight lines."""

    draws: Floats
    """Shape (points, draws a point, entries)."""
    weights: Weights
    estimates: Moments
    """With NaN for a moment that does not exist, or that the sample cannot be trusted for."""

    def __post_init__(self) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:
        return self.draws.shape[2:]

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    @property
    def mcse(self) -> Floats:
        return self.estimates.mean_error

    @np.errstate(all="ignore")
    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        quantile = (self.cdf_error(quantiles) / self.pdf(quantiles)).max(0)
        return {"mcse": self.mcse, "mcse_sd": self.estimates.sd_error, "mcse_quantile": quantile}

    def take(self, entries: Ints) -> "Sampled":
        estimates = Moments(*(each[entries] for each in self.estimates))
        return replace(self, draws=self.draws[..., entries], estimates=estimates)

    def moments(self) -> tuple[Floats, Floats]:
        return self.estimates.mean, self.estimates.sd**2

    @cached_property
    def _held(self) -> Ints:
        return np.flatnonzero(self.weights.normalised)

    def _curve(self, entry: int) -> tuple[Floats, Floats]:
        """Return an entry's draws in order, and the mass below the middle of each."""
        values = self.draws[self._held, :, entry].ravel()
        order = np.argsort(values)
        masses = (self.weights.normalised[self._held] / self.draws.shape[1])[
            order // self.draws.shape[1]
        ]
        return values[order], masses.cumsum() - masses / 2

    def _interpolated(self, at: Floats, inverse: bool) -> Floats:
        at = np.broadcast_to(at, np.broadcast_shapes(at.shape, self.shape))
        result = np.empty(at.shape)
        for entry in range(self.shape[0]):
            values, below = self._curve(entry)
            own = at[..., entry]
            result[..., entry] = (
                np.interp(own, below, values) if inverse else np.interp(own, values, below, 0, 1)
            )
        return result

    def _tail(self, x: Floats, upper: bool) -> Floats:
        below = self._interpolated(x, inverse=False)
        return 1 - below if upper else below

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._interpolated(1 - q if upper else q, inverse=True)

    def _logpdf(self, x: Floats) -> Floats:
        """Return the log of the mean density over the nearest few percent of the mass."""
        below = self.cdf(x)
        half = np.minimum(_DENSITY_WINDOW, np.minimum(below, 1 - below) / 2)
        low, high = self.ppf(np.stack([below - half, below + half]))
        return np.where(half > 0, np.log(2 * half / (high - low)), -np.inf)

    def cdf_error(self, x: Floats) -> Floats:
        """Return the standard error of the distribution function at x of shape (levels, entries)."""
        return np.array([self.weights.expectation((self.draws <= row).mean(1))[1] for row in x])
