"""A Wishart prior on the precision of a multivariate Normal with a known mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.exact import linear_algebra as la
from bayeslab.exact.families.inverse_wishart import InverseWishart, diagonals, matrix_entries
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.composite import WithMoments
from bayeslab.exact.laws.continuous import Gamma, Normal


@dataclass(frozen=True)
class Wishart(InverseWishart):
    """Its inverse has an InverseWishart prior, whose update and predictive it shares."""

    prior, role = "Wishart", "precision"

    @classmethod
    def of(cls, arguments: Values) -> Self:
        return cls(arguments["nu"], np.linalg.inv(arguments["V"]))

    def marginals(self) -> tuple[Law, ...]:
        nu, scale = self.nu[..., None, None], np.linalg.inv(self.psi)
        row, column = diagonals(scale)
        slope, rest = scale / row, column - scale**2 / row
        law = matrix_entries(
            Gamma(nu / 2, 0.5 / row), scale, lambda s: Normal(s * slope, np.sqrt(s * rest))
        )
        moments = nu * scale, nu * (scale**2 + row * column)
        return (WithMoments(law, *(moment.reshape(len(scale), -1) for moment in moments)),)

    def logpdf(self, *values: Floats) -> Floats:
        (precision,) = values
        kernel = (self.nu - self.width - 1) * np.linalg.slogdet(precision)[1]
        return np.asarray((kernel - (precision * self.psi).sum((-1, -2))) / 2 - self.log_normaliser)

    def mode(self) -> tuple[Floats, ...]:
        excess = np.where(self.nu > self.width + 1, self.nu - self.width - 1, np.nan)
        return (excess[..., None, None] * np.linalg.inv(self.psi),)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        enough = np.where(data["rows"] >= data["root"].shape[-1], data["rows"], np.nan)
        return (enough[:, None, None] * la.gram(la.inverse(data["root"]).mT),)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (la.gram(np.linalg.inv(self.draw_root(rng)).mT),)
