"""Wishart and inverse Wishart variables. PyMC lacks one, and rounds the other's `nu` down."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform

from bayeslab.common.arrays import Floats
from bayeslab.spec.evaluation import Tensor


def matrix_variable(
    name: str, nu: Tensor, scale: Tensor, *, inverse: bool, shape: tuple[int, ...], **options: Any
) -> Tensor:
    width = shape[-1]

    def logp(value: Tensor, nu: Tensor, scale: Tensor) -> Tensor:
        top, bottom = (scale, value) if inverse else (value, scale)
        top_root, bottom_root = pt.linalg.cholesky(top), pt.linalg.cholesky(bottom)
        half_top, half_bottom = (
            pt.log(pt.diagonal(r, axis1=-2, axis2=-1)).sum(-1) for r in (top_root, bottom_root)
        )
        trace = (pt.linalg.solve_triangular(bottom_root, top_root, lower=True, b_ndim=2) ** 2).sum(
            (-1, -2)
        )
        gammas = pt.gammaln((nu[..., None] - np.arange(width)) / 2).sum(-1)
        normaliser = gammas + width * (width - 1) / 4 * np.log(np.pi) + nu * width / 2 * np.log(2)
        half_value = half_bottom if inverse else half_top
        return nu * (half_top - half_bottom) - (width + 1) * half_value - trace / 2 - normaliser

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
        logp=logp,
        random=random,
        support_point=support_point,
        signature="(),(p,p)->(p,p)",
        shape=shape,
        class_name="InverseWishart" if inverse else "Wishart",
        **options,
    )
