"""A Gamma prior on a rate (Poisson, Exponential, Gamma) or on a precision."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import continuous
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.definition import Events
from bayeslab.distributions.gammas import log_gamma_peak, rising_rest
from bayeslab.distributions.multivariate import log_gamma_draws
from bayeslab.distributions.transformed import on_scale_of
from bayeslab.model.roles import Role
from bayeslab.reference.conjugate.families.base import Family, NewRows


@dataclass(frozen=True)
class Gamma(Family):
    alpha: Floats
    beta: Floats
    prior = "Gamma"
    role: ClassVar[Role] = "rate"

    def update(self, data: Values) -> tuple[Self, Floats]:
        events, exposure = data["events"], data["exposure"]
        alpha, beta = self.alpha + events, self.beta + exposure
        evidence = rising_rest(self.alpha, events) + events * (np.log(alpha / beta) - 1)
        return type(self)(alpha, beta), evidence - self.alpha * np.log1p(exposure / self.beta)

    def marginals(self) -> tuple[Distribution, ...]:
        return (continuous.Gamma(self.alpha, self.beta),)

    def logpdf(self, *values: Floats) -> Floats:
        return self.marginals()[0].logpdf(*values)

    def mode(self) -> tuple[Floats, ...]:
        return (np.where(self.alpha >= 1, (self.alpha - 1) / self.beta, np.nan),)

    def peak(self) -> Floats:
        return log_gamma_peak(self.alpha) + np.log(self.beta)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (data["events"] / data["exposure"],)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (np.exp(log_gamma_draws(self.alpha, rng)) / self.beta,)

    def predictive(self, rows: NewRows) -> Distribution:
        alpha, beta, given = self.alpha[:, rows.cells], self.beta[:, rows.cells], rows.arguments
        if isinstance(events := rows.likelihood.sufficient, Events):
            return events.predictive(alpha, beta / given[events.argument], given)
        sigma = given["sigma"] * np.sqrt(beta / alpha)
        return on_scale_of(rows.likelihood, continuous.StudentT(2 * alpha, given["mu"], sigma))


@dataclass(frozen=True)
class Exponential(Gamma):
    """An Exponential prior is a Gamma of shape 1."""

    prior = "Exponential"

    @classmethod
    def of(cls, arguments: Values) -> Self:
        return cls(np.ones_like(arguments["lam"]), arguments["lam"])
