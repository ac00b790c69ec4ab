"""How far entries move when the prior is raised to a power, found by reweighting draws.

This is the power-scaling of Kallioinen, Paananen, Bürkner and Vehtari (2023).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.quantities import Quantity, locate
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.model.log_density import LogDensity, prior_draws, prior_terms
from bayeslab.model.plan import Plan
from bayeslab.model.roles import ParameterCells
from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.derived import evaluate_derived
from bayeslab.reference.importance.sample import SOUND_K, pareto_k
from bayeslab.reference.solution import Solution
from bayeslab.reference.summary import summarise
from bayeslab.reference.tails import has_moment
from bayeslab.reference.wide_draws import WideDraws
from bayeslab.spec.expression import Apply, parameters_in, walk
from bayeslab.spec.records import Parameter, Spec
from bayeslab.spec.syntax import Number
from bayeslab.workflow.pins import stated_error

POWERS = (0.8, 1.25)
"""The weaker prior and the stronger one."""
THRESHOLD = 0.05
"""The diagnostic above which the prior matters, as the authors and ArviZ have it."""
_DIAGNOSTIC_POWERS = (0.99, 1.01)
_DRAWS, _DRAWS_OF_MANY_CELLS, _BATCHES = 8000, 2000, 20
_MANY_CELLS, _MOST_CELLS = 150, 1000
_LEAST_EFFECTIVE_SHARE = 1 / 8
_MOST_UNDERSTATED = 3
"""Past this, the shift owes too much to regions that the draws seldom meet."""
_LEAST_APART = 50
"""How many draws must differ from the median, so that a rare event is seen to move."""


class Estimate(NamedTuple):
    value: float
    mcse: float


@dataclass(frozen=True)
class Sensitivity:
    """An entry's mean, or its median if it has no sd, under each power of the prior."""

    label: str
    is_median: bool
    centre: Estimate
    spread: float
    """Its sd under the prior as written."""
    scaled: tuple[Estimate | None, ...]
    """For each of `POWERS`; None if reweighting cannot be trusted for it."""
    diagnostic: float | None
    """ArviZ's `psense`; None if the draws cannot show the entry vary."""


def top_level_priors(plan: Plan) -> list[ParameterCells]:
    """Return the parameters whose priors are scaled: neither flat, nor those of group effects."""
    members = LogDensity(plan).members
    return [
        cells
        for cells in members
        if not (cells.parameter.prior.is_flat or _are_effects(cells.parameter, plan.spec))
    ]


def _are_effects(parameter: Parameter, spec: Spec) -> bool:
    """Return whether the cells of a parameter have a population that the model learns.

    Their prior mentions a parameter or, if they are non-centred, is standard and scaled by one.
    """
    prior, name = parameter.prior, parameter.first.name
    if prior.parameters or not parameter.first.dims:
        return bool(parameter.first.dims)
    standard = (prior.arguments.get("mu"), 0), (prior.arguments.get("sigma"), 1)
    if not all(isinstance(given, Number) and given.value == value for given, value in standard):
        return False
    lines = [*(o.likelihood for o in spec.observations), *(p.prior for p in spec.parameters)]
    nodes = (node for line in lines for expr in line.arguments.values() for node in walk(expr))
    products = (n for n in nodes if isinstance(n, Apply) and n.function in ("*", "/"))
    factors = ([parameters_in(operand) for operand in each.operands] for each in products)
    return any((name,) in pair and all(pair) and pair[0] != pair[1] for pair in factors)


def power_scaling(
    solution: Solution, labels: Sequence[str], seed: int = DEFAULT_SEED
) -> list[Sensitivity]:
    """Return the sensitivity of each of these entries to the top-level priors."""
    entries = [_Entry.of(solution, label) for label in labels]
    names = sorted({name for entry in entries for name in entry.linked})
    cells = sum(math.prod(solution.plan.quantities[name].shape) for name in names)
    limits.require_at_most(_MOST_CELLS, cells, "power-scaling would draw {} parameters")
    size = _DRAWS if cells <= _MANY_CELLS else _DRAWS_OF_MANY_CELLS
    rng = np.random.default_rng(seed)
    draws = solution.sample(size, rng, names)
    mixtures = {id(solved): solved for entry in entries for solved in entry.mixtures}
    with np.errstate(all="ignore"):
        wide = {key: WideDraws.of(solved, rng) for key, solved in mixtures.items()}
        return [e.sensitivity(draws, [wide[id(each)] for each in e.mixtures]) for e in entries]


@dataclass(frozen=True)
class _Entry:
    solution: Solution
    quantity: Quantity
    position: int
    linked: list[str]
    """The parameters of the components that it belongs to."""
    groups: Ints
    """Those of `Solution.dependence` that it depends on. The priors of others would add noise."""

    @classmethod
    def of(cls, solution: Solution, label: str) -> "_Entry":
        quantity, found = locate(solution.quantities, label)
        position = found or 0
        if derived := solution.plan.derived.get(quantity.name):
            own = parameters_in(derived.expression)
            groups = np.array([group for name in own for group in solution.dependence(name)])
        else:
            own = (quantity.name,)
            groups = solution.dependence(quantity.name)[[position // len(quantity.states or "1")]]
        members = (cells for name in own for cells in solution.owners[name][0].component.members)
        linked = sorted({name for cells in members for name in cells.parameter.names})
        return cls(solution, quantity, position, linked, groups)

    @cached_property
    def _priors(self) -> list[ParameterCells]:
        every = top_level_priors(self.solution.plan)
        return [cells for cells in every if cells.parameter.first.name in self.linked]

    @cached_property
    def mixtures(self) -> list[ComponentPosterior]:
        """The components that it depends on, of those that are mixed over nodes."""
        solution, found = self.solution, {}
        for name in self.linked:
            groups = solution.dependence(name).reshape(1, *solution.plan.quantities[name].shape)
            for solved in (each for each in solution.owners[name] if each.nodes):
                if np.isin(groups[:, *solution.window(name, solved)], self.groups).any():
                    found[id(solved)] = solved
        return list(found.values())

    def values(self, draws: Values) -> Floats:
        """Return the entry at a batch of values of the parameters: shape (batch,)."""
        name, states = self.quantity.name, self.quantity.states
        if derived := self.solution.plan.derived.get(name):
            size = max(map(len, draws.values()))
            draws = {name: evaluate_derived(self.solution.plan, derived, draws, size)}
        cell, state = divmod(self.position, len(states or "1"))
        own = draws[name].reshape(len(draws[name]), -1)[:, cell]
        return np.asarray(own == state if states else own, float)

    def log_prior(self, draws: Values) -> Floats:
        """Return the sum of the scaled priors that bear on it: shape (batch,)."""
        total = np.zeros(max(map(len, draws.values())))
        for cells in self._priors:
            groups = self.solution.dependence(cells.parameter.first.name).reshape(cells.size, -1)
            total += prior_terms(cells, draws)[:, np.isin(groups[:, 0], self.groups)].sum(1)
        return total

    def sensitivity(self, draws: Values, wide: Sequence[WideDraws]) -> Sensitivity:
        from arviz_stats.base import array_stats

        summary = summarise(self.solution, self.quantity, 0.95)
        own = {name: float(column[self.position]) for name, column in summary.items()}
        is_median = math.isnan(own["sd"])
        name = "median" if is_median else "mean"
        centre = Estimate(own[name], stated_error(own, name) or 0.0)
        x, log_prior = self.values(draws), self.log_prior(draws)
        label = self.quantity.labels[self.position]
        result = partial(Sensitivity, label, is_median, centre, own["sd"])
        if np.ptp(log_prior) < 1e-9 and self._is_level(draws):
            return result((centre,) * len(POWERS), 0.0)
        if not np.isfinite(x + log_prior).all() or (x != np.median(x)).sum() < _LEAST_APART:
            return result((None,) * len(POWERS), None)
        scaled = []
        for power in POWERS:
            weights = special.softmax((power - 1) * log_prior)
            shift, error = (_shift_of_median if is_median else _shift_of_mean)(x, weights)
            median = centre.value if is_median else None
            understated = self._understatement(power, draws, wide, median)
            is_sound = _are_sound(weights) and self._draws_each_state(power, draws)
            is_sound = is_sound and understated < _MOST_UNDERSTATED
            is_sound = is_sound and self._has_variance(power, is_median)
            error *= understated
            error *= math.sqrt(1 + len(x) / self.solution.effective_size(self.quantity.name))
            moved = Estimate(centre.value + shift, math.hypot(centre.mcse, error))
            scaled.append(moved if is_sound else None)
        near = (special.softmax((power - 1) * log_prior)[None] for power in _DIAGNOSTIC_POWERS)
        diagnostic = array_stats.power_scale_sense(x[None], *near, *_DIAGNOSTIC_POWERS)
        return result(tuple(scaled), float(diagnostic))

    def _understatement(
        self, power: float, draws: Values, wide: Sequence[WideDraws], median: float | None
    ) -> float:
        """Return the multiple, 1 or more, of its apparent error that a shift truly has.

        A mode that no draw meets may hold much of the scaled posterior.
        """

        def terms(values: Values) -> tuple[Floats, Floats]:
            x = self.values(values)
            return x if median is None else 1.0 * (x > median), (power - 1) * self.log_prior(values)

        x, log_gains = terms(draws)
        mean, scaled_mean = x.mean(), special.softmax(log_gains) @ x

        def log_variance(x: Floats, log_gains: Floats, log_weights: Floats) -> float:
            held = np.isfinite(x + log_gains + log_weights)
            x, logs = x[held], special.log_softmax(log_weights[held])
            scaled = special.softmax(logs + log_gains[held])
            influences = scaled * (x - scaled_mean) - np.exp(logs) * (x - mean)
            return float(special.logsumexp(2 * np.log(np.abs(influences)) - logs))

        apparent = log_variance(x, log_gains, np.zeros(len(x)))
        others = (log_variance(*terms(w.within(self.solution, draws)), w.log_weights) for w in wide)
        return float(np.exp(max([0, *(other - apparent for other in others)]) / 2))

    def _is_level(self, draws: Values) -> bool:
        """Return whether the log prior is the same at values from the prior as at the draws."""
        members = LogDensity(self.solution.plan).members
        linked = [cells for cells in members if cells.parameter.first.name in self.linked]
        elsewhere = self.log_prior(prior_draws(linked, 100, np.random.default_rng(0)))
        return bool(np.allclose(elsewhere, self.log_prior(draws)[0], rtol=0, atol=1e-9))

    def _draws_each_state(self, power: float, draws: Values) -> bool:
        """Return whether no discrete state that is seldom drawn gains much under this power."""
        for cells in self._priors:
            if cells.parameter.first.discrete:
                marginal = self.solution.marginal(cells.parameter.first.name)
                chances = marginal.mean().reshape(cells.size, -1)
                gains = np.where(chances > 0, cells.prior(draws)["p"][0] ** (power - 1), 0)
                effective = (chances * gains).sum(1) ** 2 / (chances * gains**2).sum(1)
                if effective.min() < _LEAST_EFFECTIVE_SHARE:
                    return False
        return True

    def _has_variance(self, power: float, is_median: bool) -> bool:
        """Return whether the tails give the weights, and the weighted entry, a finite variance.

        Weights with no mean would stand for an improper posterior, and draws need not show it.
        """
        if all(self.solution.plan.spec.variables[name].discrete for name in self.linked):
            return True

        def log_sizes(values: Values) -> Floats:
            log_weights = (power - 1) * self.log_prior(values)
            size = 0 if is_median else np.log1p(np.abs(self.values(values)))
            return np.asarray(log_weights + size)[:, None]

        return bool(has_moment(self.solution.tails(self.linked).orders(log_sizes), 2).all())


def _are_sound(weights: Floats) -> bool:
    """Return whether normalised weights are many, and either nearly even or light in the tail."""
    is_light = weights.max() * len(weights) < 5 or pareto_k(weights) < SOUND_K
    return bool(is_light and 1 / (weights @ weights) > _LEAST_EFFECTIVE_SHARE * len(weights))


def _shift_of_mean(x: Floats, weights: Floats) -> Estimate:
    """Return how far normalised weights move the mean of some draws, with its error."""
    influences = weights * (x - weights @ x) - (x - x.mean()) / len(x)
    return Estimate(float(weights @ x - x.mean()), math.sqrt(influences @ influences))


def _shift_of_median(x: Floats, weights: Floats) -> Estimate:
    """Return the same for the median, with its error from batches."""

    def shift(values: Floats, own: Floats) -> float:
        median = partial(np.quantile, values, 0.5, method="inverted_cdf")
        return float(median(weights=own) - median())

    batches = [*map(shift, np.split(x, _BATCHES), np.split(weights, _BATCHES))]
    return Estimate(shift(x, weights), float(np.std(batches, ddof=1)) / math.sqrt(_BATCHES))
