"""The marginals of a quantity that is known through weighted draws."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.distributions.discrete import Indicator
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.importance.sample import Moments, Weights, root_error

_DENSITY_WINDOW = 0.02
_ENOUGH_DRAWS = 1 << 17
_LEVELS = np.concatenate([[0], special.ndtr(np.linspace(-4.5, 4.5, 1001)), [1]])


@dataclass(frozen=True)
class SampledChances(Indicator):
    """The chances of some events, with their standard errors."""

    error: Floats

    @property
    def mcse(self) -> Floats:
        return self.error

    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        variance_error = np.abs(1 - 2 * self.p) * self.error + self.error**2
        sd_error = root_error(self.var(), variance_error)
        return {"mcse": self.error, "mcse_sd": sd_error, "mcse_quantile": np.zeros(self.shape)}


@dataclass(frozen=True)
class Sampled(Distribution):
    """A batch of one axis. Its distribution function joins the weighted draws by straight lines."""

    draws: Floats
    """Shape (points, draws a point, entries)."""
    weights: Weights
    estimates: Moments
    """With NaN for a moment that does not exist, or that the sample cannot be trusted for."""
    support: Transform = field(default_factory=Transform)
    quantiles: Floats = field(default_factory=lambda: np.zeros(0))
    """Of each entry at `_LEVELS`, which are found from the draws if they are not given."""

    def __post_init__(self) -> None:
        if self.quantiles.ndim == 2:
            return
        held = np.flatnonzero(self.weights.normalised)
        count = int(np.clip(_ENOUGH_DRAWS // len(held), 1, self.draws.shape[1]))
        quantiles, shares = (
            np.empty((*self.shape, len(_LEVELS))),
            self.weights.normalised[held] / count,
        )
        for entry, row in enumerate(quantiles):
            order = np.argsort(values := self.draws[held, :count, entry].ravel())
            masses = shares[order // count]
            row[:] = np.interp(_LEVELS, masses.cumsum() - masses / 2, values[order])
        object.__setattr__(self, "draws", self.draws[:, :count])
        object.__setattr__(self, "quantiles", quantiles)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.draws.shape[2:]

    @property
    def cdf_cost(self) -> Cost:
        return "costly"

    @property
    def range(self) -> Transform:
        return self.support

    @property
    def mcse(self) -> Floats:
        return self.estimates.mean_error

    @np.errstate(all="ignore")
    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        is_atom = (self.quantiles == quantiles[..., None]).sum(-1) > 1
        quantile = np.where(is_atom, 0, self.cdf_error(quantiles) / self.pdf(quantiles)).max(0)
        return {"mcse": self.mcse, "mcse_sd": self.estimates.sd_error, "mcse_quantile": quantile}

    def take(self, entries: Ints) -> "Sampled":
        estimates = self.estimates.take(entries)
        return Sampled(
            self.draws[..., entries], self.weights, estimates, self.support, self.quantiles[entries]
        )

    def moments(self) -> tuple[Floats, Floats]:
        return self.estimates.mean, self.estimates.sd**2

    def _interpolated(self, at: Floats, inverse: bool) -> Floats:
        at = np.broadcast_to(at, np.broadcast_shapes(at.shape, self.shape))
        result = np.empty(at.shape)
        for entry, values in enumerate(self.quantiles):
            pair = (_LEVELS, values) if inverse else (values, _LEVELS)
            result[..., entry] = np.interp(at[..., entry], *pair)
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
        """Return the standard error of the CDF at x of shape (levels, entries)."""
        return np.array([self.weights.expectation((self.draws <= row).mean(1))[1] for row in x])
