"""Chooses the method that solves a component."""

from bayeslab.common import limits
from bayeslab.common.errors import UnsolvableError
from bayeslab.model.plan import Plan
from bayeslab.model.structure import Block, Component, split
from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.reference.enumeration import by_enumeration
from bayeslab.reference.quadrature.density import obstacle_to_quadrature
from bayeslab.reference.quadrature.posterior import by_quadrature

_ADVICE = "`to_pymc` still builds the model."


def components_of(plan: Plan) -> list[Component]:
    return split(plan, FAMILIES.keys(), coupled=True)


def solve_component(component: Component) -> ComponentPosterior:
    if obstacle := obstacle_to_quadrature(component):
        where = component.continuous_outer[0].parameter.prior.where
        raise UnsolvableError(f"{where}: there is no exact solution, since {obstacle}. {_ADVICE}")
    for block in component.blocks:
        what = f"{block.members[0].parameter.prior.where}: {{}} Normal values depend on each other"
        limits.require_at_most(limits.JOINT_NORMALS, getattr(block, "width", 0), what, _ADVICE)
    return by_quadrature(component) if component.continuous_outer else by_enumeration(component)


def planned_methods(plan: Plan) -> dict[str, str]:
    """Return, for the key of each parameter, a phrase on how it would be solved."""
    ways: dict[str, str] = {}
    for component in components_of(plan):
        if obstacle := obstacle_to_quadrature(next(component.slices(plan))):
            ways |= {c.parameter.key: f"no exact solution: {obstacle}" for c in component.members}
        else:
            ways |= _ways(component)
    return ways


def _ways(component: Component) -> dict[str, str]:
    ways = {
        cells.parameter.key: "summed over its states"
        if cells.parameter.first.discrete
        else "by quadrature"
        for cells in component.outer
    }
    given = f", given {', '.join(ways)}" if ways else ""
    for block in component.blocks:
        likelihoods = ", ".join(dict.fromkeys(use.likelihood.name for use in block.uses))
        if isinstance(block, Block) or len(block.members) == 1:
            way = f"conjugate with {likelihoods}" if likelihoods else "its prior"
        else:
            way = "jointly Normal"
        ways |= {cells.parameter.key: f"closed form, {way}{given}" for cells in block.members}
    return ways
