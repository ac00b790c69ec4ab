"""What each operator and function does, for NumPy and for any namespace that spells it alike."""

from collections.abc import Callable, Mapping
from typing import Any


def _truth(test: Any) -> Any:
    return test.astype("float64")


def _equal(a: Any, b: Any) -> Any:
    # A symbolic tensor's == compares identity.
    return _truth((a <= b) & (a >= b))


def _nonzero(a: Any) -> Any:
    return _truth(abs(a) > 0)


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
    "exp": (1, lambda xp, a: xp.exp(a)),
    "sqrt": (1, lambda xp, a: xp.sqrt(a)),
    "abs": (1, lambda _, a: abs(a)),
    "min": (2, lambda xp, a, b: xp.minimum(a, b)),
    "max": (2, lambda xp, a, b: xp.maximum(a, b)),
}
"""The number of operands and the operation, which takes the namespace first."""

TESTS = frozenset({"<", "<=", ">", ">=", "==", "!=", "and", "or", "not"})
"""The operations whose result is 0 or 1."""
