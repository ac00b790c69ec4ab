"""The posterior of derived quantities."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.distributions.composite import joined
from bayeslab.distributions.discrete import Finite, Indicator
from bayeslab.distributions.empirical import Empirical
from bayeslab.model.plan import Plan
from bayeslab.reference.pushforward import Pushforward, Scores
from bayeslab.spec.binding import substitute
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Apply, Expr, Index, Ref, Same, dims_in, parameters_in, walk
from bayeslab.spec.operations import TESTS
from bayeslab.spec.records import Derived
from bayeslab.spec.syntax import Text

_DRAWS = (4_000, 200_000)
_DRAWN_NUMBERS = 10_000_000
_MOST_INTEGRATED_CELLS = 200

type _Cell = tuple[str, int]


class ParameterPosterior(Protocol):
    """What a derived quantity needs of the posterior of the parameters."""

    @property
    def plan(self) -> Plan: ...
    def marginal(self, name: str) -> Distribution: ...
    def dependence(self, name: str) -> Ints: ...
    def seeded_draws(self, size: int, names: Sequence[str]) -> Values: ...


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


def derived_marginal(solution: ParameterPosterior, derived: Derived) -> Distribution:
    """Return the marginals: by quadrature over one or two independent cells, else by draws."""
    plan, expression = solution.plan, derived.expression
    quantity = plan.quantities[derived.name]
    if quantity.value_of:
        numbers = plan.scope.states_as_numbers(quantity.value_of)
        chances = solution.marginal(quantity.value_of).mean().reshape(-1, len(numbers))
        return Finite(np.sort(numbers), chances[:, np.argsort(numbers)])
    if quantity.entries <= _MOST_INTEGRATED_CELLS:
        cells: Iterator[dict[str, Index]] = (
            dict(zip(derived.dims, map(Text, states), strict=True))
            for states in itertools.product(*quantity.coords)
        )
        with located(derived.where):
            distributions = [
                _by_quadrature(solution, substitute(expression, cell)) for cell in cells
            ]
        if all(distributions):
            distribution = joined(
                [each for each in distributions if each],
                list(np.arange(len(distributions))[:, None]),
            )
            return (
                Chance(np.clip(distribution.mean(), 0, 1)) if _is_test(expression) else distribution
            )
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


def _by_quadrature(solution: ParameterPosterior, expression: Expr) -> Distribution | None:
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
        distribution, states = solution.marginal(name), plan.quantities[name].states
        if states:
            inputs.append(Scores.of_states(distribution.mean().reshape(-1, len(states))[cell]))
        else:
            inputs.append(Scores.of(distribution.take(np.array([cell]))))
    return Pushforward(lambda *values: evaluate(dict(zip(used, values, strict=True))), inputs)
