"""An InverseWishart prior on the covariance of a multivariate Normal with a known mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import multivariate
from bayeslab.distributions.base import Distribution, existing
from bayeslab.distributions.composite import Joined, Mixture, WithMoments
from bayeslab.distributions.continuous import InverseGamma, StudentT
from bayeslab.distributions.vectors import Elliptical
from bayeslab.model.roles import Role
from bayeslab.reference.conjugate.families.base import Family, NewRows, flat


@dataclass(frozen=True)
class InverseWishart(multivariate.InverseWishart, Family):
    prior = "InverseWishart"
    role: ClassVar[Role] = "covariance"

    def after(self, rows: Floats, scatter: Floats) -> tuple[Self, Floats]:
        posterior = type(self)(self.nu + rows, self.psi + scatter)
        return posterior, posterior.log_normaliser - self.log_normaliser

    def update(self, data: Values) -> tuple[Self, Floats]:
        return self.after(data["rows"], la.gram(data["root"]))

    def marginals(self) -> tuple[Distribution, ...]:
        nu, psi = self.nu[..., None, None] - self.width, self.psi
        row, column = diagonals(psi)
        mean = existing(nu > 1, psi / (nu - 1))
        variance = ((nu + 1) * psi**2 + (nu - 1) * row * column) / (nu * (nu - 1) ** 2 * (nu - 3))
        # An entry is its row's diagonal times a slope, which is a Student t independent of it.
        slope, spread = psi / row, np.sqrt((column - psi**2 / row) / (row * (nu + 2)))
        distribution = matrix_entries(
            InverseGamma((nu + 1) / 2, row / 2),
            psi,
            lambda s: StudentT(nu + 2, s * slope, s * spread),
        )
        nodes = len(psi)
        return (
            WithMoments(
                distribution, mean.reshape(nodes, -1), existing(nu > 3, variance).reshape(nodes, -1)
            ),
        )

    def mode(self) -> tuple[Floats, ...]:
        return (self.psi / (self.nu + self.width + 1)[..., None, None],)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (la.gram(data["root"]) / data["rows"][..., None, None],)

    def predictive(self, rows: NewRows) -> Elliptical:
        nu = self.nu[:, rows.cells] - self.width + 1
        return Elliptical(rows.arguments["mu"], self.psi[:, rows.cells] / nu[..., None, None], nu)


def diagonals(matrix: Floats) -> tuple[Floats, Floats]:
    """Return, for each entry, the diagonal entry of its row and that of its column."""
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    row, column = np.broadcast_arrays(diagonal[..., :, None], diagonal[..., None, :])
    return row, column


def matrix_entries(
    diagonal: Distribution, scale: Floats, given_diagonal: Callable[[Floats], Distribution]
) -> Distribution:
    """Return the marginals of a random matrix, from each entry's given its row's diagonal."""
    on = np.broadcast_to(np.eye(scale.shape[-1], dtype=bool), scale.shape[1:]).ravel()
    row, column = diagonals(scale)
    # The closer the correlation is to 1, the narrower the components, and the more it takes.
    slack = (1 - scale**2 / (row * column)).reshape(len(scale), -1)[:, ~on].min()
    scores = np.linspace(-8, 8, int(np.clip(24 / np.sqrt(slack), 81, 20_001)))
    q = special.ndtr(-np.abs(scores)).reshape(-1, *[1] * scale.ndim)
    nodes = np.concatenate([diagonal.ppf(q[scores <= 0]), diagonal.isf(q[scores > 0])])
    components = given_diagonal(nodes).select(lambda a: a.reshape(len(scores), len(scale), -1))
    off = Mixture(components, special.softmax(-(scores**2) / 2)[:, None, None])
    places = np.flatnonzero(on), np.flatnonzero(~on)
    return Joined([flat(diagonal).take(places[0]), off.take(places[1])], places)
