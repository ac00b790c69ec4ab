"""Bounds on a derived quantity, by interval arithmetic on the supports of its parameters."""

import itertools

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.model.plan import Plan
from bayeslab.spec.expression import Apply, Choice, Expr, Extreme, Lookup, Ref, Same
from bayeslab.spec.operations import OPERATIONS, TESTS
from bayeslab.spec.syntax import Number

_UNBOUNDED = np.array([-np.inf, np.inf])


@np.errstate(all="ignore")
def bounds(plan: Plan, expr: Expr) -> Floats:
    """Return two numbers, perhaps infinite, between which every entry lies."""
    match expr:
        case Same():
            return np.array([0.0, 1.0])
        case Apply(function, _) if function in TESTS:
            return np.array([0.0, 1.0])
        case Apply("where", (_, *branches)) | Choice(_, (*branches,)):
            return _hull(np.array([bounds(plan, branch) for branch in branches]))
        case Apply("*", (left, right)) if left == right:
            return _applied("abs", bounds(plan, left)) ** 2
        case Apply(function, operands):
            return _applied(function, *(bounds(plan, operand) for operand in operands))
        case Extreme(_, operand, _):
            return bounds(plan, operand)
        case Number(value):
            return np.array([value, value], dtype=float)
        case Lookup(table, _):
            return _hull(table.values)
        case Ref(name) if plan.spec.variables[name].discrete:
            return _hull(plan.scope.states_as_numbers(name))
        case Ref(name):
            return _support(plan, name)
    return _UNBOUNDED


def _support(plan: Plan, name: str) -> Floats:
    parameter = next(each for each in plan.spec.parameters if name in each.names)
    support = parameter.prior.definition.supports[parameter.names.index(name)]
    ends = zip(parameter.prior.bounds, support.bounds, strict=True)
    is_first = name == parameter.first.name
    return np.array(
        [own.value if is_first and isinstance(own, Number) else end for own, end in ends]
    )


def _applied(function: str, *operands: Floats) -> Floats:
    """Return the bounds of an operation. Each is monotone while no operand changes its sign."""
    pieces = [
        [low, high, -0.0, 0.0] if low < 0 < high else [low + 0.0, high or -0.0]
        for low, high in operands
    ]
    corners = np.array(list(itertools.product(*pieces))).T
    values = np.asarray(OPERATIONS[function][1](np, *corners), dtype=float)
    if function == "**" and operands[0][0] < 0 and np.ptp(operands[1]):
        return _UNBOUNDED
    # Zero times infinity and the like have their limits at the corners beside them.
    return _hull(np.where(np.isnan(values), 0, values) if function in ("*", "/") else values)


def _hull(values: Floats) -> Floats:
    return _UNBOUNDED if np.isnan(values).any() else np.array([values.min(), values.max()], float)
