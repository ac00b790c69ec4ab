"""The continuous distributions that conjugate posteriors and predictives take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeslab.common.arrays import Floats, compact
from bayeslab.common.grouping import once_each
from bayeslab.distributions.base import Distribution, existing, within
from bayeslab.distributions.definition import Definition, Events, Gaussian
from bayeslab.distributions.ranges import FRACTION, NON_NEGATIVE, POSITIVE, REAL
from bayeslab.distributions.transforms import Transform

SHAPES = {"alpha": POSITIVE, "beta": POSITIVE}
SIGMA_FORMULAS = ("tau ** -0.5", "sqrt(variance)", "1")
ONE = np.ones(())
_POSITIVE = Transform(0.0)
_NEARLY_NORMAL = 1e8
"""From these shapes on, a Beta is a slightly skewed Normal, and `betainc` is slow or NaN."""


@dataclass(frozen=True)
class Beta(Distribution):
    alpha: Floats
    beta: Floats
    transform = Transform(0.0, 1.0)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        alpha, beta, x = np.broadcast_arrays(self.alpha, self.beta, np.clip(x, 0, 1))
        if not np.any(huge := np.minimum(self.alpha, self.beta) > _NEARLY_NORMAL):
            return _beta_tail(alpha, beta, x, upper)
        mean, variance = self.moments()
        z = np.clip((x - mean) / np.sqrt(variance), -40, 40)
        z -= (1 - 2 * mean) / (3 * np.sqrt(mean * self.beta)) * (z**2 - 1)
        others = _beta_tail(np.where(huge, 1, alpha), np.where(huge, 1, beta), x, upper)
        return np.where(huge, special.ndtr(-z if upper else z), others)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        inverse = special.betainccinv if upper else special.betaincinv
        return once_each(inverse, self.alpha, self.beta, q)

    def _logpdf(self, x: Floats) -> Floats:
        kernel = special.xlogy(self.alpha - 1, x) + special.xlog1py(self.beta - 1, -x)
        return within((x >= 0) & (x <= 1), kernel - special.betaln(self.alpha, self.beta))

    def moments(self) -> tuple[Floats, Floats]:
        total = self.alpha + self.beta
        return self.alpha / total, (self.alpha / total) * (self.beta / total) / (total + 1)


def _beta_tail(alpha: Floats, beta: Floats, x: Floats, upper: bool) -> Floats:
    if not upper:
        return np.asarray(special.betainc(alpha, beta, x))
    # `betaincc` is five times slower, so it is kept for where 1 - x would lose digits.
    tail, tiny = np.asarray(special.betainc(beta, alpha, 1 - x)), x < 1e-3
    tail[tiny] = special.betaincc(alpha[tiny], beta[tiny], x[tiny])
    return tail


BETA = Definition(
    "Beta",
    Beta,
    SHAPES | {"mu": FRACTION, "sigma": POSITIVE, "nu": POSITIVE},
    FRACTION,
    formulas={
        "alpha": ("mu * nu", "mu * (mu * (1 - mu) / sigma ** 2 - 1)"),
        "beta": ("(1 - mu) * nu", "(1 - mu) * (mu * (1 - mu) / sigma ** 2 - 1)"),
    },
    alternatives=("mu", "sigma", "nu"),
)


@dataclass(frozen=True)
class Gamma(Distribution):
    alpha: Floats
    beta: Floats
    transform = _POSITIVE

    def _tail(self, x: Floats, upper: bool) -> Floats:
        tail = special.gammaincc if upper else special.gammainc
        return np.asarray(tail(self.alpha, self.beta * np.maximum(x, 0)))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        inverse = special.gammainccinv if upper else special.gammaincinv
        return np.asarray(once_each(inverse, self.alpha, q) / self.beta)

    def _logpdf(self, x: Floats) -> Floats:
        scaled = self.beta * x
        kernel = special.xlogy(self.alpha - 1, scaled) - scaled + np.log(self.beta)
        return within((x >= 0) & (x < np.inf), kernel - special.gammaln(self.alpha))

    def moments(self) -> tuple[Floats, Floats]:
        return self.alpha / self.beta, self.alpha / self.beta**2


GAMMA = Definition(
    "Gamma",
    Gamma,
    SHAPES | {"mu": POSITIVE, "sigma": POSITIVE},
    POSITIVE,
    formulas={"alpha": ("mu ** 2 / sigma ** 2",), "beta": ("mu / sigma ** 2",)},
    alternatives=("mu", "sigma"),
    sufficient=Events(
        "beta",
        lambda y, a: (a["alpha"], y, (a["alpha"] - 1) * np.log(y) - special.gammaln(a["alpha"])),
        lambda alpha, beta, a: BetaPrime(a["alpha"], alpha, beta),
    ),
)
EXPONENTIAL = Definition(
    "Exponential",
    lambda lam: Gamma(ONE, lam),
    {"lam": POSITIVE, "scale": POSITIVE},
    NON_NEGATIVE,
    formulas={"lam": ("1 / scale", "1")},
    alternatives=("scale",),
    sufficient=Events(
        "lam",
        lambda y, a: (1 - a.get("censored", 0.0), y, 0.0),
        lambda alpha, beta, _: BetaPrime(ONE, alpha, beta),
        if_censored=True,
    ),
)
CHI_SQUARED = Definition(
    "ChiSquared", lambda nu: Gamma(nu / 2, ONE / 2), {"nu": POSITIVE}, POSITIVE
)


@dataclass(frozen=True)
class InverseGamma(Distribution):
    alpha: Floats
    beta: Floats
    transform = _POSITIVE

    @property
    def _reciprocal(self) -> Gamma:
        return Gamma(self.alpha, self.beta)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._reciprocal.tail(1 / np.maximum(x, 0), not upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return 1 / self._reciprocal.quantile(q, not upper)

    def _logpdf(self, x: Floats) -> Floats:
        return within(x > 0, self._reciprocal.logpdf(1 / x) - 2 * np.log(x))

    def moments(self) -> tuple[Floats, Floats]:
        mean = existing(self.alpha > 1, self.beta / (self.alpha - 1))
        return mean, existing(self.alpha > 2, mean**2 / (self.alpha - 2))


INVERSE_GAMMA = Definition(
    "InverseGamma",
    InverseGamma,
    GAMMA.ranges,
    POSITIVE,
    formulas={
        "alpha": ("2 + mu ** 2 / sigma ** 2",),
        "beta": ("mu * (1 + mu ** 2 / sigma ** 2)", "1"),
    },
    alternatives=("mu", "sigma"),
)


@dataclass(frozen=True)
class BetaPrime(Distribution):
    """`scale` times the odds of a Beta. With `alpha` 1 it is the Lomax distribution."""

    alpha: Floats
    beta: Floats
    scale: Floats
    transform = _POSITIVE

    def _tail(self, x: Floats, upper: bool) -> Floats:
        odds = np.maximum(x, 0) / self.scale
        return np.where(
            odds < 1,
            Beta(self.alpha, self.beta).tail(odds / (1 + odds), upper),
            Beta(self.beta, self.alpha).tail(1 / (1 + odds), not upper),
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        share = Beta(self.alpha, self.beta).quantile(q, upper)
        return self.scale * share / Beta(self.beta, self.alpha).quantile(q, not upper)

    def _logpdf(self, x: Floats) -> Floats:
        odds = x / self.scale
        kernel = special.xlogy(self.alpha - 1, odds) - (self.alpha + self.beta) * np.log1p(odds)
        return within(x >= 0, kernel - special.betaln(self.alpha, self.beta) - np.log(self.scale))

    def moments(self) -> tuple[Floats, Floats]:
        mean = existing(self.beta > 1, self.scale * self.alpha / (self.beta - 1))
        spread = (self.alpha + self.beta - 1) / (self.alpha * (self.beta - 2))
        return mean, existing(self.beta > 2, mean**2 * spread)


@dataclass(frozen=True)
class Normal(Distribution):
    mu: Floats
    sigma: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.asarray(special.ndtr((self.mu - x if upper else x - self.mu) / self.sigma))

    def logsf(self, x: ArrayLike) -> Floats:
        return np.asarray(special.log_ndtr((self.mu - np.asarray(x)) / self.sigma))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return np.asarray(self.mu + (-1 if upper else 1) * self.sigma * special.ndtri(q))

    def _logpdf(self, x: Floats) -> Floats:
        constant = np.log(compact(self.sigma) * np.sqrt(2 * np.pi))
        return np.asarray(-0.5 * ((x - self.mu) / self.sigma) ** 2 - constant)

    def moments(self) -> tuple[Floats, Floats]:
        return self.mu, self.sigma**2


NORMAL = Definition(
    "Normal",
    Normal,
    {"mu": REAL, "sigma": POSITIVE, "tau": POSITIVE, "variance": POSITIVE},
    REAL,
    formulas={"mu": ("0",), "sigma": SIGMA_FORMULAS},
    alternatives=("tau", "variance"),
    sufficient=Gaussian(),
)


@dataclass(frozen=True)
class StudentT(Distribution):
    nu: Floats
    mu: Floats
    sigma: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        gap = self.mu - x if upper else x - self.mu
        standard = gap / self.sigma
        # SciPy squares it, which overflows. That far out, the tail is a power law.
        beyond = np.maximum(np.abs(standard) / 1e100, 1) ** -self.nu
        tail = special.stdtr(self.nu, np.clip(standard, -1e100, 1e100))
        return np.asarray(np.where(standard > 1e100, 1 - (1 - tail) * beyond, tail * beyond))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        standard = np.where(q == 0, -np.inf, special.stdtrit(self.nu, q))
        return self.mu + (-1 if upper else 1) * self.sigma * standard

    def _logpdf(self, x: Floats) -> Floats:
        nu, sigma = compact(self.nu), compact(self.sigma)
        constant = special.betaln(nu / 2, 0.5) + np.log(sigma * np.sqrt(nu))
        return np.asarray(-(nu + 1) / 2 * np.log1p(((x - self.mu) / sigma) ** 2 / nu) - constant)

    def moments(self) -> tuple[Floats, Floats]:
        variance = existing(self.nu > 2, self.sigma**2 * self.nu / (self.nu - 2))
        return np.where(self.nu > 1, self.mu, np.nan), variance


STUDENT_T = Definition(
    "StudentT",
    StudentT,
    {"nu": POSITIVE, "mu": REAL, "sigma": POSITIVE, "lam": POSITIVE},
    REAL,
    formulas={"mu": ("0",), "sigma": ("lam ** -0.5", "1")},
    alternatives=("lam",),
)
CAUCHY = Definition(
    "Cauchy",
    lambda alpha, beta: StudentT(ONE, alpha, beta),
    {"alpha": REAL, "beta": POSITIVE},
    REAL,
)


@dataclass(frozen=True)
class Pareto(Distribution):
    alpha: Floats
    m: Floats
    transform = _POSITIVE

    def _tail(self, x: Floats, upper: bool) -> Floats:
        log_survival = self.alpha * np.log(self.m / np.maximum(x, self.m))
        return np.exp(log_survival) if upper else -np.expm1(log_survival)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.m * np.exp(-(np.log(q) if upper else np.log1p(-q)) / self.alpha)

    def _logpdf(self, x: Floats) -> Floats:
        return within(x >= self.m, np.log(self.alpha / x) + self.alpha * np.log(self.m / x))

    def moments(self) -> tuple[Floats, Floats]:
        mean = existing(self.alpha > 1, self.alpha * self.m / (self.alpha - 1))
        return mean, existing(self.alpha > 2, mean**2 / (self.alpha * (self.alpha - 2)))


PARETO = Definition(
    "Pareto", Pareto, {"alpha": POSITIVE, "m": POSITIVE}, POSITIVE, bounds=("m", None)
)
