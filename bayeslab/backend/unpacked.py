"""Outer variables and Normals, which no conjugate block holds, as one piece of the packed model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, Interval, ordered

from bayeslab.backend.centring import PseudoObservations, location_and_scale
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Terms, times
from bayeslab.backend.pymc_distributions import matrix_density, row_density
from bayeslab.backend.tensors import DataScope, data
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions import multivariate
from bayeslab.model.factor import log_likelihood
from bayeslab.model.normals import prior_as_factor
from bayeslab.model.ordering import log_order_term
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.spec.evaluation import Scope, Tensor

_MOST_DENSE = 300


class AffineMap(NamedTuple):
    """A parameter as `origin + basis @ u[places]`."""

    origin: Floats
    basis: Floats
    places: Ints

    def apply(self, u: Tensor, lift: Callable[[Array], Tensor]) -> Tensor:
        return lift(self.origin) + times(lift(self.basis), u[..., lift(self.places)])


@dataclass(frozen=True)
class UnpackedParameter:
    cells: ParameterCells
    places: Ints
    """Its own coordinates."""
    pseudo_data: PseudoObservations | None = None
    """Given for the groups of a hierarchy, unless they are to be centred."""
    rotation: AffineMap | None = None
    conditional_shift: AffineMap | None = None
    """How the conditional mean of group effects moves with the shared coefficients."""
    is_provisional: bool = False
    """Whether `pseudo_data` is yet to be read from the curvature of the likelihood."""
    prior_weight: float = 1.0
    """0 leaves the prior out of the density, so that the likelihood can be measured alone."""

    @property
    def name(self) -> str:
        return self.cells.parameter.first.name

    def value(
        self, u: Tensor, scope: Scope, lift: Callable[[Array], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the flat value and the log Jacobian, given its parents' values in `scope`."""
        if self.rotation:
            return self.rotation.apply(u, lift), 0.0
        own, width = self.unconstrained(u, scope, lift)
        value, log_jacobian = _constrained(own, self.cells, scope)
        return value, log_jacobian + (scope.xp.log(width).sum() if self.pseudo_data else 0.0)

    def unconstrained(
        self, u: Tensor, scope: Scope, lift: Callable[[Array], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the value on its unconstrained scale, and its derivative by its coordinates."""
        own = u[..., lift(self.places)]
        shift = self.conditional_shift.apply(u, lift) if self.conditional_shift else 0.0
        if self.pseudo_data is None:
            return own + shift, 1.0
        pseudo_data = PseudoObservations(
            lift(self.pseudo_data.estimate) + shift, lift(self.pseudo_data.precision)
        )
        return pseudo_data.place(own, *location_and_scale(self.cells.parameter.prior, scope))


@dataclass(frozen=True)
class UnpackedParameters:
    members: Sequence[UnpackedParameter]
    """Parents first."""
    coordinates: Coordinates
    is_correlated: bool
    """Whether some coordinates may be strongly correlated."""
    constant: float = 0.0

    @property
    def dense(self) -> Ints:
        """The coordinates of as many members, from the smallest, as a dense matrix can scale."""
        places = sorted((member.places for member in self.members), key=len)
        count = np.searchsorted(np.cumsum([*map(len, places)]), _MOST_DENSE, side="right")
        return np.concatenate([np.zeros(0, np.intp), *places[:count]])

    def with_member(self, member: UnpackedParameter) -> "UnpackedParameters":
        return replace(self, members=[member if m.name == member.name else m for m in self.members])

    def terms(self, u: Tensor, values: dict[str, Tensor]) -> Terms:
        """Return the terms of their priors, and add their values to `values`."""
        prior = jacobian = 0.0
        for member in self.members:
            cells, shape = member.cells, member.cells.shape()
            scope = DataScope.of(flat_scope(cells), values)
            flat, log_jacobian = member.value(u, scope, data)
            shaped = flat.reshape(data(shape), ndim=len(shape)) if shape[1:] else flat
            values[member.name] = shaped if shape else flat[0]
            weight = data(member.prior_weight) if member.pseudo_data else 1.0
            prior += weight * _log_prior(cells, flat, scope, values)
            jacobian += weight * log_jacobian
        return Terms(prior=prior, jacobian=jacobian)

    def values(self, u: Floats, outer: Values) -> Values:
        values = dict(outer)
        for member in self.members:
            flat, _ = member.value(u, flat_scope(member.cells).given(values), np.asarray)
            values[member.name] = flat.reshape(len(flat), *member.cells.shape())
        return values


def flat_scope(cells: ParameterCells) -> Scope:
    """Return a scope with one place for each number of the parameter."""
    return cells.scope.along(cells.parameter.first.own).flattened()


def _log_prior(
    cells: ParameterCells, flat: Tensor, scope: Scope, values: Mapping[str, Tensor]
) -> Tensor:
    prior = cells.parameter.prior
    if prior.definition is multivariate.MV_NORMAL:
        factor = prior_as_factor(cells)
        rows = log_likelihood(factor, DataScope.of(factor.scope, values), row_density)
        return rows.sum() + data(factor.table.constant)
    if not prior.event:
        density = row_density(prior, scope.arguments(prior), flat).sum()
        return density + data(log_order_term(cells)) if prior.ordered else density
    given = DataScope.of(cells.prior_scope, values).arguments(prior)
    each = flat.reshape((-1, *cells.own_shape()))
    if prior.definition is multivariate.DIRICHLET:
        return row_density(prior, given, each).sum()
    inverse, width = prior.definition is multivariate.INVERSE_WISHART, cells.own_shape()[0]
    scale = given["psi" if inverse else "V"]
    return matrix_density(each, given["nu"], scale, width=width, inverse=inverse).sum()


def _constrained(u: Tensor, cells: ParameterCells, scope: Scope) -> tuple[Tensor, Tensor]:
    """Return the flat value in the prior's support and, for a tensor, the log Jacobian."""
    space, prior = ParameterSpace([cells]), cells.parameter.prior
    if scope.xp is np:
        values, _ = space.constrain(u, dict(scope.values))
        return values[cells.parameter.first.name].reshape(len(u), -1), 0.0
    if prior.definition is multivariate.DIRICHLET:
        ratios = u.reshape((cells.size, cells.own_shape()[0] - 1))
        logs = pt.special.log_softmax(pt.concatenate([ratios, pt.zeros((cells.size, 1))], 1), 1)
        return pt.exp(logs).ravel(), logs.sum()
    if prior.definition in (multivariate.WISHART, multivariate.INVERSE_WISHART):
        transform = CholeskyCovTransform(cells.own_shape()[0])
        u = u.reshape((cells.size, space.dim // cells.size))
        return transform.backward(u).ravel(), transform.log_jac_det(u).sum()
    log_jacobian = 0.0
    if prior.ordered:
        u = u.reshape((-1, cells.shape()[-1]))
        u, log_jacobian = ordered.backward(u).ravel(), ordered.log_jac_det(u).sum()
    if not any(bounds := prior.bounds):
        return u, log_jacobian
    lower, upper = (end and scope.wide(end) for end in bounds)
    transform = Interval(bounds_fn=lambda: (lower, upper))
    # Under an upper bound alone, PyMC's coordinate runs the other way from ours.
    u = -u if lower is None else u
    return transform.backward(u), log_jacobian + transform.log_jac_det(u).sum()
