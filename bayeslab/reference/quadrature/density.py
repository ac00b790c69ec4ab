"""The density that a quadrature integrates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import listing
from bayeslab.distributions.transforms import Transform
from bayeslab.model.log_density import prior_draws
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace, interval_of
from bayeslab.model.structure import Component
from bayeslab.reference.collapsed import Density, evaluate, integrated, work
from bayeslab.reference.component import at_state
from bayeslab.spec.expression import parameters_in


def obstacle_to_quadrature(component: Component) -> str | None:
    """Return why no grid can cover the continuous outer variables, if none can."""
    continuous = component.continuous_outer
    names = {cells.parameter.first.name for cells in continuous}
    for cells in continuous:
        parameter, prior = cells.parameter, cells.parameter.prior
        if len(parameter.names) > 1 or prior.definition.support.rank:
            return f"{parameter.key} is not used in a way that is conjugate with {prior.name}"
        if prior.ordered:
            return f"the entries of {parameter.key} are ordered"
        if moving := names & set(parameters_in(*filter(None, prior.bounds))):
            return f"the range of {parameter.key} moves with {listing(moving)}"
    count = sum(math.prod(cells.shape()) for cells in continuous)
    if count <= limits.CONTINUOUS_OUTER:
        return None
    keys = listing(cells.parameter.key for cells in continuous)
    return f"{count} continuous values ({keys}) are not conjugate and depend on each other"


@dataclass(frozen=True)
class OuterDensity:
    """The continuous outer variables, on an unbounded scale, at one state of the discrete ones."""

    component: Component
    discrete: Values
    """Each with a batch of one."""
    suggested: Floats
    """Points of the component's `ParameterSpace` that the data suggests."""
    narrowed: Sequence[Transform] = ()
    """The transforms, if the likelihood allows less than the priors do."""

    @cached_property
    def axes(self) -> list[tuple[ParameterCells, int]]:
        """The variable and the flat cell behind each axis."""
        return [
            (c, cell)
            for c in self.component.continuous_outer
            for cell in range(math.prod(c.shape()))
        ]

    @cached_property
    def transforms(self) -> Sequence[Transform]:
        if self.narrowed:
            return self.narrowed
        transforms = []
        for cells, cell in self.axes:
            interval = interval_of(cells, self.discrete)
            ends = (
                np.broadcast_to(e, (1, *cells.shape())) for e in (interval.lower, interval.upper)
            )
            transforms.append(Transform(*(float(end.flat[cell]) for end in ends)))
        return transforms

    def values(self, points: Floats) -> Values:
        """Return the outer variables at points of shape (batch, axes)."""
        columns: dict[str, list[Floats]] = {}
        for (cells, _), transform, z in zip(self.axes, self.transforms, points.T, strict=True):
            columns.setdefault(cells.parameter.first.name, []).append(
                transform.constrain(np.clip(z, *transform.reach))
            )
        values = at_state(self.discrete, len(points))
        for cells in self.component.continuous_outer:
            name = cells.parameter.first.name
            values[name] = np.stack(columns[name], axis=-1).reshape(-1, *cells.shape())
        return values

    def evaluate(self, density: Density, points: Floats) -> Floats:
        """Return a density of the variables in their own units."""
        low, high = np.transpose([transform.reach for transform in self.transforms])
        inside = np.all((points >= low) & (points <= high) & np.isfinite(points), axis=1)
        logps = np.full(len(points), -np.inf)
        if inside.any():
            logps[inside] = evaluate(density, self.component, self.values(points[inside]))
        return logps

    def logdensity(self, points: Floats) -> Floats:
        """Return the joint density of the data and the variables, on their unbounded scale."""
        slopes = (
            transform.log_jacobian(z)
            for transform, z in zip(self.transforms, points.T, strict=True)
        )
        return sum(slopes, self.evaluate(integrated, points))

    def points(self, values: Values) -> Floats:
        """Return the points, of shape (batch, axes), at or nearest to a batch of values."""
        points = []
        for (cells, cell), transform in zip(self.axes, self.transforms, strict=True):
            value = values[cells.parameter.first.name]
            z = np.nan_to_num(transform.unconstrain(value.reshape(len(value), -1)[:, cell]))
            low, high = transform.reach
            points.append(np.clip(z, max(low / 2, -1e100), min(high / 2, 1e100)))
        return np.stack(points, axis=1)

    @property
    def dim(self) -> int:
        return len(self.axes)

    @cached_property
    def work(self) -> int:
        return work(self.component)

    def prior_points(self, size: int, rng: np.random.Generator) -> Floats:
        return self.points(prior_draws(self.component.outer, size, rng))

    def hints(self) -> Floats:
        space = ParameterSpace(self.component.continuous_outer)
        state = at_state(self.discrete, len(self.suggested))
        return self.points(space.constrain(self.suggested, state)[0])
