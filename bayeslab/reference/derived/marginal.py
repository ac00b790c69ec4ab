"""The marginals of a derived quantity: by a sum or a quadrature where one serves, else by draws."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.distributions.composite import joined
from bayeslab.distributions.discrete import Finite, Indicator
from bayeslab.model.plan import Plan
from bayeslab.reference.component import IMPORTANCE, ComponentPosterior
from bayeslab.reference.derived.affine import normal_mixture
from bayeslab.reference.derived.bounds import bounds
from bayeslab.reference.derived.draws import PSEUDO_DRAWS, ExactDraws, Reach, moments_of
from bayeslab.reference.derived.evaluation import LogScope, evaluate_derived
from bayeslab.reference.derived.formula import Formula, cells_of
from bayeslab.reference.derived.pushforward import Pushforward
from bayeslab.reference.derived.scores import Scores
from bayeslab.reference.importance.marginal import Sampled, SampledChances
from bayeslab.reference.importance.sample import REPLICATES, Moments, Sample, Weights
from bayeslab.reference.tails import Function, Tails, has_moment
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    Apply,
    Column,
    Expr,
    Ref,
    Same,
    dims_in,
    parameters_in,
    walk,
)
from bayeslab.spec.operations import TESTS
from bayeslab.spec.records import Derived
from bayeslab.spec.syntax import Number

_DRAWS = (4_000, 200_000)
_DRAWN_NUMBERS = 10_000_000
_MOST_INTEGRATED_CELLS = 200
_MOST_STATES = (1_000_000, 256, 8)
"""Of the discrete inputs, beside no, one and two continuous ones."""
_SEED = 20_260_102

type _Cell = tuple[str, int]


class ParameterPosterior(Protocol):
    """What a derived quantity needs of the posterior of the parameters."""

    @property
    def plan(self) -> Plan: ...
    @property
    def owners(self) -> Mapping[str, list[ComponentPosterior]]: ...
    def marginal(self, name: str) -> Distribution: ...
    def dependence(self, name: str) -> Ints: ...
    def window(self, name: str, solved: ComponentPosterior) -> tuple[slice, ...]: ...
    def seeded_draws(self, size: int, names: Sequence[str]) -> Values: ...
    def tails(self, names: Sequence[str]) -> Tails: ...


class Chance(Indicator):
    """A derived quantity that is true or false."""

    @property
    def cdf_cost(self) -> Cost:
        return "absent"


class ChanceByDraws(SampledChances, Chance):
    """The same, known through draws."""


class Outcomes(Finite):
    """A derived quantity of discrete parameters alone."""

    @property
    def cdf_cost(self) -> Cost:
        return "absent"


def derived_marginal(solution: ParameterPosterior, derived: Derived) -> Distribution:
    """Return the distribution of each entry of a derived quantity, along one axis."""
    plan, expression = solution.plan, derived.expression
    quantity = plan.quantities[derived.name]
    if quantity.value_of:
        numbers = plan.scope.states_as_numbers(quantity.value_of)
        chances = solution.marginal(quantity.value_of).mean().reshape(-1, len(numbers))
        return Finite(np.sort(numbers), chances[:, np.argsort(numbers)])
    with located(derived.where):
        orders = np.broadcast_to(_orders(solution, derived), quantity.entries)
        owners = {id(s): s for name in parameters_in(expression) for s in solution.owners[name]}
        if sampled := [each for each in owners.values() if each.method == IMPORTANCE]:
            return _by_weighted_draws(solution, derived, sampled, orders)
        if exact := _by_cell(solution, derived, orders):
            return Chance(np.clip(exact.mean(), 0, 1)) if is_test(expression) else exact
        is_effect = derived.name in plan.spec.inlined and len(owners) == 1
        if is_effect and (exact := normal_mixture(plan, owners.popitem()[1], derived, orders)):
            return exact
    size = _draws_wanted(plan, derived)
    values = solution.seeded_draws(size, parameters_in(expression))
    draws = evaluate_derived(plan, derived, values, size).reshape(size, -1)
    if is_test(expression):
        # The spread of a few hits, or of none, understates their error.
        smoothed = (draws.sum(0) + PSEUDO_DRAWS) / (size + 2 * PSEUDO_DRAWS)
        return ChanceByDraws(draws.mean(0), np.sqrt(smoothed * (1 - smoothed) / size))
    draws = np.sort(draws, axis=0)
    moments = _reach(solution, derived).allowed_for(moments_of(draws), draws, size)
    return ExactDraws(draws, _trusted(moments, orders))


def _trusted(moments: Moments, orders: Floats) -> Moments:
    return moments.trusted(has_moment(orders, 1), has_moment(orders, 2))


def _width(plan: Plan, expr: Expr) -> float:
    low, high = bounds(plan, expr).tolist()
    return float(high - low)


def _reach(solution: ParameterPosterior, derived: Derived) -> Reach:
    plan, expression = solution.plan, derived.expression
    shares: Floats = np.zeros((1, 1))
    values: Floats = np.full(plan.quantities[derived.name].entries, np.nan)
    if _is_continuous(plan, expression):
        points, shares = solution.tails(parameters_in(expression)).profiles
        values = evaluate_derived(plan, derived, points, shares.size)
    has_events = any(
        is_test(node) or not _is_continuous(plan, node)
        for node in walk(expression)
        if isinstance(node, Apply | Ref | Same) and parameters_in(node)
    )
    return Reach(shares, values.reshape(*shares.shape, -1), _width(plan, expression), has_events)


def is_test(expr: Expr) -> bool:
    return isinstance(expr, Same) or (isinstance(expr, Apply) and expr.function in TESTS)


def _is_continuous(plan: Plan, expr: Expr) -> bool:
    return any(not plan.spec.variables[name].discrete for name in parameters_in(expr))


def _draws_wanted(plan: Plan, derived: Derived) -> int:
    held = sum(
        plan.quantities[n].entries for n in (derived.name, *parameters_in(derived.expression))
    )
    return int(np.clip(_DRAWN_NUMBERS // held, *_DRAWS))


def _orders(solution: ParameterPosterior, derived: Derived) -> Floats:
    """Return the order from which the moments of each entry are infinite."""
    plan, expression = solution.plan, derived.expression
    if not _is_continuous(plan, expression) or math.isfinite(_width(plan, expression)):
        return np.array(np.inf)

    def function(kind: type[Scope], expr: Expr, dims: tuple[str, ...]) -> Function:
        scope = kind(plan.states, plan.spec.variables).along(dims)
        return lambda values: (
            scope.given(values).wide(expr).real.reshape(-1, math.prod(scope.shape))
        )

    tails = solution.tails(parameters_in(expression))
    log_size = function(LogScope, expression, derived.dims)
    orders = tails.orders(log_size)
    # A divisor such as a ** 2 never changes its sign, but some part of it does.
    divisors = (
        node.operands[node.function == "/"]
        for node in walk(expression)
        if isinstance(node, Apply) and node.function in ("/", "**")
    )
    for part in dict.fromkeys(part for divisor in divisors for part in walk(divisor)):
        if isinstance(part, Apply | Ref) and _is_continuous(plan, part):
            divisor = function(Scope, part, dims_in(part))
            orders = np.minimum(orders, tails.orders_at_zeros(divisor, log_size))
    return orders


def _by_cell(solution: ParameterPosterior, derived: Derived, orders: Floats) -> Distribution | None:
    """Return the marginals by sums and quadratures, if those serve every cell."""
    if len(orders) > _MOST_INTEGRATED_CELLS:
        return None
    found: list[Distribution] = []
    cells = cells_of(derived.expression, derived.dims, solution.plan.states)
    for cell, order in zip(cells, orders, strict=True):
        if not (formula := _formula(solution, cell)):
            return None
        if formula.inputs:
            found.append(pushforward := Pushforward(formula, order))
            if not pushforward.is_confirmed:
                return None
        else:
            outcomes = formula.at(formula.expression, np.arange(len(formula.chances)), [])
            if not np.isfinite(outcomes).all():
                return None
            values, places = np.unique(outcomes, return_inverse=True)
            found.append(Outcomes(values, np.bincount(places, formula.chances)[None]))
    return joined(found, list(np.arange(len(found))[:, None]))


def _formula(solution: ParameterPosterior, expression: Expr) -> Formula | None:
    """Return one cell's expression as a formula, if its inputs are few and independent."""
    plan, variables = solution.plan, solution.plan.spec.variables
    refs = [node for node in walk(expression) if isinstance(node, Ref)]
    indices = [index for ref in refs for index in ref.indices]
    if not refs or dims_in(expression) or parameters_in(*indices):
        return None

    def cell_of(ref: Ref) -> _Cell:
        shape = plan.quantities[ref.name].shape
        numbered = {ref.name: np.arange(math.prod(shape)).reshape(1, *shape)}
        return ref.name, int(plan.scope.given(numbered).gather(ref).item())

    cells = list(dict.fromkeys(map(cell_of, refs)))
    continuous = [cell for cell in cells if not variables[cell[0]].discrete]
    discrete = [cell for cell in cells if cell not in continuous]
    groups = [solution.dependence(name)[place] for name, place in cells]
    if len(continuous) > 2 or len(set(groups)) < len(cells):
        return None
    counts = [len(plan.states[name]) for name, _ in discrete]
    if (count := math.prod(counts)) > _MOST_STATES[len(continuous)]:
        return None
    chances, states = np.ones(count), dict[str, Ints]()
    for (name, place), codes, length in zip(discrete, np.indices(counts), counts, strict=True):
        chances *= solution.marginal(name).mean().reshape(-1, length)[place, codes.ravel()]
        states.setdefault(name, np.zeros((count, *plan.quantities[name].shape), np.intp))
        states[name].reshape(count, -1)[:, place] = codes.ravel()
    columns: dict[str, tuple[int, bool]] = {}
    by_state: dict[str, Floats] = {}

    def rewritten(node: Expr) -> Expr:
        name = str(len(columns) + len(by_state))
        match node:
            case _ if not _is_continuous(plan, node):
                values = plan.scope.given(states)(node)
                if not parameters_in(node):
                    return Number(float(values), "")
                by_state[name] = values[chances > 0]
            case (Ref() as ref) | Apply("-", (Number(1.0), Ref() as ref)):
                key = continuous.index(cell_of(ref)), node is not ref
                columns[name := str(key)] = key
            case Apply(function, operands):
                return Apply(function, tuple(map(rewritten, operands)))
        return Column(name)

    marginals = [solution.marginal(name).take(np.array([place])) for name, place in continuous]
    inputs = [scores for marginal in marginals if (scores := Scores.of(marginal))]
    if len(inputs) < len(marginals):
        return None
    return Formula(rewritten(expression), inputs, columns, by_state, chances[chances > 0])


def _by_weighted_draws(
    solution: ParameterPosterior,
    derived: Derived,
    sampled: Sequence[ComponentPosterior],
    orders: Floats,
) -> Distribution:
    """Return the marginals at the weighted points of the first of some sampled components.

    Each other one is resampled within replicates, so that their spread holds its error as well.
    """
    plan, names, rng = (
        solution.plan,
        parameters_in(derived.expression),
        np.random.default_rng(_SEED),
    )
    samples: list[Sample] = [solved.sample for solved in sampled]  # type: ignore[attr-defined]
    weights, points = samples[0].weights, len(samples[0].points)
    is_alone = all(each is sampled[0] for name in names for each in solution.owners[name])
    if is_alone:
        repeats = max(samples[0].given.draws[name].shape[1] for name in names)
        values = {name: samples[0].given.draws[name][:1, 0] for name in names}
    else:
        repeats = -(-_draws_wanted(plan, derived) // points)
        values = solution.seeded_draws(points * repeats, names)
    size = points * repeats
    values = {n: np.array(np.broadcast_to(v, (size, *v.shape[1:]))) for n, v in values.items()}
    for solved, sample in zip(sampled, samples, strict=True):
        picks = np.arange(points).repeat(repeats).reshape(-1, REPLICATES, repeats)
        for replicate in range(REPLICATES) if solved is not sampled[0] else ():
            shares = sample.weights.normalised[replicate::REPLICATES]
            own = rng.choice(len(shares), picks[:, 0].shape, p=shares / shares.sum())
            picks[:, replicate] = own * REPLICATES + replicate
        for name in values.keys() & sample.given.draws.keys():
            draws = sample.given.draws[name]
            drawn = draws[picks.ravel(), np.arange(size) % draws.shape[1]]
            values[name][:, *solution.window(name, solved)] = drawn
    draws = evaluate_derived(plan, derived, values, size).reshape(points, repeats, -1)
    if is_test(derived.expression):
        return weighted_chance(weights, draws.mean(1))
    with np.errstate(all="ignore"):
        moments = weights.moments(draws.mean(1), draws.var(1))
    held = draws[weights.normalised > 0].reshape(-1, draws.shape[-1])
    moments = _reach(solution, derived).allowed_for(moments, held, weights.ess)
    return Sampled(draws, weights, _trusted(moments, orders))


def weighted_chance(weights: Weights, chances: Floats) -> Distribution:
    """Return the marginals of events, from their chances given each point: (points, entries)."""
    chance, error = weights.chance(chances)
    # An event that no point meets may still hold as much mass as one point does.
    return ChanceByDraws(chance, np.hypot(error, (chance * (1 - chance) < 1e-12) / weights.ess))
