"""Neyman's smooth test of uniformity, allowing for autocorrelation."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement.evidence import LEAST_ESS, Estimate, estimate, strength
from bayeslab.arrays import Floats

SHIFT_RESPONSE = math.sqrt(3 / math.pi)
"""How far the mean of the first polynomial moves when a Normal shifts by one sd."""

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
        """For location or spread, whichever is less."""
        ess: Floats = self.moments.ess[:2].min(axis=0)
        return ess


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
    ess = moments.ess[:2].min(axis=0)
    gross = moments.p_value(np.maximum(ess / _GROSS_DRAWS_PER_FREEDOM, 1))
    on_few_draws = np.where(np.abs(moments.mean) > _GROSS, gross, 1)
    p = np.where(ess >= LEAST_ESS, moments.p_value(), on_few_draws)
    return Smooth(moments, strength(p, level / 4))
