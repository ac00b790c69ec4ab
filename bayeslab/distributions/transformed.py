"""Distributions of functions of other distributions."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.distributions.base import Distribution, existing, within
from bayeslab.distributions.continuous import NORMAL, ONE, SIGMA_FORMULAS, Normal, StudentT
from bayeslab.distributions.definition import Definition, Gaussian
from bayeslab.distributions.ranges import FRACTION, NON_NEGATIVE, POSITIVE, Range
from bayeslab.distributions.transforms import Transform

_SCORES = np.linspace(-8, 8, 321)


@dataclass(frozen=True)
class Transformed(Distribution):
    """The distribution of `onto.constrain(base)`, such as a LogNormal or a LogitNormal."""

    base: Distribution
    onto: Transform

    @property
    def range(self) -> Transform:
        return self.onto

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self.base.tail(self.onto.unconstrain(x), upper)

    def logsf(self, x: ArrayLike) -> Floats:
        return self.base.logsf(self.onto.unconstrain(np.asarray(x, dtype=float)))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.onto.constrain(self.base.quantile(q, upper))

    def _logpdf(self, x: Floats) -> Floats:
        z = self.onto.unconstrain(x)
        return within(np.isfinite(z), self.base.logpdf(z) - self.onto.log_jacobian(z))

    def moments(self) -> tuple[Floats, Floats]:
        if all(self.onto.bounded):
            weights = special.softmax(-(_SCORES**2) / 2)
            values = self.ppf(special.ndtr(_SCORES).reshape(-1, *[1] * len(self.shape)))
            mean = np.tensordot(weights, values, 1)
            return mean, np.tensordot(weights, (values - mean) ** 2, 1)
        # The exponential of a Student t has no moments.
        mu, variance = self.base.moments()
        mean = existing(isinstance(self.base, Normal), np.exp(mu + variance / 2))
        return mean, mean**2 * np.expm1(variance)

    def log_norm(self, order: int) -> Floats:
        if all(self.onto.bounded):
            return np.zeros(self.shape)
        return self.base.mean() + order * self.base.var() / 2


def on_scale_of(likelihood: Definition, unconstrained: Distribution) -> Distribution:
    """Return the distribution of an observation, from that of its Normal form, such as its log."""
    assert isinstance(likelihood.sufficient, Gaussian)
    transform = likelihood.sufficient.transform
    return Transformed(unconstrained, transform) if any(transform.bounded) else unconstrained


def _transformed_normal(name: str, support: Range) -> Definition:
    transform = Transform(*support.bounds)
    return replace(
        NORMAL,
        name=name,
        build=lambda mu, sigma: Transformed(Normal(mu, sigma), transform),
        support=support,
        sufficient=Gaussian(transform),
    )


LOG_NORMAL = _transformed_normal("LogNormal", POSITIVE)
LOGIT_NORMAL = _transformed_normal("LogitNormal", FRACTION)


@dataclass(frozen=True)
class Half(Distribution):
    """The absolute value of a Normal or a Student t about 0."""

    base: Normal | StudentT
    transform = Transform(0.0)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        x = np.maximum(x, 0)
        survival = 2 * self.base.sf(x)
        # Close to 0 the density is flat, and 1 - survival has few digits.
        return survival if upper else np.where(survival > 0.9999, x * self.pdf(x / 2), 1 - survival)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.base.isf((q if upper else 1 - q) / 2)

    def _logpdf(self, x: Floats) -> Floats:
        return within(x >= 0, np.log(2) + self.base.logpdf(x))

    def moments(self) -> tuple[Floats, Floats]:
        centre, square = self.base.moments()
        nu = self.base.nu if isinstance(self.base, StudentT) else np.inf
        mean = existing(np.isfinite(centre), self.pdf(0) * self.base.sigma**2 / (1 - 1 / nu))
        return mean, existing(np.isfinite(square), square - mean**2)


HALF_NORMAL = Definition(
    "HalfNormal",
    lambda sigma: Half(Normal(0 * ONE, sigma)),
    {"sigma": POSITIVE, "tau": POSITIVE},
    NON_NEGATIVE,
    formulas={"sigma": SIGMA_FORMULAS},
    alternatives=("tau",),
)
HALF_STUDENT_T = Definition(
    "HalfStudentT",
    lambda nu, sigma: Half(StudentT(nu, 0 * ONE, sigma)),
    {"nu": POSITIVE, "sigma": POSITIVE, "lam": POSITIVE},
    NON_NEGATIVE,
    formulas={"sigma": ("lam ** -0.5", "1")},
    alternatives=("lam",),
)
HALF_CAUCHY = Definition(
    "HalfCauchy", lambda beta: Half(StudentT(ONE, 0 * ONE, beta)), {"beta": POSITIVE}, NON_NEGATIVE
)
