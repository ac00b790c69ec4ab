"""An InverseGamma prior on a variance about a known mean, or on a scale."""

from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import continuous
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.gammas import log_gamma_peak
from bayeslab.reference.conjugate.families.gamma import Gamma


@dataclass(frozen=True)
class InverseGamma(Gamma):
    """Its reciprocal has a Gamma prior, so the update and the predictive are the Gamma's."""

    prior, role = "InverseGamma", "scale"

    def marginals(self) -> tuple[Distribution, ...]:
        return (continuous.InverseGamma(self.alpha, self.beta),)

    def mode(self) -> tuple[Floats, ...]:
        return (self.beta / (self.alpha + 1),)

    def peak(self) -> Floats:
        scaling = np.log(self.alpha / self.beta) + np.log1p(self.alpha)
        return np.asarray(log_gamma_peak(self.alpha + 2) + scaling)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (data["exposure"] / data["events"],)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (1 / super().draw(rng)[0],)
