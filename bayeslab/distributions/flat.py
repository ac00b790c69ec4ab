"""The improper priors, whose density is 1 wherever it is not 0."""

from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.distributions.base import Distribution, within
from bayeslab.distributions.definition import Definition
from bayeslab.distributions.ranges import POSITIVE, REAL


@dataclass(frozen=True)
class Flat(Distribution):
    """A density alone: it has no tails, moments or draws."""

    lower: Floats

    def _logpdf(self, x: Floats) -> Floats:
        return within(x >= self.lower, 0.0)


FLAT = Definition("Flat", lambda: Flat(np.array(-np.inf)), {}, REAL, use="prior")
HALF_FLAT = Definition("HalfFlat", lambda: Flat(np.zeros(())), {}, POSITIVE, use="prior")

STAND_INS = {
    FLAT: ("Cauchy", {"alpha": 0.0, "beta": 10.0}),
    HALF_FLAT: ("HalfCauchy", {"beta": 10.0}),
}
"""For each improper prior, a proper one on the same support, from which searches can start."""
