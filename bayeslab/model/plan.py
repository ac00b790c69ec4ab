"""A spec with its states known and its statistics aligned to them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bayeslab.common import limits
from bayeslab.common.arrays import Ints
from bayeslab.common.errors import DataError
from bayeslab.common.quantities import Quantity, are_integers, value_name
from bayeslab.data import Chunk
from bayeslab.model.default_priors import scaled_parameters
from bayeslab.model.factor import Factor, factor_of
from bayeslab.model.potentials import potential_as_factor
from bayeslab.model.ranges import check_distribution, check_lists
from bayeslab.model.states import positions, resolve_states
from bayeslab.model.statistics.forms import Form
from bayeslab.model.statistics.predictors import PredictorValues, predictor_values, with_predictors
from bayeslab.model.statistics.record import Statistics
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.spec.evaluation import Scope, States
from bayeslab.spec.expression import Dim, Ref
from bayeslab.spec.records import Derived, Parameter, Spec


@dataclass(frozen=True)
class Plan:
    spec: Spec
    statistics: Statistics
    states: States
    parameters: tuple[Parameter, ...]
    """Those of the spec, with default priors scaled to their columns and predictors filled in."""
    factors: tuple[Factor, ...]
    predictors: PredictorValues = field(default_factory=dict)

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.states, self.spec.variables)

    @cached_property
    def potentials(self) -> tuple[Factor, ...]:
        return tuple(potential_as_factor(each, self.scope) for each in self.spec.potentials)

    @cached_property
    def quantities(self) -> Mapping[str, Quantity]:
        """The parameters, each integer one after its value, then the derived quantities."""
        found, priors = [], {name: p.prior for p in self.spec.parameters for name in p.names}
        for v in self.spec.variables.values():
            states = self.states[v.name] if v.discrete else None
            coords = self._coords(v.dims)
            if v.name in self.integers:
                value = value_name(v.name)
                found.append(Quantity(value, v.dims, coords, derived=True, value_of=v.name))
            first = priors[v.name].least
            quantity = Quantity(
                v.name, v.dims, coords, states, least=first or 0, is_numbered=first is not None
            )
            found.append(quantity)
        found += (
            Quantity(d.name, d.dims, self._coords(d.dims), derived=True) for d in self.spec.derived
        )
        return {quantity.name: quantity for quantity in found}

    @cached_property
    def integers(self) -> tuple[str, ...]:
        """The discrete parameters whose states the spec gives as whole numbers."""
        discrete = (v.name for v in self.spec.variables.values() if v.discrete)
        given = {name: self.spec.domains[name].states for name in discrete}
        return tuple(name for name, states in given.items() if states and are_integers(states))

    @cached_property
    def derived(self) -> Mapping[str, Derived]:
        """By name: the value of each integer parameter, and the spec's derived quantities."""
        values = (
            Derived(value_name(v.name), v.dims, Ref(v.name, tuple(map(Dim, v.dims))), v.name, "")
            for v in map(self.spec.variables.__getitem__, self.integers)
        )
        return {derived.name: derived for derived in (*values, *self.spec.derived)}

    @property
    def inferred_states(self) -> States:
        """The states that came from the data and not from the spec."""
        columns = self.statistics.labels
        return {dim: self.states[dim] for dim in columns if not self.spec.domains[dim].states}

    def _coords(self, dims: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
        return tuple(self.states[dim] for dim in dims)

    def size(self, dims: tuple[str, ...]) -> int:
        return math.prod(len(self.states[dim]) for dim in dims)

    def rows(self, chunk: Chunk) -> Scope:
        """Return the scope of some data rows. A label that is no state counts as missing."""
        labels = {dim: column.names for dim, column in chunk.labels.items()}
        places = positions(self.spec, self.states, labels)
        codes = {
            dim: places[dim][c.codes] if dim in places else c.codes
            for dim, c in chunk.labels.items()
        }
        return replace(self.scope, shape=(chunk.size,), codes=codes, numbers=chunk.numbers)

    def on(self, statistics: Statistics) -> "Plan":
        """Return the same model, with its states and priors, on the statistics of other rows."""
        places = positions(self.spec, self.states, statistics.labels)
        factors = _factors((f.form for f in self.factors), statistics, places, self.scope)
        return replace(self, statistics=statistics, factors=factors)


def _factors(
    forms: Iterable[Form], statistics: Statistics, places: Mapping[str, Ints], scope: Scope
) -> tuple[Factor, ...]:
    return tuple(factor_of(f, statistics.tables[f.key].recoded(places), scope) for f in forms)


def make_plan(
    reducer: Reducer,
    statistics: Statistics,
    states: States | None = None,
    predictors: PredictorValues | None = None,
) -> Plan:
    """Return the plan. The statistics supply the states and the predictors, if not given."""
    spec = reducer.spec
    predictors = predictors or predictor_values(spec, statistics.tables, statistics.labels)
    if states:
        places = positions(spec, states, statistics.labels)
    else:
        states, places = resolve_states(spec, statistics.labels)
    scope = Scope(states, spec.variables)
    factors = _factors(reducer.parts, statistics, places, scope)
    plan = Plan(spec, statistics, states, spec.parameters, factors, predictors)
    _check_size(plan)
    _check_labels(plan)
    check_lists(spec, states)
    scaled = scaled_parameters(spec.parameters, statistics.tables)
    parameters = tuple(
        scaled.get(p.key) or with_predictors(p, predictors, states) for p in spec.parameters
    )
    for parameter in parameters:
        check_distribution(parameter.prior, scope.along(parameter.cell_dims))
    for factor in plan.factors:
        parents = factor.form.observation.parents
        grid = scope.along(parents) if plan.size(parents) <= limits.CELLS else scope
        check_distribution(factor.likelihood, factor.scope if factor.table.numbers else grid)
    return replace(plan, parameters=parameters)


def _check_size(plan: Plan) -> None:
    if not plan.quantities:
        return
    largest = max(plan.quantities.values(), key=lambda quantity: quantity.entries)
    sizes = " by ".join(f"{len(axis):,}" for axis in largest.entry_coords)
    limits.require_at_most(
        limits.CELLS,
        sum(quantity.entries for quantity in plan.quantities.values()),
        f"{plan.spec.document.name}: the model has {{}} cells",
        f"The largest parameter is {largest.name}[{', '.join(largest.dims)}], {sizes}. "
        "Is one of its indices an identifier?",
    )


def _check_labels(plan: Plan) -> None:
    """Refuse two entries with one label, which commas within states can give them."""
    for quantity in plan.quantities.values():
        axes = quantity.entry_coords
        if axes[1:] and sum(", " in "\n".join(axis) for axis in axes) > 1:
            [(label, count)] = Counter(quantity.labels).most_common(1)
            if count > 1:
                raise DataError(
                    f"{plan.spec.document.name}: two entries would both be called {label}. "
                    "Take the commas out of those states."
                )
