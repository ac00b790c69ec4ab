"""A joint prior on the mean, or the coefficients, and the variance of a Normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.exact import linear_algebra as la
from bayeslab.exact.families.base import Family, NewRows, flat
from bayeslab.exact.families.inverse_gamma import InverseGamma
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.continuous import StudentT
from bayeslab.exact.laws.named import on_scale_of
from bayeslab.plan.roles import regression_prior


@dataclass(frozen=True)
class NormalInverseGamma(Family):
    """Given the variance, the coefficients are Normal with precision R'R / variance."""

    mu: Floats
    root: Floats
    alpha: Floats
    beta: Floats
    prior, role = "NormalInverseGamma", "regression"

    @classmethod
    def of(cls, arguments: Values) -> Self:
        given = regression_prior(arguments, has_terms=arguments["mu"].ndim == 3)
        root = np.sqrt(given["kappa"])[..., None] * np.eye(given["kappa"].shape[-1])
        return cls(given["mu"], root, given["alpha"], given["beta"])

    @property
    def _variance(self) -> InverseGamma:
        return InverseGamma(self.alpha, self.beta)

    def update(self, data: Values) -> tuple[Self, Floats]:
        # One QR of the data's rows on top of the prior's, as residuals from the prior mean.
        design, target = data["root"][..., :-1], data["root"][..., -1]
        residuals = target - la.times(design, self.mu)
        batch = np.broadcast_shapes(self.mu.shape[:2], self.root.shape[:2])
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

    def marginals(self) -> tuple[Law, ...]:
        spread = np.linalg.norm(la.inverse(self.root), axis=-1)
        sigma = spread * np.sqrt(self.beta / self.alpha)[..., None]
        return flat(
            StudentT(2 * self.alpha[..., None], self.mu, sigma)
        ), *self._variance.marginals()

    def logpdf(self, *values: Floats) -> Floats:
        coefficients, variance = values
        gap = la.times(self.root, coefficients.reshape(*variance.shape, -1) - self.mu)
        normal = -0.5 * ((gap**2).sum(-1) / variance + gap.shape[-1] * np.log(2 * np.pi * variance))
        return np.asarray(normal + la.log_determinant(self.root) + self._variance.logpdf(variance))

    def mode(self) -> tuple[Floats, ...]:
        return self.mu, self.beta / (self.alpha + 1 + self.mu.shape[-1] / 2)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        solution, squares, null = la.least_squares(data["root"])
        return np.where(null.any(-1), np.nan, solution), squares / data["rows"]

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        (variance,) = self._variance.draw(rng)
        noise = la.times(la.inverse(self.root), rng.standard_normal(self.mu.shape))
        return self.mu + noise * np.sqrt(variance)[..., None], variance

    def predictive(self, rows: NewRows) -> Law:
        columns, cells = rows.design(), rows.cells
        design = columns[..., :-1]
        mean = (design * self.mu[:, cells]).sum(-1) - columns[..., -1]
        leverage = np.square(la.times(la.inverse(self.root).mT[:, cells], design)).sum(-1)
        variance = (self.beta / self.alpha)[:, cells] * (rows.arguments["sigma"] ** 2 + leverage)
        return on_scale_of(
            rows.likelihood, StudentT(2 * self.alpha[:, cells], mean, np.sqrt(variance))
        )
