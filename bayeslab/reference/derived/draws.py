"""The moments of a derived quantity from draws, with errors that allow for what no draw reaches."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.empirical import Empirical
from bayeslab.reference.importance.sample import Moments, root_error

PSEUDO_DRAWS = 4
"""An error is that of a sample with so many more draws at its extreme."""
_HEAVIEST = np.array([[0.75], [0.5]])
"""The tail index up to which draws give a mean, and an sd."""
_MOST_MISSED = 3
"""In draws: how much mass may lie beyond all of them."""
_MOST_ERRORS, _NEGLIGIBLE = 3, 0.01
"""A moment is withheld if more of it is missed than both: in standard errors, and in sds."""


@dataclass(frozen=True)
class ExactDraws(Empirical):
    """Independent exact draws, with the moments that they can be trusted for."""

    estimates: Moments

    @property
    def mcse(self) -> Floats:
        return self.estimates.mean_error

    @np.errstate(invalid="ignore")
    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        below = (self.cdf(quantiles) + self.cdf(np.nextafter(quantiles, -np.inf))) / 2
        error = np.sqrt(below * (1 - below) / len(self.draws))
        widths = self.ppf(below + 2 * error) - self.ppf(below - 2 * error)
        quantile = widths.max(0) / 4
        return {"mcse": self.mcse, "mcse_sd": self.estimates.sd_error, "mcse_quantile": quantile}

    def take(self, entries: Ints) -> "ExactDraws":
        return ExactDraws(self.draws[..., entries], self.estimates.take(entries))

    def moments(self) -> tuple[Floats, Floats]:
        return self.estimates.mean, self.estimates.sd**2


@np.errstate(all="ignore")
def moments_of(draws: Floats) -> Moments:
    """Return the moments of independent draws of shape (draws, entries), sorted in each column."""
    mean, sd, root = draws.mean(0), draws.std(0, ddof=1), math.sqrt(len(draws))
    squares = np.square(draws - mean)
    extreme = PSEUDO_DRAWS * squares.max(0) / len(draws)
    mean_error = np.sqrt(sd**2 + extreme) / root
    sd_error = root_error(sd**2, np.sqrt(squares.var(0) + extreme * squares.max(0)) / root)
    # Hill's estimate of the tail index, at its upper bound. Moment m needs one below 1 / m.
    top = int(root)
    sizes = np.sort(np.abs(draws - draws[len(draws) // 2]), axis=0)[-top - 1 :]
    index = np.log(sizes[1:] / sizes[0]).mean(0) * (1 + 4 / math.sqrt(top))
    is_smooth = np.all(np.diff(sizes, axis=0) > 0, axis=0) & (sizes[0] > 0)
    return Moments(mean, sd, mean_error, sd_error, *(np.where(is_smooth, index, 0) < _HEAVIEST))


@dataclass(frozen=True)
class Reach:
    """What is known of a quantity beyond its draws."""

    shares: Floats
    """Of each ray's mass, at points along it: shape (distances, rays)."""
    values: Floats
    """At those points: shape (distances, rays, entries)."""
    width: float
    """Between the quantity's bounds; infinite if it lacks either."""
    has_events: bool
    """Whether it can jump where neither the draws nor the rays go."""

    @np.errstate(all="ignore")
    def allowed_for(self, moments: Moments, draws: Floats, size: float) -> Moments:
        """Return moments whose errors hold what is missed; unsound, if that outweighs the draws.

        `draws` has the shape (draws, entries), and is worth `size` independent ones.
        """
        low, high, powers = draws.min(0), draws.max(0), np.array([[1], [2]])
        is_constant, sd = low == high, moments.sd
        missed = self._missed(moments.mean, low, high, size)
        errors = np.array([moments.mean_error, moments.sd_error * (2 * sd + moments.sd_error)])
        allowed = np.maximum(_MOST_ERRORS * errors, _NEGLIGIBLE * sd**powers)
        is_sound = np.array([moments.is_mean_sound, moments.is_sd_sound]) & (missed <= allowed)
        step = self._first_step(low)
        if np.isfinite(self.width):
            is_resolved = np.where(is_constant, step == 0, is_sound)
            missed = np.where(is_resolved, missed, self.width**powers / size)
            is_sound = np.isfinite(errors)
        else:
            missed = np.where(is_constant, np.maximum(missed, step**powers / size), missed)
            is_sound = (is_sound | is_constant) & np.isfinite(missed + errors)
            is_sound &= is_sound[0]
        mean_error, variance_error = np.hypot(errors, missed)
        return Moments(moments.mean, sd, mean_error, root_error(sd**2, variance_error), *is_sound)

    def _missed(self, mean: Floats, low: Floats, high: Floats, size: float) -> Floats:
        """Return the most that a ray adds to each central moment beyond the draws: (2, entries)."""
        shares = self.shares[..., None] * ((self.values < low) | (self.values > high))
        shares *= np.minimum(1, _MOST_MISSED / (size * shares.sum(0)))
        gaps = np.where(shares > 0, np.abs(self.values - mean), 0)
        return np.array([(terms * gaps).sum(0).max(0) for terms in (shares, shares * gaps)])

    def _first_step(self, constant: Floats) -> Floats:
        """Return how far each entry moves where it first leaves a constant; NaN if unknown."""
        gaps = np.nan_to_num(np.abs(self.values - constant))
        moves = gaps > 0
        nearest = moves.any(1).argmax(0)
        step = gaps.max(1)[nearest, np.arange(len(constant))]
        return np.where(moves.any((0, 1)), step, np.nan if self.has_events else 0)
