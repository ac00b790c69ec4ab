"""A Wishart prior on the precision of a multivariate Normal with a known mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import multivariate
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import WithMoments
from bayeslab.distributions.continuous import Gamma, Normal
from bayeslab.reference.conjugate.families.inverse_wishart import (
    InverseWishart,
    diagonals,
    matrix_entries,
)


@dataclass(frozen=True)
class Wishart(multivariate.Wishart, InverseWishart):
    """Its inverse has an InverseWishart prior, whose update and predictive it shares."""

    prior, role = "Wishart", "precision"

    @classmethod
    def of(cls, arguments: Values) -> Self:
        return cls.build(**arguments)

    def marginals(self) -> tuple[Distribution, ...]:
        nu, scale = self.nu[..., None, None], np.linalg.inv(self.psi)
        row, column = diagonals(scale)
        slope, rest = scale / row, column - scale**2 / row
        distribution = matrix_entries(
            Gamma(nu / 2, 0.5 / row), scale, lambda s: Normal(s * slope, np.sqrt(s * rest))
        )
        moments = nu * scale, nu * (scale**2 + row * column)
        return (WithMoments(distribution, *(moment.reshape(len(scale), -1) for moment in moments)),)

    def mode(self) -> tuple[Floats, ...]:
        excess = np.where(self.nu > self.width + 1, self.nu - self.width - 1, np.nan)
        return (excess[..., None, None] * np.linalg.inv(self.psi),)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        enough = np.where(data["rows"] >= data["root"].shape[-1], data["rows"], np.nan)
        return (enough[..., None, None] * la.gram(la.inverse(data["root"]).mT),)
