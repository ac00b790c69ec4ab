"""A Beta prior on the probability of a Bernoulli, Binomial, Geometric or NegativeBinomial."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import continuous
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.definition import Trials
from bayeslab.distributions.gammas import log_beta_ratio, log_dirichlet_peak
from bayeslab.distributions.multivariate import log_gamma_draws
from bayeslab.reference.conjugate.families.base import Family, NewRows


@dataclass(frozen=True)
class Beta(Family):
    alpha: Floats
    beta: Floats
    prior, role = "Beta", "trials"

    def update(self, data: Values) -> tuple[Self, Floats]:
        successes, failures = data["successes"], data["failures"]
        posterior = type(self)(self.alpha + successes, self.beta + failures)
        return posterior, log_beta_ratio(self.alpha, self.beta, successes, failures)

    def marginals(self) -> tuple[Distribution, ...]:
        return (continuous.Beta(self.alpha, self.beta),)

    def logpdf(self, *values: Floats) -> Floats:
        return self.marginals()[0].logpdf(*values)

    def mode(self) -> tuple[Floats, ...]:
        bounded = np.minimum(self.alpha, self.beta) >= 1
        return (np.where(bounded, (self.alpha - 1) / (self.alpha + self.beta - 2), np.nan),)

    def peak(self) -> Floats:
        return log_dirichlet_peak(np.stack([self.alpha, self.beta], axis=-1))

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (data["successes"] / (data["successes"] + data["failures"]),)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (special.expit(log_gamma_draws(self.alpha, rng) - log_gamma_draws(self.beta, rng)),)

    def predictive(self, rows: NewRows) -> Distribution:
        alpha, beta = self.alpha[:, rows.cells], self.beta[:, rows.cells]
        trials = rows.likelihood.sufficient
        assert isinstance(trials, Trials)
        return trials.predictive(alpha, beta, rows.arguments)
