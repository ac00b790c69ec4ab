"""A joint prior on the mean and the covariance of a multivariate Normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import multivariate
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import StudentT
from bayeslab.distributions.vectors import Elliptical
from bayeslab.reference.conjugate.families.base import Family, NewRows, flat
from bayeslab.reference.conjugate.families.inverse_wishart import InverseWishart


@dataclass(frozen=True)
class NormalInverseWishart(multivariate.NormalInverseWishart, Family):
    prior, role = "NormalInverseWishart", "vector"

    @property
    def _covariance(self) -> InverseWishart:
        return InverseWishart(self.nu, self.psi)

    @property
    def _freedom(self) -> Floats:
        return self.nu - self._covariance.width + 1

    def update(self, data: Values) -> tuple[Self, Floats]:
        rows, gap = data["rows"], data["mean"] - self.mu
        kappa = self.kappa + rows
        between = la.gram(gap[..., None, :]) * (self.kappa * rows / kappa)[..., None, None]
        covariance, evidence = self._covariance.after(rows, la.gram(data["root"]) + between)
        evidence += covariance.width / 2 * np.log(self.kappa / kappa)
        mu = self.mu + gap * (rows / kappa)[..., None]
        return type(self)(mu, kappa, covariance.nu, covariance.psi), evidence

    def marginals(self) -> tuple[Distribution, ...]:
        variance = (
            np.diagonal(self.psi, axis1=-2, axis2=-1) / (self.kappa * self._freedom)[..., None]
        )
        centre = StudentT(self._freedom[..., None], self.mu, np.sqrt(variance))
        return flat(centre), *self._covariance.marginals()

    def mode(self) -> tuple[Floats, ...]:
        return self.mu, self.psi / (self.nu + self._covariance.width + 2)[..., None, None]

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return np.where(data["rows"][..., None] > 0, data["mean"], np.nan), *InverseWishart.ml(data)

    def predictive(self, rows: NewRows) -> Elliptical:
        scale = self.psi * ((self.kappa + 1) / (self.kappa * self._freedom))[..., None, None]
        return Elliptical(
            self.mu[:, rows.cells], scale[:, rows.cells], self._freedom[:, rows.cells]
        )
