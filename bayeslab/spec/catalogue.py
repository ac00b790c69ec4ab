"""The distributions that a spec may name: their arguments, in PyMC's order, and their support."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bayeslab.common.arrays import Bools, Floats


@dataclass(frozen=True)
class Range:
    """The values that an argument or an observation may take."""

    words: str
    holds: Callable[[Floats], Bools]
    rank: int = 0
    """How many axes one value has."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    whole: bool = False


def _is_covariance(matrix: Floats) -> Bools:
    matrix = np.nan_to_num(matrix, nan=-1.0, posinf=-1.0)
    symmetric = np.isclose(matrix, np.swapaxes(matrix, -1, -2), rtol=1e-9, atol=0).all((-1, -2))
    # On the scale of correlations, so that columns in very different units do not look singular.
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    least = np.linalg.eigvalsh(matrix / scale[..., None] / scale[..., None, :])[..., 0]
    return np.asarray(symmetric & (least > 1e-14))


def _whole_from(least: int) -> Range:
    words = f"a whole number, {least} or more"

    def holds(x: Floats) -> Bools:
        return np.asarray((x >= least) & (x < np.inf) & (np.floor(x) == x))

    return Range(words, holds, bounds=(least, np.inf), whole=True)


REAL = Range("a finite number", np.isfinite)
LIMIT = Range("a number", lambda x: ~np.isnan(x))
POSITIVE = Range("greater than 0", lambda x: (x > 0) & (x < np.inf), bounds=(0, np.inf))
NON_NEGATIVE = Range("0 or more", lambda x: (x >= 0) & (x < np.inf), bounds=(0, np.inf))
PROBABILITY = Range("from 0 to 1", lambda x: (x >= 0) & (x <= 1), bounds=(0, 1))
FRACTION = Range("strictly between 0 and 1", lambda x: (x > 0) & (x < 1), bounds=(0, 1))
FLAG = Range("0 or 1", lambda x: (x == 0) | (x == 1), bounds=(0, 1), whole=True)
WHOLE = Range("a whole number", lambda x: np.isfinite(x) & (np.floor(x) == x), whole=True)
COUNT = _whole_from(0)
STATE = Range("a state", COUNT.holds, whole=True)
COUNTS = Range(COUNT.words, COUNT.holds, rank=1, whole=True)
VECTOR = Range(REAL.words, REAL.holds, rank=1)
WEIGHTS = Range(POSITIVE.words, POSITIVE.holds, rank=1)
SIMPLEX = Range(
    "probabilities that add up to 1",
    lambda p: (p >= 0).all(-1) & (np.abs(p.sum(-1) - 1) < 1e-9),
    rank=1,
)
COVARIANCE = Range("a symmetric, positive definite matrix", _is_covariance, rank=2)


@dataclass(frozen=True)
class Signature:
    ranges: Mapping[str, Range]
    """Every argument that may be written, in positional order."""
    support: tuple[Range, ...]
    """The range of the value; a joint prior has two."""
    formulas: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The ways to get an argument that was not written, the first that fits being used."""
    alternatives: tuple[str, ...] = ()
    """The arguments that only the formulas read."""
    use: Literal["prior", "likelihood", "either"] = "either"

    @property
    def canonical(self) -> tuple[str, ...]:
        return tuple(name for name in self.ranges if name not in self.alternatives)


_SIGMA = ("tau ** -0.5", "sqrt(variance)", "1")
_NORMAL = {"mu": REAL, "sigma": POSITIVE, "tau": POSITIVE, "variance": POSITIVE}
_SHAPES = {"alpha": POSITIVE, "beta": POSITIVE}
_LOGISTIC = {"p": ("1 / (1 + exp(-logit_p))",)}
_UNCENSORED = {"censored": ("0",)}


def _normal(support: Range) -> Signature:
    return Signature(_NORMAL, (support,), {"mu": ("0",), "sigma": _SIGMA}, ("tau", "variance"))


CATALOGUE: Mapping[str, Signature] = {
    "Bernoulli": Signature({"p": PROBABILITY, "logit_p": REAL}, (FLAG,), _LOGISTIC, ("logit_p",)),
    "Beta": Signature(
        _SHAPES | {"mu": FRACTION, "sigma": POSITIVE, "nu": POSITIVE},
        (FRACTION,),
        {
            "alpha": ("mu * nu", "mu * (mu * (1 - mu) / sigma ** 2 - 1)"),
            "beta": ("(1 - mu) * nu", "(1 - mu) * (mu * (1 - mu) / sigma ** 2 - 1)"),
        },
        ("mu", "sigma", "nu"),
    ),
    "BetaBinomial": Signature(_SHAPES | {"n": COUNT}, (COUNT,), use="likelihood"),
    "Binomial": Signature(
        {"n": COUNT, "p": PROBABILITY, "logit_p": REAL},
        (COUNT,),
        _LOGISTIC,
        ("logit_p",),
        "likelihood",
    ),
    "Categorical": Signature({"p": SIMPLEX}, (STATE,)),
    "Cauchy": Signature({"alpha": REAL, "beta": POSITIVE}, (REAL,)),
    "ChiSquared": Signature({"nu": POSITIVE}, (POSITIVE,)),
    "Dirichlet": Signature({"a": WEIGHTS}, (SIMPLEX,), use="prior"),
    "DiscreteUniform": Signature({"lower": WHOLE, "upper": WHOLE}, (WHOLE,)),
    "Exponential": Signature(
        {"lam": POSITIVE, "scale": POSITIVE, "censored": FLAG},
        (NON_NEGATIVE,),
        {"lam": ("1 / scale", "1")} | _UNCENSORED,
        ("scale",),
    ),
    "Gamma": Signature(
        _SHAPES | {"mu": POSITIVE, "sigma": POSITIVE},
        (POSITIVE,),
        {"alpha": ("mu ** 2 / sigma ** 2",), "beta": ("mu / sigma ** 2",)},
        ("mu", "sigma"),
    ),
    "Geometric": Signature({"p": PROBABILITY}, (_whole_from(1),), use="likelihood"),
    "Gumbel": Signature({"mu": REAL, "beta": POSITIVE}, (REAL,)),
    "HalfCauchy": Signature({"beta": POSITIVE}, (NON_NEGATIVE,)),
    "HalfNormal": Signature(
        {"sigma": POSITIVE, "tau": POSITIVE}, (NON_NEGATIVE,), {"sigma": _SIGMA}, ("tau",)
    ),
    "HalfStudentT": Signature(
        {"nu": POSITIVE, "sigma": POSITIVE, "lam": POSITIVE},
        (NON_NEGATIVE,),
        {"sigma": ("lam ** -0.5", "1")},
        ("lam",),
    ),
    "InverseGamma": Signature(
        _SHAPES | {"mu": POSITIVE, "sigma": POSITIVE},
        (POSITIVE,),
        {"alpha": ("2 + mu ** 2 / sigma ** 2",), "beta": ("mu * (1 + mu ** 2 / sigma ** 2)", "1")},
        ("mu", "sigma"),
    ),
    "InverseWishart": Signature({"nu": POSITIVE, "psi": COVARIANCE}, (COVARIANCE,), use="prior"),
    "Laplace": Signature({"mu": REAL, "b": POSITIVE}, (REAL,)),
    "Logistic": Signature({"mu": REAL, "s": POSITIVE}, (REAL,), {"mu": ("0",), "s": ("1",)}),
    "LogitNormal": _normal(FRACTION),
    "LogNormal": _normal(POSITIVE),
    "Multinomial": Signature({"n": COUNT, "p": SIMPLEX}, (COUNTS,), use="likelihood"),
    "MvNormal": Signature(
        {"mu": VECTOR, "cov": COVARIANCE, "tau": COVARIANCE}, (VECTOR,), {"mu": ("0",)}
    ),
    "NegativeBinomial": Signature(
        {"mu": POSITIVE, "alpha": POSITIVE, "p": PROBABILITY, "n": POSITIVE},
        (COUNT,),
        {"n": ("alpha",), "p": ("alpha / (mu + alpha)", "n / (mu + n)")},
        ("mu", "alpha"),
        "likelihood",
    ),
    "Normal": _normal(REAL),
    "NormalInverseGamma": Signature(
        {"mu": REAL, "kappa": POSITIVE} | _SHAPES, (REAL, POSITIVE), use="prior"
    ),
    "NormalInverseWishart": Signature(
        {"mu": VECTOR, "kappa": POSITIVE, "nu": POSITIVE, "psi": COVARIANCE},
        (VECTOR, COVARIANCE),
        use="prior",
    ),
    "Pareto": Signature({"alpha": POSITIVE, "m": POSITIVE}, (POSITIVE,)),
    "Poisson": Signature({"mu": NON_NEGATIVE}, (COUNT,), use="likelihood"),
    "StudentT": Signature(
        {"nu": POSITIVE, "mu": REAL, "sigma": POSITIVE, "lam": POSITIVE},
        (REAL,),
        {"mu": ("0",), "sigma": ("lam ** -0.5", "1")},
        ("lam",),
    ),
    "Triangular": Signature(
        {"lower": REAL, "upper": REAL, "c": REAL},
        (REAL,),
        {"lower": ("0",), "upper": ("1",), "c": ("0.5",)},
    ),
    "TruncatedNormal": Signature(
        {"mu": REAL, "sigma": POSITIVE, "lower": LIMIT, "upper": LIMIT, "tau": POSITIVE},
        (REAL,),
        {"mu": ("0",), "sigma": _SIGMA, "lower": ("log(0)",), "upper": ("-log(0)",)},
        ("tau",),
    ),
    "Uniform": Signature(
        {"lower": REAL, "upper": REAL}, (REAL,), {"lower": ("0",), "upper": ("1",)}
    ),
    "Weibull": Signature(_SHAPES | {"censored": FLAG}, (POSITIVE,), _UNCENSORED),
    "Wishart": Signature({"nu": POSITIVE, "V": COVARIANCE}, (COVARIANCE,), use="prior"),
    "Words": Signature({"p": SIMPLEX}, (COUNTS,), use="likelihood"),
}
