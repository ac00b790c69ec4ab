"""Which cells of the parameters the data says nothing of."""

import numpy as np

from bayeslab.model.factor import Factor
from bayeslab.model.plan import Plan
from bayeslab.model.structure import cells_of
from bayeslab.spec.expression import parameters_in, refs_to


def prior_only(plan: Plan) -> list[str]:
    """Return the entries of cells that no row reached, in a model that has rows."""
    users: dict[str, list[Factor]] = {}
    for factor in plan.factors:
        for name in factor.form.parameters:
            users.setdefault(name, []).append(factor)
    labels: list[str] = []
    for parameter in plan.parameters if plan.statistics.rows else ():
        cells, uses = cells_of(plan, parameter), users.get(parameter.names[-1], [])
        refs = [refs_to(parameter.names[-1], *use.form.shared) for use in uses]
        is_direct = all(len(each) == 1 and not parameters_in(*each.pop().indices) for each in refs)
        is_direct &= not any(use.form.spanned for use in uses)
        if not uses or cells.size == 1 or not is_direct:
            continue
        reached = np.zeros(cells.size, dtype=bool)
        for use in uses:
            reached[cells.of_rows(use.form.shared, use.scope)] = True
        for name in () if reached.all() else parameter.names:
            entries = np.array(plan.quantities[name].labels, dtype=object)
            labels += entries.reshape(cells.size, -1)[~reached].ravel().tolist()
    return labels
