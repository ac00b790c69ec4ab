"""Where the tests of propriety look."""

import numpy as np

from bayeslab.common.arrays import Values
from bayeslab.model.log_density import prior_draws, prior_terms
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed

_FEWEST_DRAWS, _MOST_DRAWS = 4, 32
_MOST_WORK = 1_000_000
_LARGEST_LOG = 5.0


def trial_values(component: Component) -> Values:
    """Return a batch of prior draws of all the variables, with no scale that would overflow.

    The first and the last state of each discrete one are among them, if its prior allows.
    """
    size = int(np.clip(_MOST_WORK // collapsed.work(component), _FEWEST_DRAWS, _MOST_DRAWS))
    members = [cells.proper for cells in component.members]
    values = prior_draws(members, size, np.random.default_rng(0))
    for cells in members:
        name = cells.parameter.first.name
        if cells.parameter.first.discrete:
            ends = values[name].copy()
            ends[0], ends[1] = 0, len(cells.scope.states[name]) - 1
            is_possible = np.isfinite(prior_terms(cells, values | {name: ends})).all(1)
            values[name][is_possible] = ends[is_possible]
    space = ParameterSpace([c for c in members if not c.parameter.first.discrete])
    if not space.dim:
        return values
    reach = np.where(space.is_linear(values), 1e100, _LARGEST_LOG)
    points = np.clip(np.nan_to_num(space.unconstrain(values)), -reach, reach)
    return space.constrain(points, values)[0]
