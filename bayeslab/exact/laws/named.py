"""The law of each scalar distribution that a spec may name."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.links import Link
from bayeslab.exact.laws import continuous, discrete, elementary
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.continuous import Gamma, Normal, StudentT
from bayeslab.exact.laws.transformed import Half, Linked
from bayeslab.spec.records import Distribution

_ZERO, _ONE = np.zeros(()), np.ones(())


_LAWS: Mapping[str, Callable[..., Law]] = {
    "Bernoulli": discrete.Indicator,
    "Beta": continuous.Beta,
    "BetaBinomial": discrete.BetaBinomial,
    "Binomial": discrete.Binomial,
    "Cauchy": lambda alpha, beta: StudentT(_ONE, alpha, beta),
    "ChiSquared": lambda nu: Gamma(nu / 2, _ONE / 2),
    "DiscreteUniform": discrete.DiscreteUniform,
    "Exponential": lambda lam: Gamma(_ONE, lam),
    "Gamma": Gamma,
    "Geometric": lambda p: discrete.NegativeBinomial(_ONE, (1 - p) / p, start=1),
    "Gumbel": elementary.Gumbel,
    "HalfCauchy": lambda beta: Half(StudentT(_ONE, _ZERO, beta)),
    "HalfNormal": lambda sigma: Half(Normal(_ZERO, sigma)),
    "HalfStudentT": lambda nu, sigma: Half(StudentT(nu, _ZERO, sigma)),
    "InverseGamma": continuous.InverseGamma,
    "Laplace": elementary.Laplace,
    "Logistic": elementary.Logistic,
    "LogitNormal": lambda mu, sigma: on_scale_of("LogitNormal", Normal(mu, sigma)),
    "LogNormal": lambda mu, sigma: on_scale_of("LogNormal", Normal(mu, sigma)),
    "NegativeBinomial": lambda p, n, q=None: discrete.NegativeBinomial(
        n, (1 - p if q is None else q) / p
    ),
    "Normal": Normal,
    "Pareto": continuous.Pareto,
    "Poisson": discrete.Poisson,
    "StudentT": StudentT,
    "Triangular": elementary.Triangular,
    "TruncatedNormal": elementary.TruncatedNormal,
    "Uniform": elementary.Uniform,
    "Weibull": elementary.Weibull,
}


def on_scale_of(likelihood: str, law: Law) -> Law:
    """The law of an observation, from that of its log or logit if the likelihood takes one."""
    links = {"LogNormal": Link(0.0), "LogitNormal": Link(0.0, 1.0)}
    return Linked(law, links[likelihood]) if likelihood in links else law


def law_of(name: str, arguments: Mapping[str, Any]) -> Law:
    """The law of a value before any censoring."""
    with np.errstate(all="ignore"):
        return _LAWS[name](**{k: np.asarray(v) for k, v in arguments.items() if k != "censored"})


def in_range(distribution: Distribution, arguments: Mapping[str, Any]) -> Bools:
    """Where scalar arguments are all allowed."""
    allowed: Any = True
    for name, within in distribution.signature.ranges.items():
        if name in arguments and not within.rank:
            allowed = allowed & within.holds(arguments[name])
    return np.asarray(allowed)


def log_chance(law: Law, x: Floats, censored: Any = 0) -> Floats:
    """The log density of a value, or of surviving past it where it is censored."""
    if not np.any(censored):
        return law.logpdf(x)
    with np.errstate(divide="ignore"):
        return np.where(censored, np.log(law.sf(x)), law.logpdf(x))


def row_density(distribution: Distribution, arguments: Mapping[str, Any], x: Floats) -> Floats:
    density = log_chance(law_of(distribution.name, arguments), x, arguments.get("censored", 0))
    return np.where(in_range(distribution, arguments), density, -np.inf)
