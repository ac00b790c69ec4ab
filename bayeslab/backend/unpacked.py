"""Outer variables and Normals, which no conjugate block holds, as one piece of the packed model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pymc.distributions.transforms import Interval

from bayeslab.backend.centring import PseudoObservations
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Terms, times
from bayeslab.backend.pymc_distributions import row_density
from bayeslab.backend.tensors import DataScope, data
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.multivariate import MV_NORMAL
from bayeslab.model.factor import log_likelihood
from bayeslab.model.normals import prior_as_factor
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import interval_of
from bayeslab.spec.evaluation import Scope, Tensor

_MOST_DENSE = 300
_START_OFFSETS = [0.0, 0.0, 4.0, -4.0, 16.0, 64.0]
"""A vague prior gives a scale a false mode near 0, which a search from far above stops short of."""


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
    """Whether `pseudo_data` is yet to be read from the curvature of the density."""

    @property
    def name(self) -> str:
        return self.cells.parameter.first.name

    def value(
        self, u: Tensor, scope: Scope, lift: Callable[[Array], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the flat value and the log Jacobian, given its parents' values in `scope`."""
        if self.rotation:
            return self.rotation.apply(u, lift), 0.0
        own = u[..., lift(self.places)]
        shift = self.conditional_shift.apply(u, lift) if self.conditional_shift else 0.0
        if self.pseudo_data is None:
            return _constrained(own + shift, self.cells, scope)
        arguments = self.cells.parameter.prior.arguments
        pseudo_data = PseudoObservations(
            lift(self.pseudo_data.estimate) + shift, lift(self.pseudo_data.precision)
        )
        value, width = pseudo_data.place(
            own, scope.wide(arguments["mu"]), scope.wide(arguments["sigma"])
        )
        return value, scope.xp.log(width)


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

    def search_starts(self, size: int) -> Floats:
        """Return starts for a search for modes, its own coordinates first: (starts, size)."""
        starts = np.random.default_rng(0).uniform(-1, 1, (len(_START_OFFSETS), size))
        for member in self.members:
            # Only its prior has placed such a one, and the data may lie far away.
            if not (member.pseudo_data or member.rotation):
                starts[:, member.places] += np.c_[_START_OFFSETS]
        return starts

    def terms(self, u: Tensor, values: dict[str, Tensor]) -> Terms:
        """Return the terms of their priors, and add their values to `values`."""
        prior = jacobian = 0.0
        for member in self.members:
            cells, shape = member.cells, member.cells.shape()
            scope = DataScope.of(flat_scope(cells), values)
            flat, log_jacobian = member.value(u, scope, data)
            shaped = flat.reshape(data(shape), ndim=len(shape)) if shape[1:] else flat
            values[member.name] = shaped if shape else flat[0]
            prior += _log_prior(cells, flat, scope, values)
            jacobian += log_jacobian if isinstance(log_jacobian, float) else log_jacobian.sum()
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
    if prior.definition is not MV_NORMAL:
        return row_density(prior, scope.arguments(prior), flat).sum()
    factor = prior_as_factor(cells)
    rows = log_likelihood(factor, DataScope.of(factor.scope, values), row_density)
    return rows.sum() + data(factor.table.constant)


def _constrained(u: Tensor, cells: ParameterCells, scope: Scope) -> tuple[Tensor, Tensor]:
    """Return the value within the prior's bounds and, for a tensor, PyMC's log Jacobian."""
    if not any(bounds := cells.parameter.prior.bounds):
        return u, 0.0
    if scope.xp is np:
        value = interval_of(cells, dict(scope.values)).constrain(u.reshape(len(u), *cells.shape()))
        return value.reshape(len(u), -1), 0.0
    lower, upper = (end and scope.wide(end) for end in bounds)
    transform = Interval(bounds_fn=lambda: (lower, upper))
    # Under an upper bound alone, PyMC's coordinate runs the other way from ours.
    u = -u if lower is None else u
    return transform.backward(u), transform.log_jac_det(u)
