"""Finds values under which every row lies within its likelihood's bounds, however few they are."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.model.factor import Factor
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference.component import at_state, each_state
from bayeslab.reference.modes import maximise, rival_starts
from bayeslab.spec.expression import parameters_in

_STEP = 1e-6


def supported_points(component: Component, states: Values, starts: Floats) -> Floats:
    """Return, points that leave the rows least far outside their bounds, a few for each state.

    The shape is (points, dim). There are none if no bound moves with a parameter.
    """
    space = ParameterSpace(component.continuous_outer)
    factors = [
        factor
        for factor in component.outer_factors
        if factor.form.kernel == "rows" and parameters_in(*filter(None, factor.likelihood.bounds))
    ]

    def closeness(state: Values, points: Floats) -> Floats:
        values, _ = space.constrain(points, at_state(state, len(points)))
        excess = sum((factor.total(_excess, values) for factor in factors), np.zeros(len(points)))
        return np.where(np.isnan(excess), -np.inf, -excess)

    found, basis = [], np.eye(space.dim)
    for state in each_state(states) if factors else ():
        closeness_fn = partial(closeness, state)
        top = maximise(closeness_fn, starts[closeness_fn(starts).argmax()], basis, _STEP, enough=0)
        # The support may be in several pieces.
        rivals = rival_starts(closeness_fn, replace(top, basis=basis / 100), starts, 3)
        others = (maximise(closeness_fn, start, basis, _STEP, enough=0) for start in rivals)
        found += [each.point for each in (top, *others)]
    return np.reshape(found, (-1, space.dim))


def _excess(factor: Factor, values: Values) -> Floats:
    """Return the sum of the squared distances of the rows from their bounds: shape (batch,)."""
    scope, observed = (
        factor.scope.given(values),
        factor.table.numbers[factor.form.observation.columns[0]],
    )
    lower, upper = factor.likelihood.bounds
    below = scope.wide(lower) - observed if lower else 0.0
    above = observed - scope.wide(upper) if upper else 0.0
    return np.asarray((np.maximum(below, 0) ** 2 + np.maximum(above, 0) ** 2).sum(-1))
