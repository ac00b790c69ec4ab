"""The value of a derived quantity, in floating point or by logarithms where that runs out.

The logarithm of a negative number is complex, so one array holds both signs and magnitudes.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.model.plan import Plan
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Apply, Column, Expr, Extreme, Ref, dims_in, parameters_in, walk
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.records import Derived

_LEAST_LOG = -40.0
"""A number with a lesser logarithm adds nothing to 1."""


def evaluate_derived(plan: Plan, derived: Derived, values: Values, size: int) -> Floats:
    """Return a derived quantity for a batch of values; NaN wherever a value that it needs is."""
    given, unknown = {}, np.zeros(size, dtype=bool)
    for name in parameters_in(derived.expression):
        given[name] = value = values[name]
        if plan.spec.variables[name].discrete:
            unknown |= np.isnan(value).reshape(size, -1).any(1)
            given[name] = np.nan_to_num(value).astype(np.intp)
    scope = plan.scope.along(derived.dims).given(given)
    with located(derived.where):
        result = np.array(
            np.broadcast_to(scope.wide(derived.expression), (size, *scope.shape)), dtype=float
        )
        # A comparison with NaN is false, not NaN.
        if any(np.isnan(value).any() for value in given.values()):
            for ref in {node for node in walk(derived.expression) if isinstance(node, Ref)}:
                inside = set(dims_in(ref)) <= set(derived.dims)
                gaps = np.isnan(scope.gather(ref)) if inside else np.isnan(given[ref.name]).any()
                result = np.where(gaps, np.nan, result)
    result[unknown] = np.nan
    return result


@dataclass(frozen=True)
class LogScope(Scope):
    """Returns the logarithm of each expression. Its `numbers`, alone, are logarithms too."""

    @np.errstate(all="ignore")
    def __call__(self, expr: Expr) -> Tensor:
        match expr:
            case Column(name):
                return self.numbers[name]
            case Apply(function, operands):
                return _applied(function, *map(self, operands))
            case Extreme(function, operand, dims):
                every = replace(self, shape=(), codes={}).along(dims).wide(operand)
                every = every.reshape(len(every), -1)
                order = np.lexsort((every.real * _sign(every), _sign(every)))
                extreme = every[np.arange(len(every)), order[:, -1 if function == "max" else 0]]
                return extreme.reshape(-1, *[1] * len(self.shape))
        return to_log(self.numeric().given(self.values)(expr))


@np.errstate(divide="ignore")
def to_log(x: Floats) -> Array:
    return np.asarray(np.log(np.abs(x)) + 1j * np.pi * (x < 0))


@np.errstate(over="ignore")
def from_log(log: Array) -> Floats:
    """Return the number, or the least float of its sign if it is too small for one."""
    return np.asarray(_sign(log) * np.maximum(np.exp(log.real), np.finfo(float).tiny))


def _sign(log: Array) -> Floats:
    return np.where(np.isneginf(log.real), 0, np.where(np.cos(log.imag) < 0, -1.0, 1.0))


def _sum(a: Array, b: Array) -> Array:
    larger = np.where(a.real >= b.real, a, b)
    gap = np.where(np.isinf(larger.real), -np.inf, -np.abs(a.real - b.real))
    rest = np.where(_sign(a) == _sign(b), np.log1p(np.exp(gap)), np.log(-np.expm1(gap)))
    return np.asarray(larger + rest)


def _applied(function: str, *logs: Array) -> Array:
    a, b = np.asarray(logs[0]), np.asarray(logs[-1])
    match function:
        case "+" | "-":
            return _sum(a, b + 1j * np.pi * (function == "-"))
        case "*" | "/":
            return a + b if function == "*" else a - b
        case "**" | "sqrt":
            power = np.round(from_log(b), 12) if function == "**" else 0.5
            sign = np.where(_sign(a) < 0, -1.0, 1.0) ** power
            return np.asarray(np.where(power == 0, 0, a.real * power) + to_log(sign))
        case "neg":
            return a + 1j * np.pi
        case "abs":
            return np.asarray(a.real + 0j)
        case "log":
            return to_log(np.where(_sign(a) < 0, np.nan, a.real))
        case "exp":
            return from_log(a) + 0j
        case "where":
            return np.where(_sign(a) != 0, logs[1], b)
        case "log10":
            return np.asarray(_applied("log", a) - np.log(np.log(10)))
        case "log1p":
            return np.where(a.real < _LEAST_LOG, a, _applied("log", _sum(a, np.zeros_like(a))))
        case "softplus":
            return np.where(from_log(a) > -_LEAST_LOG, a, _applied("log1p", from_log(a) + 0j))
        case "invlogit" | "invprobit":
            log_cdf = special.log_expit if function == "invlogit" else special.log_ndtr
            return np.asarray(log_cdf(from_log(a)) + 0j)
        case "logit" | "probit":
            log = np.where(_sign(a) < 0, np.nan, a.real)
            is_logit = function == "logit"
            return to_log(log - np.log(-np.expm1(log)) if is_logit else special.ndtri_exp(log))
        case "probit_log_odds":
            return to_log(OPERATIONS[function][1](np, from_log(a)))
        case "and" | "or" | "not":
            return to_log(OPERATIONS[function][1](np, *map(_sign, (a, b)[: len(logs)])))
    side = _sign(_sum(a, b + 1j * np.pi))
    if function in ("min", "max"):
        return np.where((side > 0) == (function == "max"), a, b)
    return to_log(OPERATIONS[function][1](np, side, 0))
