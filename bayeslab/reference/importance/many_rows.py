"""Prepares a component whose every point costs a pass over very many distinct rows."""

from dataclasses import replace

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats
from bayeslab.model.factor import factor_of
from bayeslab.model.structure import Component
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.importance.integrator import find_modes
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import Mode, maximise, modes_from
from bayeslab.spec.expression import dims_in

_SEARCHED_ROWS = 10_000
_CLEAR_LOG_RATIO = 12.0
"""Of the likelihood of the groups' best spread to that of none."""


def without_blocks(component: Component) -> Component:
    """Return the component with every variable outer, so that it needs only a log likelihood."""
    return Component(component.members, (), component.factors, component.pinned)


def require_few_values(component: Component) -> None:
    """Refuse a component whose curvature alone would take too many passes over the rows."""
    longest = max(component.factors, key=lambda factor: factor.table.size)
    states = discrete_nodes(component)[1]
    values = "continuous values" + " times states" * (states > 1)
    limits.require_at_most(
        limits.VALUES_OF_MANY_ROWS,
        ComponentTarget(component).dim * states,
        f"{longest.likelihood.where}: '{longest.form.key}' has over {limits.FEW_DISTINCT_ROWS:,}"
        f" distinct rows, and {{}} {values} depend on them",
        "Round or bin its numeric columns, or use fewer parameters or rows.",
    )


@np.errstate(all="ignore")
def hierarchy_modes(target: ComponentTarget) -> list[Mode]:
    """Return the mode near each group's own estimate, if like groups clearly differ; else none.

    From elsewhere, a search ends where the groups close up, which then has density but no mass.
    """
    observed = {name for factor in target.component.factors for name in factor.form.parameters}
    axes = np.eye(target.dim)
    free = [axes[v.columns] for v in target.space.variables if v.name in observed]
    if not 0 < len(free) < len(target.space.variables):
        return []
    axes = np.vstack(free)

    def given_hyperparameters(points: Floats) -> Floats:
        return target.logdensity(points @ axes)

    own = maximise(given_hyperparameters, np.zeros(len(axes)), np.eye(len(axes)))
    basis = np.eye(target.dim) + axes.T @ (own.basis - np.eye(len(axes))) @ axes
    start = own.point @ axes
    for variable in target.space.variables:
        prior, columns = variable.cells.parameter.prior, variable.columns
        if prior.parameters and (
            dims_in(*prior.arguments.values())
            or not _clearly_differ(start[columns], basis[columns])
        ):
            return []
    return modes_from(target.logdensity, [start], basis)


def _clearly_differ(estimates: Floats, root: Floats) -> bool:
    """Return whether estimates, given a root of their covariance, rule out that all are equal."""
    gaps, count = np.diff(estimates), len(estimates) - 1
    if not (count and np.isfinite(root).all()):
        return False
    ratio = np.square(np.linalg.lstsq(np.diff(root, axis=0), gaps)[0]).sum() / count
    return bool(ratio > 1 and count / 2 * (ratio - 1 - np.log(ratio)) > _CLEAR_LOG_RATIO)


@np.errstate(all="ignore")
def only_mode(target: ComponentTarget, rng: np.random.Generator) -> Mode | None:
    """Return the mode, if there is just one. All but the last steps are taken on a few rows."""
    component = target.component
    stride = max(1, max(factor.table.size for factor in component.factors) // _SEARCHED_ROWS)
    factors = tuple(
        factor_of(f.form, f.table.thinned(stride), f.scope) if f.table.is_long else f
        for f in component.factors
    )
    # The few rows may say nothing of a coefficient that has a flat prior.
    thinned = Component(tuple(cells.proper for cells in component.outer), (), factors)
    modes: list[Mode] = []
    for rough in find_modes(replace(target, component=thinned), rng, is_curve=target.has_curve):
        modes = modes_from(target.logdensity, [rough.point], rough.basis / np.sqrt(stride), modes)
    return modes[0] if len(modes) == 1 else None
