"""Partial non-centring of the groups of a hierarchy, each according to its data.

After Papaspiliopoulos, Roberts and Sköld (2007), A general framework for the parametrization of
hierarchical models.
"""

from typing import Literal, NamedTuple

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.model.roles import ParameterCells
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import ONE, Apply, Expr, parameters_in
from bayeslab.spec.records import DistributionSpec
from bayeslab.spec.syntax import number

type Parametrisation = Literal["auto", "centred", "non-centred"]

_LEAST_ODDS = 0.01


class PseudoObservations(NamedTuple):
    """Each group's data, as if it were one Normal observation of the group's effect."""

    estimate: Tensor
    precision: Tensor

    @classmethod
    def matching(
        cls, effect: Floats, slope: Floats, curvature: Floats, scale: Floats
    ) -> "PseudoObservations":
        """Return those whose log likelihood has this slope and this curvature at `effect`."""
        is_informed = np.isfinite(slope + curvature) & (curvature * scale**2 > _LEAST_ODDS)
        step = np.divide(slope, curvature, out=np.zeros(len(slope)), where=is_informed)
        return cls(effect + step, np.where(is_informed, curvature, 0.0))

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


def has_funnel(cells: ParameterCells, size: int) -> bool:
    """Return whether a parameter of so many numbers has a non-centred form, and may need it."""
    form = _location_and_scale(cells.parameter.prior)
    return bool(form and is_hierarchical(cells) and (size > 1 or parameters_in(form[1])))


def location_and_scale(prior: DistributionSpec, scope: Scope) -> tuple[Tensor, Tensor]:
    """Return them for each number of a parameter that `has_funnel`, in its flat scope."""
    form = _location_and_scale(prior)
    assert form
    if prior.event:
        # The diagonal of its matrix.
        scope = scope.with_codes({prior.event[1]: scope.codes[prior.event[0]]})
    return scope.wide(form[0]), scope.wide(form[1])


def _location_and_scale(prior: DistributionSpec) -> tuple[Expr, Expr] | None:
    """Return them on the unconstrained scale. Any are valid, so some are only approximate."""

    def power(base: Expr, exponent: float) -> Expr:
        return Apply("**", (base, number(exponent)))

    def log_ratio(top: Expr, bottom: Expr) -> Expr:
        return Apply("log", (Apply("/", (top, bottom)),))

    match prior.name, prior.arguments:
        case "MvNormal", {"mu": mu, "tau": tau}:
            return mu, power(tau, -0.5)
        case "MvNormal", {"mu": mu, "cov": cov}:
            return mu, power(cov, 0.5)
        case "Cauchy", {"alpha": mu, "beta": scale}:
            return mu, scale
        case "Gamma", {"alpha": alpha, "beta": beta}:
            return log_ratio(alpha, beta), power(alpha, -0.5)
        case "InverseGamma", {"alpha": alpha, "beta": beta}:
            return log_ratio(beta, alpha), power(alpha, -0.5)
        case "Beta", {"alpha": alpha, "beta": beta}:
            variance = Apply("+", (power(alpha, -1), power(beta, -1)))
            return log_ratio(alpha, beta), power(variance, 0.5)
        case "Exponential", {"lam": rate}:
            return log_ratio(ONE, rate), ONE
        case "HalfNormal" | "HalfCauchy" | "HalfStudentT", {"sigma": scale} | {"beta": scale}:
            return log_ratio(scale, ONE), ONE
        case "TruncatedNormal", _:
            return None
        case _, {"mu": mu} as given:
            return mu, next(given[key] for key in ("sigma", "b", "s", "beta") if key in given)
    return None
