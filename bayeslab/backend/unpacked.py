"""Outer variables and Normals, which no family packs, as one piece of the packed model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy import special

from bayeslab.backend.centring import Pull
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Terms, times
from bayeslab.backend.tensors import DataScope, data, row_density
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.model.factor import log_likelihood
from bayeslab.model.normals import prior_as_factor
from bayeslab.model.roles import ParameterCells
from bayeslab.spec.evaluation import Scope, Tensor

_MOST_DENSE = 300
_REACHES = [0.0, 0.0, 4.0, -4.0, 16.0, 64.0]
"""A vague prior gives a scale a false mode near 0, which a search from far above stops short of."""


class Rotation(NamedTuple):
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
    pull: Pull | None = None
    """Given for the groups of a hierarchy, unless they are to be centred."""
    rotation: Rotation | None = None
    tilt: Rotation | None = None
    """Added to where the data puts them, so that group effects give way as a shared term moves."""
    is_provisional: bool = False
    """Whether its pull is yet to be read from the curvature of the density."""

    @property
    def name(self) -> str:
        return self.cells.parameter.first.name

    def value(
        self, u: Tensor, scope: Scope, lift: Callable[[Array], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The flat value and the log Jacobian, in a scope that has the values of its parents."""
        if self.rotation:
            return self.rotation.apply(u, lift), 0.0
        own = u[..., lift(self.places)]
        shift = self.tilt.apply(u, lift) if self.tilt else 0.0
        if self.pull is None:
            return constrained(own + shift, self.cells, scope)
        arguments = self.cells.parameter.prior.arguments
        pull = Pull(lift(self.pull.estimate) + shift, lift(self.pull.precision))
        value, width = pull.place(own, scope.wide(arguments["mu"]), scope.wide(arguments["sigma"]))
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
        places = sorted((single.places for single in self.members), key=len)
        count = np.searchsorted(np.cumsum([*map(len, places)]), _MOST_DENSE, side="right")
        return np.concatenate([np.zeros(0, np.intp), *places[:count]])

    def search_starts(self, size: int) -> Floats:
        """Where to begin looking for modes, in a `z` that begins with its own: (start, size)."""
        starts = np.random.default_rng(0).uniform(-1, 1, (len(_REACHES), size))
        for single in self.members:
            # Only its prior has placed such a one, and the data may lie far away.
            if not (single.pull or single.rotation):
                starts[:, single.places] += np.c_[_REACHES]
        return starts

    def terms(self, u: Tensor, values: dict[str, Tensor]) -> Terms:
        """The terms of their priors. Their values are added to `values`."""
        prior = jacobian = 0.0
        for single in self.members:
            cells, shape = single.cells, single.cells.shape()
            scope = DataScope.of(flat_scope(cells), values)
            flat, slopes = single.value(u, scope, data)
            shaped = flat.reshape(data(shape), ndim=len(shape)) if shape[1:] else flat
            values[single.name] = shaped if shape else flat[0]
            prior += _log_prior(cells, flat, scope, values)
            jacobian += slopes if isinstance(slopes, float) else slopes.sum()
        return Terms(prior=prior, jacobian=jacobian)

    def values(self, u: Floats, outer: Values) -> Values:
        values = dict(outer)
        for single in self.members:
            flat, _ = single.value(u, flat_scope(single.cells).given(values), np.asarray)
            values[single.name] = flat.reshape(len(flat), *single.cells.shape())
        return values


def flat_scope(cells: ParameterCells) -> Scope:
    """One place for each number of the parameter."""
    return cells.scope.along(cells.parameter.first.own).flattened()


def _log_prior(
    cells: ParameterCells, flat: Tensor, scope: Scope, values: Mapping[str, Tensor]
) -> Tensor:
    prior = cells.parameter.prior
    if prior.name != "MvNormal":
        return row_density(prior, scope.arguments(prior), flat).sum()
    factor = prior_as_factor(cells)
    rows = log_likelihood(factor, DataScope.of(factor.scope, values), row_density)
    return rows.sum() + data(factor.table.constant)


def constrained(u: Tensor, cells: ParameterCells, scope: Scope) -> tuple[Tensor, Tensor]:
    """A value within the prior's support, and the log Jacobian of getting there."""
    xp = scope.xp
    lower, upper = (
        None if end is None else scope.wide(end) for end in cells.parameter.prior.bounds
    )
    if upper is None:
        return (u, 0.0) if lower is None else (lower + xp.exp(u), u)
    if lower is None:
        return upper - xp.exp(-u), -u
    share = special.expit(u) if xp is np else pt.sigmoid(u)
    log_jacobian = xp.log(upper - lower) - abs(u) - 2 * xp.log1p(xp.exp(-abs(u)))
    return lower + (upper - lower) * share, log_jacobian
