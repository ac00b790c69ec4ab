"""Solves a component by a sum over the states of its discrete variables, if it has any."""

import itertools
import math

import numpy as np
from scipy import special

from bayeslab.common import limits
from bayeslab.common.arrays import Values
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import ComponentPosterior, impossible, require_room

_MOST_BESIDE_CONTINUOUS = 10_000


def discrete_nodes(component: Component) -> tuple[Values, int]:
    """Return every combination of the states of the discrete variables, and how many there are."""
    discrete = [cells for cells in component.outer if cells.parameter.first.discrete]
    lengths = [len(c.scope.states[c.parameter.first.name]) for c in discrete for _ in range(c.size)]
    if not discrete:
        return {}, 1
    count = math.prod(lengths)
    where = discrete[0].parameter.prior.where
    what = f"{where}: the discrete parameters have {{}} combinations or more"
    limits.require_at_most(
        _MOST_BESIDE_CONTINUOUS if component.continuous_outer else limits.NODES,
        min(count, 10**18),
        what,
    )
    places = np.cumprod([1, *lengths[:0:-1]])[::-1]
    codes = iter(np.arange(count) // places[:, None] % np.array(lengths)[:, None])
    return {
        cells.parameter.first.name: np.stack(list(itertools.islice(codes, cells.size)), -1).reshape(
            count, *cells.scope.shape
        )
        for cells in discrete
    }, count


def of_blocks(component: Component, blocks: list[collapsed.BlockPosterior]) -> ComponentPosterior:
    """Return the posterior of a component that has nothing but these solved blocks."""
    if not math.isfinite(evidence := sum(float(block.log_evidence[0]) for block in blocks)):
        raise impossible(component)
    solved = ComponentPosterior(component, {}, np.ones(1), evidence, {})
    vars(solved)["blocks"] = blocks
    return solved


def by_enumeration(component: Component) -> ComponentPosterior:
    if not component.outer and not component.outer_factors:
        with np.errstate(all="ignore"):
            return of_blocks(component, collapsed.solve_blocks(component, {}))
    states, _ = discrete_nodes(component)
    log_mass = collapsed.evaluate(collapsed.integrated, component, states)
    if not np.isfinite(log_mass.max()):
        raise impossible(component)
    possible = np.isfinite(log_mass)
    require_room(component, int(possible.sum()))
    nodes = {name: value[possible] for name, value in states.items()}
    weights, evidence = special.softmax(log_mass[possible]), float(special.logsumexp(log_mass))
    return ComponentPosterior(component, nodes, weights, evidence, states)
