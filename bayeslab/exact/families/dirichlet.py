"""A Dirichlet prior on the probabilities of a Categorical, a Multinomial or words."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values
from bayeslab.exact.families.base import Family, NewRows, flat, log_gamma_draws
from bayeslab.exact.gammas import log_dirichlet_peak, rising_rest
from bayeslab.exact.laws import continuous, discrete
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.vectors import Shares


@dataclass(frozen=True)
class Dirichlet(Family):
    a: Floats
    prior, role = "Dirichlet", "tally"

    def update(self, data: Values) -> tuple[Self, Floats]:
        counts = data["counts"]
        a = self.a + counts
        terms = rising_rest(self.a, counts) - counts * np.log1p(_others(a) / a)
        return type(self)(a), terms.sum(-1) - rising_rest(self.a.sum(-1), counts.sum(-1))

    def marginals(self) -> tuple[Law, ...]:
        if self.a.shape[-1] == 1:
            return (flat(discrete.Indicator(np.ones(self.a.shape))),)
        return (flat(continuous.Beta(self.a, _others(self.a))),)

    def logpdf(self, *values: Floats) -> Floats:
        return np.asarray(special.xlogy(self.a - 1, *values).sum(-1) - _log_beta(self.a))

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

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (special.softmax(log_gamma_draws(self.a, rng), axis=-1),)

    def predictive(self, rows: NewRows) -> Shares:
        return Shares(self.a, rows.cells, uncertain=True)


def _before(a: Floats) -> Floats:
    """The sum of the earlier states."""
    return np.concatenate([np.zeros_like(a[..., :1]), np.cumsum(a[..., :-1], axis=-1)], axis=-1)


def _others(a: Floats) -> Floats:
    """The sum of the other states. A total less one state would lose a small rest."""
    return _before(a) + _before(a[..., ::-1])[..., ::-1]


def _log_beta(a: Floats) -> Floats:
    # As a chain of two-state terms, which stay exact where a count dwarfs the others.
    return np.asarray(special.betaln(a[..., 1:], _before(a)[..., 1:]).sum(-1))
