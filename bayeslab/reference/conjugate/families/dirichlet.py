"""A Dirichlet prior on the probabilities of a Categorical, a Multinomial or words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import continuous, discrete, multivariate
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.gammas import log_dirichlet_peak, rising_rest
from bayeslab.distributions.vectors import Tallies
from bayeslab.reference.conjugate.families.base import Family, NewRows, flat


@dataclass(frozen=True)
class Dirichlet(multivariate.Dirichlet, Family):
    prior, role = "Dirichlet", "tally"

    def update(self, data: Values) -> tuple[Self, Floats]:
        counts = data["counts"]
        a = self.a + counts
        terms = rising_rest(self.a, counts) - counts * np.log1p(_others(a) / a)
        return type(self)(a), terms.sum(-1) - rising_rest(self.a.sum(-1), counts.sum(-1))

    def marginals(self) -> tuple[Distribution, ...]:
        if self.a.shape[-1] == 1:
            return (flat(discrete.Indicator(np.ones(self.a.shape))),)
        return (flat(continuous.Beta(self.a, _others(self.a))),)

    def mode(self) -> tuple[Floats, ...]:
        if self.a.shape[-1] == 1:
            return (np.ones(self.a.shape),)
        excess = np.where(self.a >= 1, self.a - 1, np.nan)
        return (excess / excess.sum(-1, keepdims=True),)

    def peak(self) -> Floats:
        return log_dirichlet_peak(self.a)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (data["counts"] / data["counts"].sum(-1, keepdims=True),)

    def predictive(self, rows: NewRows) -> Tallies:
        return Tallies(self.a, rows.cells, uncertain=True)


def _others(a: Floats) -> Floats:
    """Return the sum of the other states. A total less one state would lose a small rest."""
    return multivariate.sums_before(a) + multivariate.sums_before(a[..., ::-1])[..., ::-1]
