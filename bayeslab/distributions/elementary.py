"""The continuous distributions that a spec may name, and that no conjugate family needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.distributions.base import Distribution, within
from bayeslab.distributions.continuous import SHAPES, SIGMA_FORMULAS, Normal
from bayeslab.distributions.definition import Definition
from bayeslab.distributions.ranges import LIMIT, POSITIVE, REAL
from bayeslab.distributions.survival import integrated_tail
from bayeslab.distributions.transforms import Transform


@dataclass(frozen=True)
class Uniform(Distribution):
    lower: Floats
    upper: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        length = self.upper - x if upper else x - self.lower
        return np.clip(length / (self.upper - self.lower), 0, 1)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        length = q * (self.upper - self.lower)
        return self.upper - length if upper else self.lower + length

    def _logpdf(self, x: Floats) -> Floats:
        return within((self.lower <= x) & (x <= self.upper), -np.log(self.upper - self.lower))

    def moments(self) -> tuple[Floats, Floats]:
        return (self.lower + self.upper) / 2, (self.upper - self.lower) ** 2 / 12


UNIFORM = Definition(
    "Uniform",
    Uniform,
    {"lower": REAL, "upper": REAL},
    REAL,
    formulas={"lower": ("0",), "upper": ("1",)},
    bounds=("lower", "upper"),
    sufficient="bound",
)


@dataclass(frozen=True)
class Triangular(Distribution):
    lower: Floats
    upper: Floats
    c: Floats

    @property
    def _mirrored(self) -> "Triangular":
        return Triangular(-self.upper, -self.lower, -self.c)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        if upper:
            return self._mirrored.cdf(-x)
        x = np.clip(x, self.lower, self.upper)
        half_height = self.pdf(x) / 2
        return np.where(
            x < self.c, (x - self.lower) * half_height, 1 - (self.upper - x) * half_height
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        if upper:
            return -self._mirrored.ppf(q)
        width, rise, fall = self.upper - self.lower, self.c - self.lower, self.upper - self.c
        below = self.lower + np.sqrt(q * width * rise)
        return np.where(q * width < rise, below, self.upper - np.sqrt((1 - q) * width * fall))

    def _logpdf(self, x: Floats) -> Floats:
        end = np.where(x < self.c, self.lower, self.upper)
        share = np.where(x == self.c, 1, (x - end) / (self.c - end))
        inside = (self.lower <= x) & (x <= self.upper)
        return within(inside, np.log(2 * share / (self.upper - self.lower)))

    def moments(self) -> tuple[Floats, Floats]:
        rise, fall = self.c - self.lower, self.upper - self.c
        return self.c + (fall - rise) / 3, (rise**2 + rise * fall + fall**2) / 18


TRIANGULAR = Definition(
    "Triangular",
    Triangular,
    {"lower": REAL, "upper": REAL, "c": REAL},
    REAL,
    formulas={"lower": ("0",), "upper": ("1",), "c": ("0.5",)},
    bounds=("lower", "upper"),
)


@dataclass(frozen=True)
class Laplace(Distribution):
    mu: Floats
    b: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        z = (self.mu - x if upper else x - self.mu) / self.b
        return np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        z = np.where(q < 0.5, np.log(2 * q), -np.log(2 - 2 * q))
        return self.mu + (-1 if upper else 1) * self.b * z

    def _logpdf(self, x: Floats) -> Floats:
        return np.asarray(-np.abs(x - self.mu) / self.b - np.log(2 * self.b))

    def moments(self) -> tuple[Floats, Floats]:
        return self.mu, 2 * self.b**2


LAPLACE = Definition("Laplace", Laplace, {"mu": REAL, "b": POSITIVE}, REAL)


@dataclass(frozen=True)
class Logistic(Distribution):
    mu: Floats
    s: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.asarray(special.expit((self.mu - x if upper else x - self.mu) / self.s))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return np.asarray(self.mu + (-1 if upper else 1) * self.s * special.logit(q))

    def _logpdf(self, x: Floats) -> Floats:
        distance = np.abs(x - self.mu) / self.s
        return np.asarray(-distance - 2 * np.log1p(np.exp(-distance)) - np.log(self.s))

    def moments(self) -> tuple[Floats, Floats]:
        return self.mu, (np.pi * self.s) ** 2 / 3


LOGISTIC = Definition(
    "Logistic", Logistic, {"mu": REAL, "s": POSITIVE}, REAL, formulas={"mu": ("0",), "s": ("1",)}
)


@dataclass(frozen=True)
class Gumbel(Distribution):
    mu: Floats
    beta: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        log_below = -np.exp((self.mu - x) / self.beta)
        return -np.expm1(log_below) if upper else np.exp(log_below)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.mu - self.beta * np.log(-(np.log1p(-q) if upper else np.log(q)))

    def _logpdf(self, x: Floats) -> Floats:
        z = (self.mu - x) / self.beta
        return within(z < np.inf, z - np.exp(z) - np.log(self.beta))

    def moments(self) -> tuple[Floats, Floats]:
        return self.mu + np.euler_gamma * self.beta, (np.pi * self.beta) ** 2 / 6


GUMBEL = Definition("Gumbel", Gumbel, {"mu": REAL, "beta": POSITIVE}, REAL)


@dataclass(frozen=True)
class SkewNormal(Distribution):
    alpha: Floats
    mu: Floats
    sigma: Floats

    def _tail(self, x: Floats, upper: bool) -> Floats:
        if not upper:
            return SkewNormal(-self.alpha, -self.mu, self.sigma).sf(-x)
        z = (x - self.mu) / self.sigma
        plain = special.ndtr(-z)
        tail = np.clip(plain + 2 * special.owens_t(z, self.alpha), 0, 1, out=np.empty(z.shape))
        # On the short side, the two terms all but cancel.
        is_lost = (z > 0) & (tail < 1e-3 * plain)
        tail[is_lost] = np.exp(integrated_tail(self, x, is_lost))
        return tail

    def _logpdf(self, x: Floats) -> Floats:
        skew = special.log_ndtr(self.alpha * (x - self.mu) / self.sigma)
        return within(np.isfinite(x), np.log(2) + Normal(self.mu, self.sigma).logpdf(x) + skew)

    def moments(self) -> tuple[Floats, Floats]:
        shift = np.sqrt(2 / np.pi) * self.alpha / np.hypot(1, self.alpha)
        return self.mu + self.sigma * shift, self.sigma**2 * (1 - shift**2)


SKEW_NORMAL = Definition(
    "SkewNormal",
    SkewNormal,
    {"alpha": REAL, "mu": REAL, "sigma": POSITIVE, "tau": POSITIVE},
    REAL,
    formulas={"alpha": ("1",), "mu": ("0",), "sigma": SIGMA_FORMULAS},
    alternatives=("tau",),
)


@dataclass(frozen=True)
class Weibull(Distribution):
    alpha: Floats
    beta: Floats
    transform = Transform(0.0)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        hazard = (np.maximum(x, 0) / self.beta) ** self.alpha
        return np.exp(-hazard) if upper else -np.expm1(-hazard)

    def logsf(self, x: ArrayLike) -> Floats:
        return np.asarray(-((np.maximum(x, 0) / self.beta) ** self.alpha))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.beta * (-(np.log(q) if upper else np.log1p(-q))) ** (1 / self.alpha)

    def _logpdf(self, x: Floats) -> Floats:
        scaled = x / self.beta
        kernel = special.xlogy(self.alpha - 1, scaled) - scaled**self.alpha
        return within((x >= 0) & (x < np.inf), kernel + np.log(self.alpha / self.beta))

    def moments(self) -> tuple[Floats, Floats]:
        first, second = (special.gammaln(1 + order / self.alpha) for order in (1, 2))
        mean = self.beta * np.exp(first)
        return mean, mean**2 * np.expm1(second - 2 * first)


WEIBULL = Definition("Weibull", Weibull, SHAPES, POSITIVE)


@dataclass(frozen=True)
class TruncatedNormal(Distribution):
    mu: Floats
    sigma: Floats
    lower: Floats
    upper: Floats

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        """Return the untruncated log probability of an interval, by the more exact tail."""
        low, high = (low - self.mu) / self.sigma, (high - self.mu) / self.sigma
        less, more = (
            special.log_ndtr(np.minimum(low, -high)),
            special.log_ndtr(np.minimum(high, -low)),
        )
        return within(low < high, more + np.log(-np.expm1(less - more)))

    @property
    def _log_mass(self) -> Floats:
        return self._log_between(self.lower, self.upper)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        x = np.clip(x, self.lower, self.upper)
        ends = (x, self.upper) if upper else (self.lower, x)
        return np.exp(self._log_between(*ends) - self._log_mass)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        low, high = (self.lower - self.mu) / self.sigma, (self.upper - self.mu) / self.sigma
        shares = np.log(q), np.log1p(-q)
        below, above = shares[::-1] if upper else shares
        before = np.logaddexp(special.log_ndtr(low), below + self._log_mass)
        after = np.logaddexp(special.log_ndtr(-high), above + self._log_mass)
        z = np.where(before < after, special.ndtri_exp(before), -special.ndtri_exp(after))
        return np.asarray(np.clip(self.mu + self.sigma * z, self.lower, self.upper))

    def _logpdf(self, x: Floats) -> Floats:
        whole = Normal(self.mu, self.sigma).logpdf(x)
        return within((self.lower <= x) & (x <= self.upper), whole - self._log_mass)

    def moments(self) -> tuple[Floats, Floats]:
        ends = np.stack([self.lower, self.upper])
        heights = self.sigma**2 * self.pdf(ends)
        shift = heights[0] - heights[1]
        arms = np.where(heights > 0, (ends - self.mu) * heights, 0)
        return self.mu + shift, self.sigma**2 + arms[0] - arms[1] - shift**2


TRUNCATED_NORMAL = Definition(
    "TruncatedNormal",
    TruncatedNormal,
    {"mu": REAL, "sigma": POSITIVE, "lower": LIMIT, "upper": LIMIT, "tau": POSITIVE},
    REAL,
    formulas={"mu": ("0",), "sigma": SIGMA_FORMULAS, "lower": ("log(0)",), "upper": ("-log(0)",)},
    alternatives=("tau",),
    bounds=("lower", "upper"),
)
