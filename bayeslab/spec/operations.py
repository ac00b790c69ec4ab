"""What each operator and function does, for NumPy and for any namespace that spells it alike."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

_ROOT_2 = math.sqrt(2)


def _truth(test: Any) -> Any:
    return test.astype("float64")


def _equal(a: Any, b: Any) -> Any:
    # A symbolic tensor's == compares identity.
    return _truth((a <= b) & (a >= b))


def _nonzero(a: Any) -> Any:
    return _truth(abs(a) > 0)


def _special(xp: Any) -> Any:
    return special if xp is np else xp


def _softplus(xp: Any, a: Any) -> Any:
    return np.logaddexp(0, a) if xp is np else xp.softplus(a)


def _probit_log_odds(xp: Any, a: Any) -> Any:
    """Return logit(invprobit(a)), from the log of the lesser tail, which never underflows."""
    sign = xp.where(a < 0, -1.0, 1.0)
    tail = xp.log(_special(xp).erfcx(sign * a / _ROOT_2) / 2) - a**2 / 2
    return sign * (xp.log1p(-xp.exp(tail)) - tail)


OPERATIONS: Mapping[str, tuple[int, Callable[..., Any]]] = {
    "+": (2, lambda _, a, b: a + b),
    "-": (2, lambda _, a, b: a - b),
    "*": (2, lambda _, a, b: a * b),
    "/": (2, lambda _, a, b: a / b),
    "**": (2, lambda _, a, b: a**b),
    "neg": (1, lambda _, a: -a),
    "<": (2, lambda _, a, b: _truth(a < b)),
    "<=": (2, lambda _, a, b: _truth(a <= b)),
    ">": (2, lambda _, a, b: _truth(a > b)),
    ">=": (2, lambda _, a, b: _truth(a >= b)),
    "==": (2, lambda _, a, b: _equal(a, b)),
    "!=": (2, lambda _, a, b: 1 - _equal(a, b)),
    "and": (2, lambda _, a, b: _nonzero(a) * _nonzero(b)),
    "or": (2, lambda xp, a, b: xp.maximum(_nonzero(a), _nonzero(b))),
    "not": (1, lambda _, a: 1 - _nonzero(a)),
    "log": (1, lambda xp, a: xp.log(a)),
    "log10": (1, lambda xp, a: xp.log10(a)),
    "log1p": (1, lambda xp, a: xp.log1p(a)),
    "exp": (1, lambda xp, a: xp.exp(a)),
    "sqrt": (1, lambda xp, a: xp.sqrt(a)),
    "abs": (1, lambda _, a: abs(a)),
    "min": (2, lambda xp, a, b: xp.minimum(a, b)),
    "max": (2, lambda xp, a, b: xp.maximum(a, b)),
    "where": (3, lambda xp, test, a, b: xp.where(abs(test) > 0, a, b)),
    **dict.fromkeys(("invlogit", "sigmoid"), (1, lambda xp, a: _special(xp).expit(a))),
    "logit": (1, lambda xp, a: xp.log(a) - xp.log1p(-a)),
    **dict.fromkeys(("invprobit", "Phi"), (1, lambda xp, a: _special(xp).erfc(-a / _ROOT_2) / 2)),
    "probit": (1, lambda xp, a: -_ROOT_2 * _special(xp).erfcinv(2 * a)),
    "softplus": (1, _softplus),
    "probit_log_odds": (1, _probit_log_odds),
}
"""The number of operands and the operation, which takes the namespace first."""

INTERNAL = frozenset({"softplus", "probit_log_odds"})
"""The operations that only `spec.links` writes."""

TESTS = frozenset({"<", "<=", ">", ">=", "==", "!=", "and", "or", "not"})
"""The operations whose result is 0 or 1."""
