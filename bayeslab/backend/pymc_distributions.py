"""The spec's distributions as PyMC's, and what PyMC lacks of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform
from pytensor.graph.basic import Constant
from pytensor.graph.replace import graph_replace

from bayeslab.backend.survival import register_survivals
from bayeslab.common.arrays import Floats
from bayeslab.distributions.multivariate import MV_NORMAL
from bayeslab.spec.evaluation import Tensor
from bayeslab.spec.records import DistributionSpec
from bayeslab.spec.syntax import Number

register_survivals()


def pymc_arguments(
    distribution: DistributionSpec, arguments: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Return the arguments for PyMC's class: no censoring, variance or bound at infinity."""
    if distribution.definition is MV_NORMAL and "tau" in arguments:
        # PyMC's density on a precision takes one row only, and it sees through `inv`.
        tau = arguments["tau"]
        cov = pt.linalg.solve(tau, pt.eye(tau.shape[-1]), b_ndim=2)
        return {"mu": arguments.get("mu", 0.0), "cov": cov}
    given = distribution.arguments.items()
    infinite = [name for name, expr in given if isinstance(expr, Number) and np.isinf(expr.value)]
    taken = {name: each for name, each in arguments.items() if name not in ("censored", *infinite)}
    if "variance" in taken:
        taken["tau"] = 1 / taken.pop("variance")
    return taken


def pymc_dist(distribution: DistributionSpec, arguments: Mapping[str, Tensor]) -> Tensor:
    """Return the distribution as a PyMC variable that belongs to no model."""
    return getattr(pm, distribution.name).dist(**pymc_arguments(distribution, arguments))


def row_density(
    distribution: DistributionSpec, arguments: Mapping[str, Tensor], x: Tensor
) -> Tensor:
    """Return PyMC's log density of each x, or its log survival where it is censored."""
    # Where PyMC derives a density it clones the graph, which would cut the ties to the model.
    given = {name: pt.as_tensor(each) for name, each in {**arguments, "x": x}.items()}
    own = {
        name: each if isinstance(each, Constant) else each.type() for name, each in given.items()
    }
    variable = pymc_dist(distribution, {name: own[name] for name in arguments})
    density = pm.logp(variable, own["x"])
    if "censored" in distribution.written:
        density = pt.where(own["censored"], pm.logccdf(variable, own["x"]), density)
    return graph_replace(density, {own[name]: given[name] for name in given}, strict=False)


def matrix_density(
    value: Tensor, nu: Tensor, scale: Tensor, *, width: int, inverse: bool
) -> Tensor:
    """Return the log density of each matrix under a Wishart or its inverse."""
    top, bottom = (scale, value) if inverse else (value, scale)
    top_root, bottom_root = pt.linalg.cholesky(top), pt.linalg.cholesky(bottom)
    half_top, half_bottom = (
        pt.log(pt.diagonal(r, axis1=-2, axis2=-1)).sum(-1) for r in (top_root, bottom_root)
    )
    ratio = pt.linalg.solve_triangular(bottom_root, top_root, lower=True, b_ndim=2)
    trace = (ratio**2).sum((-1, -2))
    gammas = pt.gammaln((nu[..., None] - np.arange(width)) / 2).sum(-1)
    normaliser = gammas + width * (width - 1) / 4 * np.log(np.pi) + nu * width / 2 * np.log(2)
    half_value = half_bottom if inverse else half_top
    return nu * (half_top - half_bottom) - (width + 1) * half_value - trace / 2 - normaliser


def matrix_variable(
    name: str, nu: Tensor, scale: Tensor, *, inverse: bool, shape: tuple[int, ...], **options: Any
) -> Tensor:
    """Return a Wishart or its inverse. PyMC lacks one, and rounds the other's `nu` down."""
    width = shape[-1]

    def random(
        nu: Floats, scale: Floats, rng: np.random.Generator, size: tuple[int, ...] | None
    ) -> Floats:
        import scipy.stats

        distribution = scipy.stats.invwishart if inverse else scipy.stats.wishart
        size = np.broadcast_shapes(np.shape(nu), scale.shape[:-2]) if size is None else tuple(size)
        nu, scale = np.broadcast_to(nu, size), np.broadcast_to(scale, (*size, width, width))
        draws = [
            distribution.rvs(nu[cell], scale[cell], random_state=rng) for cell in np.ndindex(size)
        ]
        return np.reshape(draws, (*size, width, width))

    def support_point(variable: Tensor, size: Tensor, nu: Tensor, scale: Tensor) -> Tensor:
        return pt.broadcast_to(scale * nu[..., None, None] ** (-1 if inverse else 1), shape)

    options.setdefault("default_transform", CholeskyCovTransform(width))
    return pm.CustomDist(
        name,
        nu,
        scale,
        logp=lambda *given: matrix_density(*given, width=width, inverse=inverse),
        random=random,
        support_point=support_point,
        signature="(),(p,p)->(p,p)",
        shape=shape,
        class_name="InverseWishart" if inverse else "Wishart",
        **options,
    )
