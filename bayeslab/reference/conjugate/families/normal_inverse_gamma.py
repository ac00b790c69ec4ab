"""A joint prior on the mean, or the coefficients, and the variance of a Normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import multivariate
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import StudentT
from bayeslab.distributions.transformed import on_scale_of
from bayeslab.reference.conjugate.families.base import Family, NewRows, flat
from bayeslab.reference.conjugate.families.inverse_gamma import InverseGamma


@dataclass(frozen=True)
class NormalInverseGamma(multivariate.NormalInverseGamma, Family):
    prior, role = "NormalInverseGamma", "regression"

    @classmethod
    def of(cls, arguments: Values) -> Self:
        return cls.build(**arguments)

    @property
    def _variance(self) -> InverseGamma:
        return InverseGamma(self.alpha, self.beta)

    def update(self, data: Values) -> tuple[Self, Floats]:
        # One QR of the data's rows on top of the prior's, as residuals from the prior mean.
        design, target = data["root"][..., :-1], data["root"][..., -1]
        residuals = target - la.times(design, self.mu)
        batch = np.broadcast_shapes(self.mu.shape[:2], self.root.shape[:2], design.shape[:-2])
        width = self.mu.shape[-1]
        rows = np.zeros((*batch, 2 * width + 1, width + 1))
        rows[..., : width + 1, :-1], rows[..., : width + 1, -1] = design, residuals
        rows[..., width + 1 :, :-1] = self.root
        stacked = la.triangular_root(rows)
        root = stacked[..., :-1, :-1]
        mu = self.mu + la.times(la.inverse(root), stacked[..., :-1, -1])
        squares = {"events": data["rows"] / 2, "exposure": stacked[..., -1, -1] ** 2 / 2}
        variance, evidence = self._variance.update(squares)
        evidence += la.log_determinant(self.root) - la.log_determinant(root)
        return type(self)(mu, root, variance.alpha, variance.beta), evidence

    def marginals(self) -> tuple[Distribution, ...]:
        spread = np.linalg.norm(la.inverse(self.root), axis=-1)
        sigma = spread * np.sqrt(self.beta / self.alpha)[..., None]
        return flat(
            StudentT(2 * self.alpha[..., None], self.mu, sigma)
        ), *self._variance.marginals()

    def mode(self) -> tuple[Floats, ...]:
        return self.mu, self.beta / (self.alpha + 1 + self.mu.shape[-1] / 2)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        solution, squares, null = la.least_squares(data["root"])
        return np.where(null.any(-1), np.nan, solution), squares / data["rows"]

    def predictive(self, rows: NewRows) -> Distribution:
        columns, cells = rows.design(), rows.cells
        design = columns[..., :-1]
        mean = (design * self.mu[:, cells]).sum(-1) - columns[..., -1]
        leverage = np.square(la.times(la.inverse(self.root).mT[:, cells], design)).sum(-1)
        variance = (self.beta / self.alpha)[:, cells] * (rows.arguments["sigma"] ** 2 + leverage)
        return on_scale_of(
            rows.likelihood, StudentT(2 * self.alpha[:, cells], mean, np.sqrt(variance))
        )
