"""Partial non-centring of the groups of a hierarchy, each according to its data.

After Papaspiliopoulos, Roberts and Sköld (2007), A general framework for the parametrization of
hierarchical models.
"""

from typing import Literal, NamedTuple

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.model.roles import ParameterCells
from bayeslab.spec.evaluation import Tensor

type Parametrisation = Literal["auto", "centred", "non-centred"]

_LEAST_ODDS = 0.01


class PseudoObservations(NamedTuple):
    """Each group's data, as if it were one Normal observation of the group's effect."""

    estimate: Tensor
    precision: Tensor

    @classmethod
    def at_mode(
        cls, z: Floats, curvature: Floats, location: Floats, scale: Floats
    ) -> "PseudoObservations":
        """Return those that would give the non-centred form this mode and this curvature."""
        is_informed = np.isfinite(curvature) & (curvature > 1 + _LEAST_ODDS)
        odds = np.where(is_informed, curvature - 1, np.inf)
        estimate = location + scale * z * (1 + 1 / odds)
        return cls(estimate, np.where(is_informed, odds / scale**2, 0.0))

    def place(self, z: Tensor, location: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        """Return the effects and their widths, with z measured from prior and data together.

        With no data this is the non-centred form, and with much it is in effect the centred one.
        """
        odds = self.precision * scale**2
        width = scale / (1 + odds) ** 0.5
        return location + odds / (1 + odds) * (self.estimate - location) + width * z, width


def is_hierarchical(cells: ParameterCells) -> bool:
    return any(
        not cells.scope.variables[name].discrete for name in cells.parameter.prior.parameters
    )
