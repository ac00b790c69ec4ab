"""Unconstrained coordinates for continuous parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.distributions.ranges import COVARIANCE, SIMPLEX
from bayeslab.distributions.transforms import (
    CovarianceTransform,
    OrderConstraint,
    OrderedTransform,
    SimplexTransform,
    Transform,
)
from bayeslab.model.roles import ParameterCells


def interval_of(cells: ParameterCells, given: Values) -> Transform:
    """Return the transform of a scalar parameter, with bounds of shape (batch, *cells.shape())."""
    scope = cells.scope.along(cells.parameter.first.own).given(given)
    lower, upper = cells.parameter.prior.bounds
    return Transform(
        scope.wide(lower) if lower else -np.inf, scope.wide(upper) if upper else np.inf
    )


@dataclass(frozen=True)
class VariableSpace:
    """The coordinates of one variable of a parameter."""

    cells: ParameterCells
    position: int
    start: int
    has_log_gaps: bool

    @property
    def name(self) -> str:
        return self.cells.parameter.names[self.position]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the coordinates, which a constraint makes smaller than that of the value."""
        shape = self.cells.shape(self.position)
        support = self.cells.parameter.prior.definition.supports[self.position]
        if support is SIMPLEX:
            return (*shape[:-1], shape[-1] - 1)
        return (*shape[:-2], math.comb(shape[-1] + 1, 2)) if support is COVARIANCE else shape

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    def transform(
        self, given: Values
    ) -> Transform | OrderedTransform | OrderConstraint | SimplexTransform | CovarianceTransform:
        """Return the map onto the support, which may move with the values of earlier parameters."""
        support = self.cells.parameter.prior.definition.supports[self.position]
        if support is SIMPLEX:
            return SimplexTransform()
        if support is COVARIANCE:
            return CovarianceTransform(self.cells.shape(self.position)[-1])
        if self.position:
            return Transform(*support.bounds)
        interval = interval_of(self.cells, given)
        if not self.cells.parameter.prior.ordered:
            return interval
        return OrderedTransform(interval) if self.has_log_gaps else OrderConstraint(interval)


@dataclass(frozen=True)
class ParameterSpace:
    members: Sequence[ParameterCells]
    """Continuous parameters, each after those that its prior mentions."""
    has_log_gaps: bool = True
    """Whether ordered values have the logs of their gaps as coordinates."""

    @cached_property
    def variables(self) -> list[VariableSpace]:
        return list(self._variables())

    def _variables(self) -> Iterator[VariableSpace]:
        start = 0
        for cells in self.members:
            for position in range(len(cells.parameter.names)):
                yield (variable := VariableSpace(cells, position, start, self.has_log_gaps))
                start = variable.columns.stop

    @property
    def dim(self) -> int:
        return self.variables[-1].columns.stop if self.members else 0

    def is_linear(self, given: Values) -> Bools:
        """Return whether each coordinate is a value itself, and not its log or its logit."""
        is_linear = np.zeros(self.dim, dtype=bool)
        for variable in self.variables:
            if isinstance(transform := variable.transform(given), Transform):
                is_linear[variable.columns] = not any(transform.bounded)
        return is_linear

    def constrain(self, points: Floats, given: Values) -> tuple[Values, Floats]:
        """Return `given` with the values at points of shape (batch, dim), and the log Jacobian."""
        values, log_jacobian = dict(given), np.zeros(len(points))
        for variable in self.variables:
            z = points[:, variable.columns].reshape(len(points), *variable.shape)
            transform = variable.transform(values)
            values[variable.name] = transform.constrain(z)
            log_jacobian += transform.log_jacobian(z).reshape(len(points), -1).sum(1)
        return values, log_jacobian

    def unconstrain(self, values: Values) -> Floats:
        """Return the points, of shape (batch, dim), at a batch of values."""
        each = (v.transform(values).unconstrain(values[v.name]) for v in self.variables)
        return np.concatenate([z.reshape(len(z), -1) for z in each], axis=1)
