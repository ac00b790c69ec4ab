"""Log survival functions that PyMC lacks, or takes from a log CDF that has rounded to 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import normal_lccdf
from pymc.logprob.abstract import _logccdf, _logcdf

from bayeslab.spec.evaluation import Tensor

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def _student_t(z: Tensor, nu: Tensor) -> Tensor:
    lesser = pt.betainc(nu / 2, 0.5, nu / (nu + z**2)) / 2
    return pt.log(pt.where(z > 0, lesser, 1 - lesser))


def _skew_normal(z: Tensor, alpha: Tensor) -> Tensor:
    """Return it from Owen's T, or far out on the short side from Craig's integral for that."""
    is_short = (z > 0) & (alpha * z < -2)
    plain = pt.erfc(z / np.sqrt(2)) / 2 + 2 * pt.owens_t(z, alpha)
    half = (np.pi / 2 + pt.arctan(alpha))[..., None] / 2
    exponents = -((z[..., None] / pt.sin(half * (_ROOTS + 1))) ** 2) / 2
    short = pt.logsumexp(exponents + pt.log(half * _WEIGHTS / np.pi), axis=-1)
    return pt.where(is_short, short, pt.log(pt.where(is_short, 1, plain)))


_LOG_SURVIVALS: dict[Any, Callable[..., Tensor]] = {
    pm.Exponential: lambda x, scale: -pt.maximum(x, 0) / scale,
    pm.Gamma: lambda x, alpha, scale: pt.log(pt.gammaincc(alpha, x / scale)),
    pm.HalfNormal: lambda x, mu, sigma: np.log(2) + normal_lccdf(mu, sigma, x),
    pm.HalfStudentT: lambda x, nu, sigma: np.log(2) + _student_t(x / sigma, nu),
    pm.Logistic: lambda x, mu, s: -pt.softplus((x - mu) / s),
    pm.SkewNormal: lambda x, mu, sigma, alpha: _skew_normal((x - mu) / sigma, alpha),
    pm.StudentT: lambda x, nu, mu, sigma: _student_t((x - mu) / sigma, nu),
    pm.Weibull: lambda x, alpha, beta: -((pt.maximum(x, 0) / beta) ** alpha),
}


def register_survivals() -> None:
    for family, survival in _LOG_SURVIVALS.items():

        def logccdf(
            op: object, x: Tensor, *inputs: Tensor, of: Callable[..., Tensor] = survival
        ) -> Tensor:
            return of(x, *inputs[2:])

        _logccdf.register(family.rv_type)(logccdf)
        # `pm.Censored` asks for the log CDF even where it has no lower bound.
        if family.rv_type not in _logcdf.registry:
            _logcdf.register(family.rv_type)(lambda *given, of=logccdf: pt.log1mexp(of(*given)))
