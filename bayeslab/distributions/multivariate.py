"""Distributions of vectors and matrices. Their fields and values have leading batch axes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats
from bayeslab.distributions.continuous import SHAPES, InverseGamma
from bayeslab.distributions.definition import Definition
from bayeslab.distributions.ranges import (
    COUNT,
    COUNTS,
    COVARIANCE,
    CUTPOINTS,
    POSITIVE,
    REAL,
    SIMPLEX,
    STATE,
    VECTOR,
    WEIGHTS,
    WORDS,
)

CATEGORICAL = Definition(
    "Categorical",
    None,
    {"p": SIMPLEX, "logit_p": VECTOR},
    STATE,
    substitutes={"p": "logit_p"},
    sufficient="tally",
)
ORDERED_LOGISTIC = Definition(
    "OrderedLogistic",
    None,
    {"eta": REAL, "cutpoints": CUTPOINTS},
    STATE,
    sufficient="tally",
    use="likelihood",
)
ORDERED_PROBIT = replace(
    ORDERED_LOGISTIC,
    name="OrderedProbit",
    ranges={**ORDERED_LOGISTIC.ranges, "sigma": POSITIVE},
    formulas={"sigma": ("1",)},
)
MULTINOMIAL = Definition(
    "Multinomial", None, {"n": COUNT, "p": SIMPLEX}, COUNTS, sufficient="tally", use="likelihood"
)
BAG_OF_WORDS = Definition(
    "Words", None, {"p": SIMPLEX}, WORDS, sufficient="tally", use="likelihood"
)


def log_gamma_draws(shape: Floats, rng: np.random.Generator) -> Floats:
    """Return logs of standard Gamma draws, which stay finite where the draws would underflow."""
    if shape.min(initial=1) >= 0.5:
        return np.log(rng.standard_gamma(shape))
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def sums_before(a: Floats) -> Floats:
    """Return the sum of the earlier items along the last axis."""
    return np.concatenate([np.zeros_like(a[..., :1]), np.cumsum(a[..., :-1], axis=-1)], axis=-1)


@dataclass(frozen=True)
class Dirichlet:
    a: Floats

    def logpdf(self, *values: Floats) -> Floats:
        # As a chain of two-state terms, which stay exact where a count dwarfs the others.
        log_beta = special.betaln(self.a[..., 1:], sums_before(self.a)[..., 1:]).sum(-1)
        return np.asarray(special.xlogy(self.a - 1, *values).sum(-1) - log_beta)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (special.softmax(log_gamma_draws(self.a, rng), axis=-1),)


DIRICHLET = Definition("Dirichlet", Dirichlet, {"a": WEIGHTS}, SIMPLEX, use="prior")


@dataclass(frozen=True)
class MvNormal:
    mu: Floats
    cov: Floats

    def logpdf(self, *values: Floats) -> Floats:
        root = la.cholesky(self.cov).mT
        white = la.times(la.inverse(root).mT, values[0] - self.mu)
        return np.asarray(-(white**2 + np.log(2 * np.pi)).sum(-1) / 2 - la.log_determinant(root))

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (self.mu + la.times(la.cholesky(self.cov), rng.standard_normal(self.mu.shape)),)


MV_NORMAL = Definition(
    "MvNormal",
    lambda mu, cov=None, tau=None: MvNormal(mu, la.covariance_inverse(tau) if cov is None else cov),
    {"mu": VECTOR, "cov": COVARIANCE, "tau": COVARIANCE},
    VECTOR,
    formulas={"mu": ("0",)},
    substitutes={"cov": "tau"},
    sufficient="vector",
)


@dataclass(frozen=True)
class InverseWishart:
    nu: Floats
    psi: Floats

    @property
    def width(self) -> int:
        return int(self.psi.shape[-1])

    @property
    def log_normaliser(self) -> Floats:
        is_proper = self.nu > self.width - 1
        gammas = special.multigammaln(np.where(is_proper, self.nu, self.width) / 2, self.width)
        return np.where(
            is_proper, gammas - self.nu / 2 * np.linalg.slogdet(self.psi / 2)[1], np.nan
        )

    def logpdf(self, *values: Floats) -> Floats:
        (covariance,) = values
        trace = (la.covariance_inverse(covariance) * self.psi).sum((-1, -2))
        kernel = (self.nu + self.width + 1) * np.linalg.slogdet(covariance)[1] + trace
        return np.asarray(-kernel / 2 - self.log_normaliser)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (la.gram(self.draw_root(rng)),)

    def draw_root(self, rng: np.random.Generator) -> Floats:
        """Return R such that R'R is a draw, by Bartlett's decomposition of its inverse."""
        bartlett = np.triu(rng.standard_normal(self.psi.shape), 1)
        squares = rng.chisquare(self.nu[..., None] - np.arange(self.width))
        bartlett += np.sqrt(squares)[..., None] * np.eye(self.width)
        return np.asarray((np.linalg.cholesky(self.psi) @ la.inverse(bartlett)).mT)


INVERSE_WISHART = Definition(
    "InverseWishart", InverseWishart, {"nu": POSITIVE, "psi": COVARIANCE}, COVARIANCE, use="prior"
)


@dataclass(frozen=True)
class Wishart(InverseWishart):
    """The inverse of an InverseWishart with the same `nu` and `psi`."""

    @classmethod
    def build(cls, nu: Floats, V: Floats) -> Self:  # noqa: N803 (PyMC's name)
        return cls(nu, np.linalg.inv(V))

    def logpdf(self, *values: Floats) -> Floats:
        (precision,) = values
        kernel = (self.nu - self.width - 1) * np.linalg.slogdet(precision)[1]
        return np.asarray((kernel - (precision * self.psi).sum((-1, -2))) / 2 - self.log_normaliser)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (la.gram(np.linalg.inv(self.draw_root(rng)).mT),)


WISHART = Definition(
    "Wishart", Wishart.build, {"nu": POSITIVE, "V": COVARIANCE}, COVARIANCE, use="prior"
)


@dataclass(frozen=True)
class NormalInverseGamma:
    """Given the variance, the coefficients are Normal with precision R'R / variance."""

    mu: Floats
    root: Floats
    alpha: Floats
    beta: Floats

    @classmethod
    def build(cls, mu: Floats, kappa: Floats, alpha: Floats, beta: Floats) -> Self:
        """Return the prior whose arguments have the shape (batch, cells), or that and terms."""
        mu, kappa, alpha, beta = (x.reshape(*x.shape[:2], -1) for x in (mu, kappa, alpha, beta))
        root = np.sqrt(kappa)[..., None] * np.eye(kappa.shape[-1])
        return cls(mu, root, alpha[..., 0], beta[..., 0])

    def logpdf(self, *values: Floats) -> Floats:
        coefficients, variance = values
        gap = la.times(self.root, coefficients.reshape(*variance.shape, -1) - self.mu)
        normal = -0.5 * ((gap**2).sum(-1) / variance + gap.shape[-1] * np.log(2 * np.pi * variance))
        spread = InverseGamma(self.alpha, self.beta).logpdf(variance)
        return np.asarray(normal + la.log_determinant(self.root) + spread)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        variance = 1 / (np.exp(log_gamma_draws(self.alpha, rng)) / self.beta)
        noise = la.times(la.inverse(self.root), rng.standard_normal(self.mu.shape))
        return self.mu + noise * np.sqrt(variance)[..., None], variance


NORMAL_INVERSE_GAMMA = Definition(
    "NormalInverseGamma",
    NormalInverseGamma.build,
    {"mu": REAL, "kappa": POSITIVE} | SHAPES,
    REAL,
    second_support=POSITIVE,
    use="prior",
)


@dataclass(frozen=True)
class NormalInverseWishart:
    mu: Floats
    kappa: Floats
    nu: Floats
    psi: Floats

    def logpdf(self, *values: Floats) -> Floats:
        mean, covariance = values
        centre = MvNormal(self.mu, covariance / self.kappa[..., None, None]).logpdf(mean)
        return centre + InverseWishart(self.nu, self.psi).logpdf(covariance)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        root = InverseWishart(self.nu, self.psi).draw_root(rng)
        noise = la.times(root.mT, rng.standard_normal(self.mu.shape))
        return self.mu + noise / np.sqrt(self.kappa)[..., None], la.gram(root)


NORMAL_INVERSE_WISHART = Definition(
    "NormalInverseWishart",
    NormalInverseWishart,
    {"mu": VECTOR, "kappa": POSITIVE, "nu": POSITIVE, "psi": COVARIANCE},
    VECTOR,
    second_support=COVARIANCE,
    use="prior",
)
