"""Prepares a component whose every point costs a pass over very many distinct rows."""

from dataclasses import replace

import numpy as np

from bayeslab.common import limits
from bayeslab.model.factor import factor_of
from bayeslab.model.structure import Component
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.importance.integrator import find_modes
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import Mode, modes_from

_SEARCHED_ROWS = 10_000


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
    for rough in find_modes(replace(target, component=thinned), rng):
        modes = modes_from(target.logdensity, [rough.point], rough.basis / np.sqrt(stride), modes)
    return modes[0] if len(modes) == 1 else None
