"""The posterior of derived quantities."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.arrays import Array, Floats, Ints, Values
from bayeslab.exact.laws.base import Cost, Law
from bayeslab.exact.laws.composite import joined
from bayeslab.exact.laws.discrete import Indicator
from bayeslab.exact.pushforward import Pushforward, Scores
from bayeslab.plan.plan import Plan
from bayeslab.spec.binding import substitute
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Apply, Expr, Ref, Same, dims_in, parameters_in, walk
from bayeslab.spec.operations import TESTS
from bayeslab.spec.records import Derived
from bayeslab.spec.syntax import Text

if TYPE_CHECKING:
    from bayeslab.exact.solution import Solution

_SEED = 20_260_101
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
    plan = solution.plan
    quantity = plan.quantities[derived.name]
    is_test = isinstance(derived.expression, Same) or (
        isinstance(derived.expression, Apply) and derived.expression.function in TESTS
    )
    if quantity.entries <= _MOST_INTEGRATED_CELLS:
        cells = (
            dict(zip(derived.dims, map(Text, states), strict=True))
            for states in itertools.product(*quantity.coords)
        )
        with located(derived.where):
            laws = [
                _by_quadrature(solution, substitute(derived.expression, dict(cell)))
                for cell in cells
            ]
        if all(laws):
            law = joined([each for each in laws if each], list(np.arange(len(laws))[:, None]))
            return Chance(np.clip(law.mean(), 0, 1)) if is_test else law
    numbers = quantity.entries + sum(
        plan.quantities[n].entries for n in parameters_in(derived.expression)
    )
    size = int(np.clip(_DRAWN_NUMBERS // numbers, *_DRAWS))
    draws = solution.sample(size, np.random.default_rng(_SEED), [derived.name])[derived.name]
    return Empirical(np.sort(draws.reshape(size, -1), axis=0))


@dataclass(frozen=True)
class Chance(Indicator):
    """A derived quantity that is true or false."""

    @property
    def cdf_cost(self) -> Cost:
        return "absent"


@dataclass(frozen=True)
class _CellScope(Scope):
    """Takes each parameter's cells from `values`, by name and flat position, and notes any new."""

    def gather(self, ref: Ref, *last: Tensor) -> Tensor:
        dims = self.variables[ref.name].dims
        positions = [
            self.position(index, dim) for index, dim in zip(ref.indices, dims, strict=True)
        ]
        flat = np.ravel_multi_index(positions, [len(self.states[d]) for d in dims]) if dims else 0
        flat = np.broadcast_to(flat, self.shape)
        cells: dict[_Cell, Array] = self.values  # type: ignore[assignment]
        columns = [
            cells.setdefault((ref.name, int(cell)), np.zeros(1, np.intp)) for cell in flat.flat
        ]
        return np.stack(columns, axis=-1).reshape(-1, *self.shape)


def _by_quadrature(solution: "Solution", expression: Expr) -> Law | None:
    plan = solution.plan
    refs = [node for node in walk(expression) if isinstance(node, Ref)]
    if not refs or parameters_in(*(index for ref in refs for index in ref.indices)):
        return None

    def evaluate(values: Mapping[_Cell, Array]) -> Floats:
        scope = _CellScope(plan.states, plan.spec.variables, values=values)  # type: ignore[arg-type]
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


@dataclass(frozen=True)
class Empirical(Law):
    """The law of independent exact draws, sorted along the first axis."""

    draws: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.draws.shape[1:]

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    @property
    def mcse(self) -> Floats:
        """The Monte Carlo error of the mean."""
        return self.std() / math.sqrt(len(self.draws))

    def take(self, entries: Ints) -> "Empirical":
        return Empirical(self.draws[:, entries])

    def _tail(self, x: Floats, upper: bool) -> Floats:
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        counts = [
            np.searchsorted(column, x[..., entry], "right")
            for entry, column in enumerate(self.draws.T)
        ]
        below = np.stack(counts, axis=-1) / len(self.draws)
        return 1 - below if upper else below

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        size = len(self.draws)
        ranks = np.clip(np.ceil((1 - q if upper else q) * size) - 1, 0, size - 1).astype(np.intp)
        return np.asarray(self.draws[ranks, np.arange(self.shape[0])])

    @cached_property
    def _tail_index(self) -> Floats:
        """Hill's estimate, at its upper bound. A moment of order m needs it below 1 / m."""
        top = int(math.sqrt(len(self.draws)))
        sizes = np.sort(np.abs(self.draws - self.ppf(0.5)), axis=0)[-top - 1 :]
        index = np.log(sizes[1:] / sizes[0]).mean(0) * (1 + 4 / math.sqrt(top))
        is_smooth = np.all(np.diff(sizes, axis=0) > 0, axis=0)
        return np.where(is_smooth & (sizes[0] > 0), index, 0)

    def moments(self) -> tuple[Floats, Floats]:
        mean = np.where(self._tail_index < 1, self.draws.mean(0), np.nan)
        return mean, np.where(self._tail_index < 0.5, self.draws.var(0, ddof=1), np.nan)
