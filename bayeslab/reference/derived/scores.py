"""A continuous quantity as a function of its normal score, which is Normal(0, 1)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array, Floats
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import Mixture, WithMoments
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.derived.evaluation import to_log
from bayeslab.reference.quadrature.tabulated import refined

_TABLE_POINTS = 32_768
_MOST_TERMS = 2_500_000
"""Knots times the components of a mixture, each of which every step of an inversion sums."""
_UNDERFLOWING, _ROUNDING = 600.0, 18.0


@dataclass(frozen=True)
class Scores:
    transform: Transform
    ends: tuple[float, float]
    table: Floats
    """The unconstrained value at evenly spaced scores."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, distribution: Distribution) -> "Scores | None":
        """Return the table for a batch of one distribution, unless it is too costly or untrue."""
        transform, (lowest, highest) = distribution.range, special.ndtri(distribution.tail_floors)
        for knots in (129, 1_025, 8_193):
            if knots * _components(distribution) > _MOST_TERMS:
                return None
            z = np.linspace(lowest, -highest, knots)
            free = _unconstrained(distribution, z)
            table = refined(free, _TABLE_POINTS // (knots - 1), 0)
            between = slice(_TABLE_POINTS // (knots - 1) // 2, None, _TABLE_POINTS // 128)
            shares = special.ndtr(np.linspace(lowest, -highest, len(table))[between])
            misses = distribution.cdf(transform.constrain(table[between, None]))[:, 0] - shares
            if np.abs(misses).max() < 1e-7:
                break
        scores = cls(transform, (lowest, -highest), table)
        return scores if scores._follows(distribution) else None

    @np.errstate(all="ignore")
    def _follows(self, distribution: Distribution) -> bool:
        """Return whether the table is true to a distribution, as it is not across a gap in one."""
        z = np.linspace(*self.ends, len(self.table))
        # The longest steps in the bulk, since a gap is far too narrow in z to be met by chance.
        places = np.argsort(-np.diff(self.table) * (np.abs(z[1:]) < 6))[:512:8]
        shares = distribution.cdf(self.transform.constrain(self.table[places, None]))[:, 0]
        is_exact = np.abs(self.table[places]) < (
            _ROUNDING if any(self.transform.bounded) else np.inf
        )
        return not np.any(is_exact & (np.abs(special.ndtri(shares) - z[places]) > 1e-5))

    def free(self, z: Floats) -> Floats:
        """Return the unconstrained value at each score."""
        last = len(self.table) - 1
        place = np.clip((z - self.ends[0]) * (last / (self.ends[1] - self.ends[0])), 0, last)
        left = np.minimum(place.astype(np.intp), last - 1)
        start = self.table[left]
        return np.asarray(start + (self.table[left + 1] - start) * (place - left))

    def value(self, free: Floats, *, is_complement: bool) -> Floats:
        """Return the value, or 1 less the value, with all the digits of either."""
        if is_complement and self.transform == Transform(0, 1):
            return np.asarray(special.expit(-free))
        value = self.transform.constrain(free)
        return 1 - value if is_complement else value

    def log(self, free: Floats, *, is_complement: bool) -> Array:
        """Return the logarithm of the same, even if it underflows."""
        if self.transform == Transform(0, 1):
            return np.asarray(special.log_expit(-free if is_complement else free) + 0j)
        if self.transform == Transform(0) and not is_complement:
            return free + 0j
        return to_log(self.value(free, is_complement=is_complement))


def _components(distribution: Distribution) -> int:
    if isinstance(distribution, WithMoments):
        return _components(distribution.distribution)
    return len(distribution.weights) if isinstance(distribution, Mixture) else 1


def _unconstrained(distribution: Distribution, z: Floats) -> Floats:
    """Return the quantiles at some scores. Where floats run out, a tail goes on as a power law."""
    transform, shares = distribution.range, special.ndtr(-np.abs(z))[:, None]
    x = np.append(distribution.ppf(shares[z < 0]), distribution.isf(shares[z >= 0]))
    if not any(transform.bounded):
        return np.asarray(np.clip(x, -1e300, 1e300))
    free = np.clip(transform.unconstrain(x), -745, 745)
    for side, bound in ((-1, transform.lower), (1, transform.upper)):
        last = np.array([side * (_ROUNDING if np.isfinite(bound) and bound else _UNDERFLOWING)])
        x = transform.constrain(last)
        log_tail = np.log(distribution.tail(x, upper=side > 0))
        rate = np.exp(distribution.logpdf(x) + transform.log_jacobian(last) - log_tail)
        beyond = (log_tail - special.log_ndtr(-side * z)) / rate
        free = np.where(np.isfinite(beyond) & (beyond > 0), last + side * beyond, free)
    return free
