"""A derived quantity that is Normal given the outer variables, as a non-centred effect is."""

from typing import cast

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions.base import Distribution, existing
from bayeslab.distributions.composite import WithMoments, mixed
from bayeslab.model.normals import Normals
from bayeslab.model.plan import Plan
from bayeslab.reference import collapsed
from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.conjugate.gaussian import NormalPosterior
from bayeslab.reference.tails import has_moment
from bayeslab.spec.algebra import is_affine
from bayeslab.spec.expression import Expr, parameters_in, refs_to
from bayeslab.spec.records import Derived, DistributionSpec
from bayeslab.spec.syntax import number

_MOST_NODES = 200_000
_MOST_NUMBERS = 20_000_000
_NO_NOISE = number(1e-150)


def normal_mixture(
    plan: Plan, solved: ComponentPosterior, derived: Derived, orders: Floats
) -> Distribution | None:
    """Return the marginals as mixtures over the nodes, if one block of Normals gives them."""
    component, expression = solved.component, derived.expression
    unknown = set(parameters_in(expression)) - solved.nodes.keys()
    normals = (block for block in component.blocks if isinstance(block, Normals))
    block = next((each for each in normals if _is_normal(expression, unknown, each)), None)
    work = collapsed.work(component) + len(orders) * (2 + (block.width if block else 0))
    if not block or component.pinned or len(solved.weights) * work > 10 * _MOST_NUMBERS:
        return None
    cells = plan.scope.along(derived.dims).flattened()
    noiseless = DistributionSpec("Normal", {"mu": expression, "sigma": _NO_NOISE})

    @np.errstate(all="ignore")
    def given(nodes: Values) -> list[Distribution]:
        posterior = NormalPosterior.given(block, nodes)
        return [cast(Distribution, posterior.predictive(noiseless, cells.given(nodes)))]

    mean, variance = mixed(given(solved.nodes)[0], solved.weights, solved.boundary_mass).moments()
    fine = solved.resolving(given, min(_MOST_NODES, _MOST_NUMBERS // work))
    return WithMoments(
        mixed(given(fine.nodes)[0], fine.weights, np.zeros_like(fine.weights)),
        existing(has_moment(orders, 1), mean),
        existing(has_moment(orders, 2), variance),
    )


def _is_normal(expression: Expr, unknown: set[str], block: Normals) -> bool:
    """Return whether it is affine in the block, and each entry uses at most one local cell."""
    cells = {ref.indices for name in block.locals for ref in refs_to(name, expression)}
    return (
        bool(unknown)
        and unknown <= block.shapes.keys()
        and is_affine(expression, unknown)
        and len(cells) <= 1
        and not any(parameters_in(*cell) for cell in cells)
    )
