"""Potentials, as factors that hold no data."""

import numpy as np

from bayeslab.distributions.flat import FLAT
from bayeslab.model.factor import Factor, factor_of
from bayeslab.model.statistics.forms import Form
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Derived, DistributionSpec, Observation


def potential_as_factor(potential: Derived, scope: Scope) -> Factor:
    """Return a factor with one row for each entry of a potential, whose terms are its values."""
    grid, arguments = scope.along(potential.dims).flattened(), {"term": potential.expression}
    line = DistributionSpec(FLAT.name, arguments, text=potential.text, where=potential.where)
    form = Form(Observation((potential.name,), line), "potential", arguments)
    return factor_of(
        form, StatisticsTable(grid.codes, {}, {"rows": np.ones(grid.shape)}, 0.0), scope
    )
