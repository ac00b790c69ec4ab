"""Neyman's smooth test of uniformity, allowing for autocorrelation."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement.evidence import LEAST_ESS, Estimate, estimate, strength
from bayeslab.common.arrays import Floats

_RESPONSE = np.array([[math.sqrt(3 / math.pi)], [math.sqrt(15) / math.pi]])
"""The slopes of the first two polynomials' means in a Normal's location and in its sd."""
_GROSS = 0.75
_GROSS_DRAWS_PER_FREEDOM = 5


@dataclass(frozen=True)
class Smooth:
    """Arrays of shape (degree, entry). The degrees see shift, spread, skew and tails."""

    moments: Estimate
    strength: Floats
    """Above 1 where the test rejects."""

    @property
    def ess(self) -> Floats:
        return _overall_ess(self.moments)

    def largest_error(self, margin: float) -> Floats:
        """Of the location or of the sd, in posterior sds, at so many standard errors."""
        reach = np.abs(self.moments.mean[:2]) + margin * self.moments.error[:2]
        return np.asarray((reach / _RESPONSE).max(axis=0))


def _overall_ess(moments: Estimate) -> Floats:
    """That of the location, but at most twice that of the spread, which NUTS explores slower."""
    return np.asarray(np.minimum(moments.ess[0], 2 * moments.ess[1]))


def polynomials(u: Floats) -> Floats:
    """The first four Legendre polynomials, each of mean 0 and variance 1 for uniform u."""
    x = (2 * u - 1).astype(np.float32)
    square = x * x
    return np.stack(
        [
            math.sqrt(3) * x,
            math.sqrt(5) / 2 * (3 * square - 1),
            math.sqrt(7) / 2 * x * (5 * square - 3),
            3 / 8 * ((35 * square - 30) * square + 3),
        ]
    )


def smooth_test(u: Floats, level: float, exact_draws: float = math.inf) -> Smooth:
    """Test each entry of u (entry, chain, draw), which was scored against so many exact draws."""
    flat = estimate(polynomials(u).reshape(-1, *u.shape[1:]), 1.0, 1 / exact_draws)
    moments = Estimate(*(x.reshape(4, -1) for x in (flat.mean, flat.error, flat.ess)))
    ess = _overall_ess(moments)
    gross = moments.p_value(np.maximum(ess / _GROSS_DRAWS_PER_FREEDOM, 1))
    on_few_draws = np.where(np.abs(moments.mean) > _GROSS, gross, 1)
    p = np.where(ess >= LEAST_ESS, moments.p_value(), on_few_draws)
    return Smooth(moments, strength(p, level / 4))
