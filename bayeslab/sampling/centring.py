"""Chooses, group by group, between the centred and the non-centred form of a hierarchy."""

from typing import Any, Literal

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.plan.roles import Cells
from bayeslab.spec.evaluation import Tensor

type Parametrisation = Literal["auto", "centred", "non-centred"]


def is_hierarchical(cells: Cells) -> bool:
    return any(
        not cells.scope.variables[name].discrete for name in cells.parameter.prior.parameters
    )


def uncentred(estimates: Floats, variances: Floats, choice: Parametrisation) -> Floats:
    """1 for each group that is better measured from its prior, and 0 for the others.

    That is a group whose own data says less than the spread between groups may: the funnel opens
    wherever that spread can be small, so a low bound on it decides.
    """
    if choice != "auto":
        return np.full(estimates.shape, float(choice == "non-centred"))
    seen = np.isfinite(estimates) & np.isfinite(variances)
    if seen.sum() < 2:
        return np.ones(estimates.shape)
    freedom = seen.sum() - 1
    least_total = estimates[seen].var(ddof=1) * freedom / special.chdtri(freedom, 0.01)
    return np.where(~seen | (variances > least_total - np.median(variances[seen])), 1.0, 0.0)


def placed(
    z: Tensor, location: Tensor, scale: Tensor, is_uncentred: Tensor, xp: Any
) -> tuple[Tensor, Tensor]:
    """A coordinate in its own units, and the log Jacobian of getting there."""
    log_scale = is_uncentred * xp.log(scale)
    return is_uncentred * location + xp.exp(log_scale) * z, log_scale
