"""Laws of functions of other laws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.common.links import Link
from bayeslab.exact.laws.base import Law, existing, within
from bayeslab.exact.laws.continuous import Normal, StudentT

_SCORES = np.linspace(-8, 8, 321)


@dataclass(frozen=True)
class Linked(Law):
    """The law of `onto.value(base)`: a LogNormal, a LogitNormal, and their kin with heavy tails."""

    base: Law
    onto: Link

    @property
    def range(self) -> Link:
        return self.onto

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self.base.tail(self.onto.free(x), upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.onto.value(self.base.quantile(q, upper))

    def _logpdf(self, x: Floats) -> Floats:
        z = self.onto.free(x)
        return within(np.isfinite(z), self.base.logpdf(z) - self.onto.log_slope(z))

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


@dataclass(frozen=True)
class Half(Law):
    """The absolute value of a Normal or a Student t about 0."""

    base: Normal | StudentT
    link = Link(0.0)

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
