"""The posterior of derived quantities."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.exact.laws.base import Cost, Law
from bayeslab.exact.laws.composite import joined
from bayeslab.exact.laws.discrete import Finite, Indicator
from bayeslab.exact.laws.empirical import Empirical
from bayeslab.exact.pushforward import Pushforward, Scores
from bayeslab.plan.plan import Plan
from bayeslab.spec.binding import substitute
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Apply, Expr, Index, Ref, Same, dims_in, parameters_in, walk
from bayeslab.spec.operations import TESTS
from bayeslab.spec.records import Derived
from bayeslab.spec.syntax import Text

if TYPE_CHECKING:
    from bayeslab.exact.solution import Solution

_DRAWS = (4_000, 200_000)
_DRAWN_NUMBERS = 10_000_000
_MOST_INTEGRATED_CELLS = 200

type _Cell = tuple[str, int]


def evaluate_derived(plan: Plan, derived: Derived, values: Values, size: int) -> Floats:
    """A derived quantity for a batch of values; NaN wherever a value that it needs is."""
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


def derived_marginal(solution: "Solution", derived: Derived) -> Law:
    """By quadrature for a function of one or two independent cells, and else by seeded draws."""
    plan, expression = solution.plan, derived.expression
    quantity = plan.quantities[derived.name]
    if quantity.value_of:
        numbers = np.array(plan.states[quantity.value_of], dtype=float)
        chances = solution.marginal(quantity.value_of).mean().reshape(-1, len(numbers))
        return Finite(np.sort(numbers), chances[:, np.argsort(numbers)])
    if quantity.entries <= _MOST_INTEGRATED_CELLS:
        cells: Iterator[dict[str, Index]] = (
            dict(zip(derived.dims, map(Text, states), strict=True))
            for states in itertools.product(*quantity.coords)
        )
        with located(derived.where):
            laws = [_by_quadrature(solution, substitute(expression, cell)) for cell in cells]
        if all(laws):
            law = joined([each for each in laws if each], list(np.arange(len(laws))[:, None]))
            return Chance(np.clip(law.mean(), 0, 1)) if _is_test(expression) else law
    parameters = parameters_in(expression)
    held = quantity.entries + sum(plan.quantities[name].entries for name in parameters)
    size = int(np.clip(_DRAWN_NUMBERS // held, *_DRAWS))
    values = solution.seeded_draws(size, parameters)
    draws = evaluate_derived(plan, derived, values, size)
    return Empirical(np.sort(draws.reshape(size, -1), axis=0))


@dataclass(frozen=True)
class Chance(Indicator):
    """A derived quantity that is true or false."""

    @property
    def cdf_cost(self) -> Cost:
        return "absent"


@dataclass(frozen=True)
class _CellScope(Scope):
    """Takes each parameter's cells from `cells`, by name and flat position, and notes any new."""

    cells: dict[_Cell, Array] = field(default_factory=dict)

    def gather(self, ref: Ref, *last: Tensor) -> Tensor:
        dims = self.variables[ref.name].dims
        positions = [
            self.position(index, dim) for index, dim in zip(ref.indices, dims, strict=True)
        ]
        flat = np.ravel_multi_index(positions, [len(self.states[d]) for d in dims]) if dims else 0
        flat = np.broadcast_to(flat, self.shape)
        columns = [
            self.cells.setdefault((ref.name, int(cell)), np.zeros(1, np.intp)) for cell in flat.flat
        ]
        return np.stack(columns, axis=-1).reshape(-1, *self.shape)


def _is_test(expr: Expr) -> bool:
    return isinstance(expr, Same) or (isinstance(expr, Apply) and expr.function in TESTS)


def _by_quadrature(solution: "Solution", expression: Expr) -> Law | None:
    plan = solution.plan
    refs = [node for node in walk(expression) if isinstance(node, Ref)]
    if not refs or parameters_in(*(index for ref in refs for index in ref.indices)):
        return None

    def evaluate(cells: dict[_Cell, Array]) -> Floats:
        scope = _CellScope(plan.states, plan.spec.variables, cells=cells)
        return np.asarray(scope(expression), dtype=float)

    used: dict[_Cell, Array] = {}
    evaluate(used)
    if len(used) > 2 or len({solution.dependence(name)[cell] for name, cell in used}) < len(used):
        return None
    inputs = []
    for name, cell in used:
        law, states = solution.marginal(name), plan.quantities[name].states
        if states:
            inputs.append(Scores.of_states(law.mean().reshape(-1, len(states))[cell]))
        else:
            inputs.append(Scores.of(law.take(np.array([cell]))))
    return Pushforward(lambda *values: evaluate(dict(zip(used, values, strict=True))), inputs)
