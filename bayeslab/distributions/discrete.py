"""Distributions of counts."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.distributions.base import Cost, Distribution, existing, within
from bayeslab.distributions.continuous import ONE, SHAPES, Beta, Gamma
from bayeslab.distributions.definition import Definition, Events, Trials
from bayeslab.distributions.gammas import log_beta_ratio, log_choose, log_factorial, log_multichoose
from bayeslab.distributions.ranges import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    WHOLE,
    whole_from,
)

_MOST_SUMMED = 200_000
_BLOCK = 2_000_000
_LOGISTIC = {"p": ("1 / (1 + exp(-logit_p))",)}
_SCORES = np.linspace(-8, 8, 129)


def _is_count(k: Floats) -> Bools:
    return np.asarray((k >= 0) & (k % 1 == 0))


def _bounded(tail: Floats, k: Floats, most: Floats | float, upper: bool) -> Floats:
    """Return a tail, with its values outside 0 to `most` put right."""
    return np.where(k < 0, float(upper), np.where(k >= most, float(not upper), tail))


@dataclass(frozen=True)
class Binomial(Distribution):
    n: Floats
    p: Floats
    whole = True

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return _bounded(Beta(x + 1, self.n - x).tail(self.p, not upper), x, self.n, upper)

    def _logpdf(self, x: Floats) -> Floats:
        kernel = special.xlogy(x, self.p) + special.xlog1py(self.n - x, -self.p)
        return within(_is_count(x) & (x <= self.n), log_choose(self.n, x) + kernel)

    def moments(self) -> tuple[Floats, Floats]:
        return self.n * self.p, self.n * self.p * (1 - self.p)

    def draw(self, rng: np.random.Generator) -> Floats:
        return rng.binomial(self.n.astype(np.int64), self.p).astype(float)


BINOMIAL = Definition(
    "Binomial",
    lambda n, p, q=None: Binomial(n, p),
    {"n": COUNT, "p": PROBABILITY, "logit_p": REAL},
    COUNT,
    formulas=_LOGISTIC,
    alternatives=("logit_p",),
    bounds=(None, "n"),
    sufficient=Trials(
        lambda y, a: (y, a["n"] - y, log_choose(a["n"], y)),
        lambda alpha, beta, a: BetaBinomial(a["n"], alpha, beta),
    ),
)


@dataclass(frozen=True)
class Poisson(Distribution):
    mu: Floats
    whole = True

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return _bounded(Gamma(x + 1, np.ones(())).tail(self.mu, not upper), x, np.inf, upper)

    def _logpdf(self, x: Floats) -> Floats:
        return within(_is_count(x), special.xlogy(x, self.mu) - self.mu - special.gammaln(x + 1))

    def moments(self) -> tuple[Floats, Floats]:
        return self.mu, self.mu

    def draw(self, rng: np.random.Generator) -> Floats:
        return rng.poisson(self.mu).astype(float)


POISSON = Definition(
    "Poisson",
    Poisson,
    {"mu": NON_NEGATIVE},
    COUNT,
    sufficient=Events(
        "mu",
        lambda y, _: (y, 1.0, -log_factorial(y)),
        lambda alpha, beta, _: NegativeBinomial(alpha, 1 / beta),
    ),
)


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    """`start` plus the failures before `n` successes, at the given odds of a failure."""

    n: Floats
    odds: Floats
    start: int = 0
    whole = True

    def _tail(self, x: Floats, upper: bool) -> Floats:
        k = x - self.start
        tail = Beta(k + 1, self.n).tail(self.odds / (1 + self.odds), not upper)
        return _bounded(tail, k, np.inf, upper)

    def _logpdf(self, x: Floats) -> Floats:
        k = x - self.start
        kernel = special.xlogy(k, self.odds) - (self.n + k) * np.log1p(self.odds)
        return within(_is_count(k), log_multichoose(self.n, k) + kernel)

    def moments(self) -> tuple[Floats, Floats]:
        return self.start + self.n * self.odds, self.n * self.odds * (1 + self.odds)

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.asarray(self.start + rng.poisson(rng.gamma(self.n, self.odds)), dtype=float)


def _negative_binomial(p: Floats, n: Floats, q: Floats | None = None) -> NegativeBinomial:
    # As it nears a Poisson, p rounds to 1, and only its complement q still holds the mean.
    return NegativeBinomial(n, (1 - p if q is None else q) / p)


NEGATIVE_BINOMIAL = Definition(
    "NegativeBinomial",
    _negative_binomial,
    {"mu": POSITIVE, "alpha": POSITIVE, "p": PROBABILITY, "n": POSITIVE},
    COUNT,
    formulas={"n": ("alpha",), "p": ("alpha / (mu + alpha)", "n / (mu + n)")},
    alternatives=("mu", "alpha"),
    sufficient=Trials(
        lambda y, a: (a["n"], y, -np.log(y + a["n"]) - special.betaln(a["n"], y + 1)),
        lambda alpha, beta, a: BetaNegativeBinomial(a["n"], alpha, beta),
    ),
)
GEOMETRIC = Definition(
    "Geometric",
    lambda p: NegativeBinomial(ONE, (1 - p) / p, start=1),
    {"p": PROBABILITY},
    whole_from(1),
    sufficient=Trials(
        lambda y, _: (1.0, y - 1, 0.0),
        lambda alpha, beta, _: BetaNegativeBinomial(ONE, alpha, beta, start=1),
    ),
)


@dataclass(frozen=True)
class _BetaCount(Distribution):
    """A count of trials whose chance of success has a Beta distribution."""

    n: Floats
    alpha: Floats
    beta: Floats
    whole = True

    def _summed(self, first: Floats, last: Floats) -> Floats:
        shape = np.broadcast_shapes(first.shape, last.shape, self.shape)
        total, longest = np.zeros(shape), int(np.nan_to_num(last - first).max(initial=-1)) + 1
        stride = max(1, _BLOCK // max(total.size, 1))
        for start in range(0, longest, stride):
            k = first + np.arange(start, min(start + stride, longest)).reshape(
                -1, *[1] * len(shape)
            )
            total += np.where(k <= last, self.pdf(k), 0).sum(0)
        return np.minimum(total, 1)

    def _chance_below(self, other: Beta) -> Floats:
        """Return the probability that the chance of success is below a draw of `other`."""
        own = Beta(self.alpha, self.beta)
        q = special.ndtr(_SCORES).reshape(-1, *[1] * max(len(other.shape), len(self.shape)))
        # Integrate over the narrower of the two, along which the other's tail is smooth.
        terms = np.where(own.var() < other.var(), other.sf(own.ppf(q)), own.cdf(other.ppf(q)))
        return np.tensordot(special.softmax(-(_SCORES**2) / 2), terms, 1)


@dataclass(frozen=True)
class BetaBinomial(_BetaCount):
    def _tail(self, x: Floats, upper: bool) -> Floats:
        if self.n.max(initial=0) <= _MOST_SUMMED:
            k = np.clip(x, -1, self.n)
            tail = self._summed(k + 1, self.n) if upper else self._summed(np.zeros(()), k)
        else:
            below = self._chance_below(Beta(x + 1, self.n - x))
            tail = 1 - below if upper else below
        return _bounded(tail, x, self.n, upper)

    def _logpdf(self, x: Floats) -> Floats:
        ratio = log_beta_ratio(self.alpha, self.beta, x, self.n - x)
        return within(_is_count(x) & (x <= self.n), log_choose(self.n, x) + ratio)

    def moments(self) -> tuple[Floats, Floats]:
        mean, variance = Beta(self.alpha, self.beta).moments()
        return self.n * mean, self.n * variance * (self.alpha + self.beta + self.n)

    def draw(self, rng: np.random.Generator) -> Floats:
        return Binomial(self.n, rng.beta(self.alpha, self.beta)).draw(rng)


BETA_BINOMIAL = Definition(
    "BetaBinomial", BetaBinomial, SHAPES | {"n": COUNT}, COUNT, bounds=(None, "n")
)


@dataclass(frozen=True)
class BetaNegativeBinomial(_BetaCount):
    start: int = 0

    def _tail(self, x: Floats, upper: bool) -> Floats:
        k = x - self.start
        if np.all(k <= _MOST_SUMMED):
            above = 1 - self._summed(np.zeros(()), x)
        else:
            above = self._chance_below(Beta(self.n, k + 1))
        return _bounded(above if upper else 1 - above, k, np.inf, upper)

    def _logpdf(self, x: Floats) -> Floats:
        k = x - self.start
        ratio = log_beta_ratio(self.alpha, self.beta, self.n, k)
        return within(_is_count(k), log_multichoose(self.n, k) + ratio)

    def moments(self) -> tuple[Floats, Floats]:
        n, a, b = self.n, self.alpha, self.beta
        variance = n * b * (n + a - 1) * (b + a - 1) / ((a - 2) * (a - 1) ** 2)
        return existing(a > 1, self.start + n * b / (a - 1)), existing(a > 2, variance)


@dataclass(frozen=True)
class DiscreteUniform(Distribution):
    lower: Floats
    upper: Floats
    whole = True

    @property
    def _size(self) -> Floats:
        return self.upper - self.lower + 1

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.clip((self.upper - x if upper else x - self.lower + 1) / self._size, 0, 1)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        steps = q * self._size
        value = self.upper - np.floor(steps) if upper else self.lower + np.ceil(steps) - 1
        return np.clip(value, self.lower, self.upper)

    def _logpdf(self, x: Floats) -> Floats:
        return within(_is_count(x - self.lower) & (x <= self.upper), -np.log(self._size))

    def moments(self) -> tuple[Floats, Floats]:
        return (self.lower + self.upper) / 2, (self._size**2 - 1) / 12


DISCRETE_UNIFORM = Definition(
    "DiscreteUniform",
    DiscreteUniform,
    {"lower": WHOLE, "upper": WHOLE},
    WHOLE,
    bounds=("lower", "upper"),
)


@dataclass(frozen=True)
class Indicator(Distribution):
    """1 with probability `p`, and else 0."""

    p: Floats
    whole = True

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return _bounded(self.p if upper else 1 - self.p, x, 1, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return np.asarray(q < self.p if upper else q > 1 - self.p, dtype=float)

    def _logpdf(self, x: Floats) -> Floats:
        return within((x == 0) | (x == 1), np.log(np.where(x == 1, self.p, 1 - self.p)))

    def moments(self) -> tuple[Floats, Floats]:
        return self.p, self.p * (1 - self.p)

    def draw(self, rng: np.random.Generator) -> Floats:
        return (rng.random(self.shape) < self.p).astype(float)


BERNOULLI = Definition(
    "Bernoulli",
    Indicator,
    {"p": PROBABILITY, "logit_p": REAL},
    FLAG,
    formulas=_LOGISTIC,
    alternatives=("logit_p",),
    sufficient=Trials(
        lambda y, _: (y, 1.0 - y, 0.0), lambda alpha, beta, _: Indicator(alpha / (alpha + beta))
    ),
)


@dataclass(frozen=True)
class Finite(Distribution):
    """A batch of one axis, whose entries take the same few values."""

    values: Floats
    """In rising order."""
    chances: Floats
    """Shape (entries, values)."""

    def __post_init__(self) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:
        return self.chances.shape[:1]

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    def take(self, entries: Ints) -> "Finite":
        return Finite(self.values, self.chances[entries])

    def _tails(self, upper: bool) -> Floats:
        """Return the mass below, or from, each value and infinity: shape (entries, values + 1)."""
        ordered = self.chances[:, ::-1] if upper else self.chances
        sums = np.minimum(np.pad(ordered, [(0, 0), (1, 0)]).cumsum(1), 1)
        sums[:, -1] = 1
        return sums[:, ::-1] if upper else sums

    def _tail(self, x: Floats, upper: bool) -> Floats:
        places = np.searchsorted(self.values, x, "right")
        return self._tails(upper)[np.arange(len(self.chances)), places]

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # A sum of chances that should equal q, such as 3 of 6 even states, may round below it.
        tails, q = self._tails(upper)[:, 1:], q[..., None]
        passed = tails <= q * (1 + 1e-12) if upper else tails >= q * (1 - 1e-12)
        return self.values[passed.argmax(-1)]

    def _logpdf(self, x: Floats) -> Floats:
        places = np.minimum(np.searchsorted(self.values, x), len(self.values) - 1)
        chances = self.chances[np.arange(len(self.chances)), places]
        return within(self.values[places] == x, np.log(chances))

    def moments(self) -> tuple[Floats, Floats]:
        mean = self.chances @ self.values
        return mean, (self.chances * (self.values - mean[:, None]) ** 2).sum(1)
