"""A joint prior on the mean and the covariance of a multivariate Normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.exact import linear_algebra as la
from bayeslab.exact.families.base import Family, NewRows, flat
from bayeslab.exact.families.inverse_wishart import InverseWishart
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.continuous import StudentT
from bayeslab.exact.laws.vectors import Elliptical


@dataclass(frozen=True)
class NormalInverseWishart(Family):
    mu: Floats
    kappa: Floats
    nu: Floats
    psi: Floats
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

    def marginals(self) -> tuple[Law, ...]:
        variance = (
            np.diagonal(self.psi, axis1=-2, axis2=-1) / (self.kappa * self._freedom)[..., None]
        )
        centre = StudentT(self._freedom[..., None], self.mu, np.sqrt(variance))
        return flat(centre), *self._covariance.marginals()

    def logpdf(self, *values: Floats) -> Floats:
        mean, covariance = values
        spread, gap = covariance / self.kappa[..., None, None], mean - self.mu
        distance = (gap * np.linalg.solve(spread, gap[..., None])[..., 0]).sum(-1)
        normal = -(distance + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2
        return np.asarray(normal + self._covariance.logpdf(covariance))

    def mode(self) -> tuple[Floats, ...]:
        return self.mu, self.psi / (self.nu + self._covariance.width + 2)[..., None, None]

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return np.where(data["rows"][:, None] > 0, data["mean"], np.nan), *InverseWishart.ml(data)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        root = self._covariance.draw_root(rng)
        noise = la.times(root.mT, rng.standard_normal(self.mu.shape))
        return self.mu + noise / np.sqrt(self.kappa)[..., None], la.gram(root)

    def predictive(self, rows: NewRows) -> Elliptical:
        scale = self.psi * ((self.kappa + 1) / (self.kappa * self._freedom))[..., None, None]
        return Elliptical(
            self.mu[:, rows.cells], scale[:, rows.cells], self._freedom[:, rows.cells]
        )
