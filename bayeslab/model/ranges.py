"""Checks that the arguments of a distribution are in range, wherever that can be known."""

import math

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Array, Values
from bayeslab.common.errors import SpecError
from bayeslab.common.quantities import are_integers
from bayeslab.distributions.ranges import SIMPLEX
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope, States
from bayeslab.spec.expression import Expr, Lookup, Ref, columns_in, dims_in, parameters_in, walk
from bayeslab.spec.records import DistributionSpec, Spec
from bayeslab.spec.syntax import Text


def check_distribution(distribution: DistributionSpec, scope: Scope) -> None:
    """Check each argument that the scope determines, under every state of discrete parameters."""
    if distribution.source:
        check_distribution(distribution.source, scope)
    scope = _with_every_state(distribution, scope)
    # A Bernoulli prior is held as a Categorical, whose ranges are not those of what was written.
    written = distribution.written if distribution.least is None else {}
    arguments = (*written.items(), *distribution.arguments.items())
    known: dict[str, Array] = {}
    with located(distribution.where):
        for name, expr in arguments:
            _refuse_continuous_count(distribution, name, expr, scope)
            axes = distribution.axes(name)
            if name not in known and _is_determined(expr, scope, axes):
                known[name] = scope.along(axes).wide(expr)
                _check_argument(distribution, name, known[name])
        _check_together(distribution, known, scope)


def _with_every_state(distribution: DistributionSpec, scope: Scope) -> Scope:
    """Return the scope given each combination of discrete states, if they are few."""
    discrete = [name for name in distribution.parameters if scope.variables[name].discrete]
    lengths = [len(scope.states[name]) for name in discrete]
    is_small = math.prod(lengths) * math.prod(scope.shape) <= limits.NODES * 10
    if scope.values or not (discrete and is_small):
        return scope
    grid = np.indices(lengths).reshape(len(discrete), -1)
    cells: Values = {
        name: codes.reshape(-1, *[1] * len(scope.variables[name].dims))
        for name, codes in zip(discrete, grid, strict=True)
    }
    return scope.given(cells)


def _refuse_continuous_count(
    distribution: DistributionSpec, name: str, expr: Expr, scope: Scope
) -> None:
    allowed = distribution.definition.ranges[name]
    if allowed.whole and isinstance(expr, Ref) and not scope.variables[expr.name].discrete:
        raise SpecError(
            f"in {distribution.text}, {name} must be {allowed.words}, but {expr.name} is "
            "continuous. Give it a discrete prior, such as DiscreteUniform."
        )


def _is_determined(expr: Expr, scope: Scope, axes: tuple[str, ...]) -> bool:
    return (
        all(name in scope.values for name in parameters_in(expr))
        and all(name in scope.numbers for name in columns_in(expr))
        and all(dim in scope.codes or dim in axes for dim in dims_in(expr))
    )


def _check_argument(distribution: DistributionSpec, name: str, value: Array) -> None:
    allowed = distribution.definition.ranges[name]
    holds = allowed.holds(value)
    if holds.all():
        return
    bad = value[~holds][0]
    shown = np.array2string(bad, precision=6, separator=", ", threshold=12).replace("\n", "")
    if allowed is SIMPLEX:
        shown += f", whose sum is {bad.sum():.6g}"
    elif not bad.ndim:
        shown = f"{bad:.6g}"
    raise SpecError(f"in {distribution.text}, {name} must be {allowed.words}, but is {shown}.")


def _check_together(distribution: DistributionSpec, known: dict[str, Array], scope: Scope) -> None:
    text = distribution.text
    if {"lower", "upper"} <= known.keys():
        lower, upper = known["lower"], known["upper"]
        is_ordered = lower <= upper if distribution.definition.support.whole else lower < upper
        if not np.all(is_ordered):
            raise SpecError(f"in {text}, lower must be below upper.")
        if "c" in known and not np.all((lower <= known["c"]) & (known["c"] <= upper)):
            raise SpecError(f"in {text}, c must lie from lower to upper.")
    if "nu" in known and len(distribution.event) == 2:
        least = len(scope.states[distribution.event[0]]) - 1
        if not np.all(known["nu"] > least):
            raise SpecError(f"in {text}, nu must be greater than {least}, the dimension less one.")


def check_lists(spec: Spec, states: States) -> None:
    """Refuse a list in which one number would mean both a state and another state's position."""
    lines = [*(p.prior for p in spec.parameters), *(o.likelihood for o in spec.observations)]
    expressions = [(line.where, expr) for line in lines for expr in line.arguments.values()]
    expressions += ((derived.where, derived.expression) for derived in spec.derived)
    uses = [
        (where, (node.table.name, axis), index)
        for where, expr in expressions
        for node in walk(expr)
        if isinstance(node, Lookup)
        for axis, index in enumerate(node.indices)
        if node.table.keys[axis] is None
    ]
    literals = {axis: (where, i.label) for where, axis, i in uses if isinstance(i, Text)}
    for _, axis, index in uses:
        if axis not in literals or isinstance(index, Text):
            continue
        own, (where, literal), name = states[index.name], literals[axis], axis[0]
        if are_integers(own) and own != tuple(map(str, range(len(own)))):
            raise SpecError(
                f"{where}: {name}[{literal}] counts the list's items from 0, but {name}"
                f"[{index.name}] takes its first item where {index.name} is {own[0]}. Write {name} "
                f"as a table, such as {{{own[0]}: ...}}, so that both go by label."
            )
