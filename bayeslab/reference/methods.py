"""Chooses the method that solves a component."""

import contextlib
import itertools

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import UnsolvableError
from bayeslab.common.settings import Accuracy
from bayeslab.model.plan import Plan
from bayeslab.model.structure import Block, Component, Switched, split
from bayeslab.reference.component import IMPORTANCE, ComponentPosterior
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.reference.enumeration import by_enumeration, discrete_nodes
from bayeslab.reference.importance.many_rows import require_few_values, without_blocks
from bayeslab.reference.propriety import require_proper
from bayeslab.reference.propriety.rays import require_light_tails
from bayeslab.reference.quadrature.density import obstacle_to_quadrature
from bayeslab.reference.quadrature.posterior import by_quadrature

_MOST_GRIDS = 1_000


def components_of(plan: Plan) -> list[Component]:
    return split(plan, FAMILIES.keys(), coupled=True)


def solve_component(component: Component, accuracy: Accuracy) -> ComponentPosterior:
    if component.is_huge and component.continuous_outer:
        require_few_values(component := without_blocks(component))
    for block in component.blocks:
        what = f"{block.members[0].parameter.prior.where}: {{}} Normal values depend on each other"
        limits.require_at_most(limits.JOINT_NORMALS, getattr(block, "width", 0), what)
    require_proper(component)
    posterior = _by_best_method(component, accuracy)
    require_light_tails(posterior)
    return posterior


def _by_best_method(component: Component, accuracy: Accuracy) -> ComponentPosterior:
    if not component.continuous_outer:
        return by_enumeration(component)
    if _suits_quadrature(component):
        with contextlib.suppress(UnsolvableError):
            return by_quadrature(component)
    # Imported here, since most fits never need it or the parts of SciPy that it uses.
    from bayeslab.reference.importance.posterior import by_importance_sampling

    # Each component has its own stream, which no other part of the model can disturb.
    key = [*component.members[0].parameter.key.encode(), *component.pinned.values()]
    rng = np.random.default_rng([accuracy.seed, *key])
    return by_importance_sampling(component, accuracy.precision, rng)


def _suits_quadrature(component: Component) -> bool:
    if component.is_huge:
        return False
    return not obstacle_to_quadrature(component) and discrete_nodes(component)[1] <= _MOST_GRIDS


def planned_methods(plan: Plan) -> dict[str, str]:
    """Return, for the key of each parameter, a phrase on how it would be solved."""
    ways: dict[str, str] = {}
    for component in components_of(plan):
        is_on_grid = _suits_quadrature(next(component.slices(plan)))
        ways |= _ways(component, "by quadrature" if is_on_grid else IMPORTANCE)
    return ways


def _ways(component: Component, continuous: str) -> dict[str, str]:
    ways = {
        cells.parameter.key: "summed over its states"
        if cells.parameter.first.discrete
        else continuous
        for cells in component.outer
    }
    given = f", given {', '.join(ways)}" if ways else ""
    parts = (b.parts if isinstance(b, Switched) else (b,) for b in component.blocks)
    for block in itertools.chain(*parts):
        likelihoods = ", ".join(dict.fromkeys(use.likelihood.name for use in block.uses))
        if isinstance(block, Block) or len(block.members) == 1:
            way = f"conjugate with {likelihoods}" if likelihoods else "its prior"
        else:
            way = "jointly Normal"
        ways |= {cells.parameter.key: f"closed form, {way}{given}" for cells in block.members}
    return ways
