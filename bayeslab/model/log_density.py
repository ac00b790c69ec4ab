"""The log density of any spec, in NumPy, for a batch of values of its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.model.factor import Factor, log_likelihood
from bayeslab.model.ordering import log_order_term, ordered_draws
from bayeslab.model.plan import Plan
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import cells_of
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.links import complement
from bayeslab.spec.records import DistributionSpec


def prior_terms(cells: ParameterCells, values: Values) -> Floats:
    """Return the log prior of each cell of a parameter: shape (batch, cells)."""
    parameter, arguments = cells.parameter, cells.prior(values)
    own = [
        values[name].reshape(len(values[name]), cells.size, *cells.own_shape(position))
        for position, name in enumerate(parameter.names)
    ]
    if parameter.first.discrete:
        terms = np.log(np.take_along_axis(arguments["p"], own[0][..., None], axis=-1))
    else:
        terms = parameter.prior.definition.logp(arguments, *own)
    terms = terms.reshape(len(terms), cells.size, -1).sum(-1)
    if parameter.prior.ordered:
        value = values[parameter.first.name]
        rises = (np.diff(value) >= 0).reshape(len(value), -1).all(1, keepdims=True)
        terms = terms + np.where(rises, log_order_term(cells) / cells.size, -np.inf)
    return np.asarray(terms)


def likelihood_terms(factor: Factor, values: Values, columns: Values | None = None) -> Floats:
    """Return the log likelihood of each row of a table, less its constant: shape (batch, rows)."""
    factor, designs = factor.designs
    numbers = {**factor.scope.numbers, **(columns or {})}
    for column, (name, matrix) in designs.items():
        numbers[column] = np.broadcast_to(values[name], (len(values[name]), len(matrix))) @ matrix
    scope = replace(factor.scope, numbers=numbers, values=values)
    return np.asarray(scope.full(log_likelihood(factor, scope, partial(_row_density, scope))))


def _summed_terms(factor: Factor, values: Values) -> Floats:
    return np.asarray(likelihood_terms(factor, values).sum(-1))


def _row_density(
    scope: Scope, likelihood: DistributionSpec, arguments: Mapping[str, Array], x: Floats
) -> Floats:
    if "p" in arguments:
        arguments = {**arguments, "q": scope(complement(likelihood.arguments["p"]))}
    return likelihood.definition.logp(arguments, x)


def log_density(
    members: Iterable[ParameterCells], factors: Iterable[Factor], values: Values
) -> Floats:
    """Return the sum of some priors and likelihoods: shape (batch,). NaN stands for impossible."""
    priors = (prior_terms(cells, values).sum(-1) for cells in members)
    likelihoods = (f.total(_summed_terms, values) + f.table.constant for f in factors)
    return sum(likelihoods, sum(priors, np.zeros(1)))


@dataclass(frozen=True)
class LogDensity:
    """The joint density of a model's parameters and its data. It needs no solution."""

    plan: Plan

    @cached_property
    def members(self) -> list[ParameterCells]:
        return [cells_of(self.plan, parameter) for parameter in self.plan.parameters]

    @cached_property
    def space(self) -> ParameterSpace:
        return ParameterSpace([c for c in self.members if not c.parameter.first.discrete])

    @np.errstate(all="ignore")
    def at_values(self, values: Values) -> Floats:
        """Return the log density in the spec's own parameters: shape (batch,)."""
        logp = log_density(self.members, (*self.plan.factors, *self.plan.potentials), values)
        return np.where(np.isnan(logp), -np.inf, logp)

    @np.errstate(all="ignore")
    def at_points(self, points: Floats, states: Values) -> Floats:
        """Return the log density at unconstrained points (batch, dim), given discrete states."""
        values, log_jacobian = self.space.constrain(points, states)
        return self.at_values(values) + log_jacobian


def prior_draws(members: Iterable[ParameterCells], size: int, rng: np.random.Generator) -> Values:
    """Return draws of parameters, each after those that its prior mentions: shape (size, ...).

    A flat prior's come from its stand-in.
    """
    values: Values = {}
    for cells in (each.proper for each in members):
        parameter = cells.parameter
        arguments = {
            k: np.broadcast_to(v, (size, *v.shape[1:])) for k, v in cells.prior(values).items()
        }
        drawn: Array | tuple[Floats, ...]
        if parameter.first.discrete:
            drawn = (arguments["p"].cumsum(-1)[..., :-1] < rng.random((size, cells.size, 1))).sum(
                -1
            )
        elif parameter.prior.ordered:
            drawn = ordered_draws(cells, arguments, rng)
        else:
            drawn = parameter.prior.definition(arguments).draw(rng)
        for at, value in enumerate(drawn if isinstance(drawn, tuple) else [drawn]):
            values[parameter.names[at]] = value.reshape(size, *cells.shape(at))
    return values
