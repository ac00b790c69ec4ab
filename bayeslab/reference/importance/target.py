"""A component's posterior as a target for the integrator.

The points are the continuous outer variables. Given a point, the discrete states are summed, the
conjugate blocks are in closed form, and group effects are integrated by a method of their own.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.distributions.mixtures import NORMAL_MIXTURE
from bayeslab.distributions.transforms import Transform
from bayeslab.model.factor import Factor
from bayeslab.model.log_density import log_density, prior_draws
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.importance.sample import Conditional
from bayeslab.reference.support import supported_points
from bayeslab.spec.expression import Apply, columns_in, parameters_in, walk

_AT_ONCE = 400_000
_MOST_HINTS = 64
_WIDEST_LOG_SCALE = 3.5


class Effects(Protocol):
    """Many parameters that are integrated out for each value of the few others."""

    @property
    def members(self) -> Sequence[ParameterCells]: ...

    @property
    def factors(self) -> Sequence[Factor]: ...

    @property
    def work(self) -> int: ...

    def started_at(self, outer: Values) -> Self:
        """Return the same, with its searches starting from their end at one typical value."""

    def approximate(self, outer: Values) -> Floats:
        """Return a smooth approximation to the log of the integral: shape (batch,)."""

    def condition(self, outer: Values, draws: int, rng: np.random.Generator) -> Conditional: ...


@dataclass(frozen=True)
class ComponentTarget:
    component: Component
    """Without the effects and their observations."""
    effects: Effects | None = None

    @classmethod
    def of(cls, component: Component, effects: Effects | None = None) -> "ComponentTarget":
        taken = {id(each) for each in (*effects.members, *effects.factors)} if effects else set()
        outer = tuple(cells for cells in component.outer if id(cells) not in taken)
        factors = tuple(factor for factor in component.outer_factors if id(factor) not in taken)
        return cls(replace(component, outer=outer, outer_factors=factors), effects)

    def started_at(self, point: Floats) -> "ComponentTarget":
        if not self.effects:
            return self
        values, _ = self._at_every_state(point[None])
        state = self._by_state(point[None]).argmax()
        typical = {name: value[[state]] for name, value in values.items()}
        return replace(self, effects=self.effects.started_at(typical))

    @cached_property
    def space(self) -> ParameterSpace:
        return ParameterSpace(self.component.continuous_outer, has_log_gaps=not self.has_mixture)

    @property
    def has_mixture(self) -> bool:
        return any(f.likelihood.definition is NORMAL_MIXTURE for f in self.component.factors)

    @property
    def has_curve(self) -> bool:
        """Whether a likelihood multiplies unknowns by each other in a function of a column."""
        return any(
            isinstance(node, Apply)
            and node.function in ("*", "/", "**")
            and all(map(parameters_in, node.operands))
            and columns_in(node)
            for factor in self.component.factors
            for argument in factor.likelihood.arguments.values()
            for node in walk(argument)
        )

    @cached_property
    def _states(self) -> tuple[Values, int]:
        return discrete_nodes(self.component)

    @property
    def dim(self) -> int:
        return self.space.dim

    @cached_property
    def work(self) -> int:
        own = collapsed.work(self.component) + (self.effects.work if self.effects else 0)
        return own * self._states[1]

    @cached_property
    def entries(self) -> int:
        members = (*self.component.members, *(self.effects.members if self.effects else ()))
        return sum(math.prod(c.shape(at)) for c in members for at in range(len(c.parameter.names)))

    def _slices(self, count: int) -> Iterator[slice]:
        held = collapsed.held(self.component) + (self.effects.work if self.effects else 0)
        stride = max(1, _AT_ONCE // (held * self._states[1]))
        return (slice(start, start + stride) for start in range(0, max(count, 1), stride))

    def _in_slices(self, by_state: Callable[[Floats], Floats], points: Floats) -> Floats:
        if not len(points):
            return np.zeros(0)
        logs = np.concatenate([by_state(points[rows]) for rows in self._slices(len(points))])
        return logs[:, 0] if logs.shape[1] == 1 else np.asarray(special.logsumexp(logs, axis=1))

    def _at_every_state(self, points: Floats) -> tuple[Values, Floats]:
        """Return the values and the log Jacobian at each point under each state, in that order."""
        states, count = self._states
        tiled = {name: np.concatenate([value] * len(points)) for name, value in states.items()}
        return self.space.constrain(points.repeat(count, axis=0), tiled)

    @np.errstate(all="ignore")
    def _by_state(self, points: Floats) -> Floats:
        """Return the log density at each point under each state: shape (batch, states)."""
        values, logp = self._at_every_state(points)
        logp = logp + collapsed.integrated(self.component, values)
        if self.effects:
            logp = logp + self.effects.approximate(values)
        return _possible(logp).reshape(len(points), -1)

    def values_at(self, points: Floats) -> Values:
        """Return the values at some points, where no variable is discrete."""
        return self.space.constrain(points, {})[0]

    def logdensity(self, points: Floats) -> Floats:
        return self._in_slices(self._by_state, points)

    @np.errstate(all="ignore")
    def log_prior(self, points: Floats) -> Floats:
        members = [cells.proper for cells in self.component.outer]

        def by_state(points: Floats) -> Floats:
            values, log_jacobian = self._at_every_state(points)
            logp = log_jacobian + log_density(members, (), values)
            return _possible(logp).reshape(len(points), -1)

        priors = ComponentTarget(replace(self.component, blocks=(), outer_factors=()))
        return priors._in_slices(by_state, points)

    @np.errstate(all="ignore")
    def prior_points(self, size: int, rng: np.random.Generator) -> Floats:
        if not size:
            return np.zeros((0, self.dim))
        return self.space.unconstrain(prior_draws(self.component.outer, size, rng))

    @np.errstate(all="ignore")
    def hints(self) -> Floats:
        factors = (*self.component.factors, *(self.effects.factors if self.effects else ()))
        columns = [column for factor in factors for column in _data_values(factor)]
        columns = [np.unique(column) for column in columns if len(column)] or [np.ones(1)]
        numbers = np.unique(np.concatenate([*columns, [column.std() for column in columns]]))
        numbers = numbers[np.unique(np.linspace(0, len(numbers) - 1, _MOST_HINTS).astype(int))]
        hints = np.zeros((len(numbers), self.dim))
        values, _ = self._at_every_state(hints[:1])
        for variable in self.space.variables:
            transform = variable.transform({name: value[:1] for name, value in values.items()})
            if isinstance(transform, Transform):
                spread = np.multiply.outer(numbers, np.ones(variable.shape))
                hints[:, variable.columns] = transform.unconstrain(spread).reshape(len(numbers), -1)
        hints = np.where(np.isfinite(hints), hints, 0)
        return np.vstack([hints, supported_points(self.component, self._states[0], hints)])

    @np.errstate(all="ignore")
    def has_unresolved_scale(self, points: Floats, weights: Floats) -> bool:
        """Return whether a scale of the effects spreads so far that rounding may cut it short."""
        members = self.effects.members if self.effects else ()
        parents = {name for cells in members for name in cells.parameter.prior.parameters}
        sds = np.sqrt(weights @ np.square(points - weights @ points))
        return any(
            sds[v.columns].max() > _WIDEST_LOG_SCALE
            for v in self.space.variables
            if v.name in parents and v.cells.parameter.prior.bounds[0]
        )

    def is_near_overflow(self, points: Floats) -> Bools:
        """Return whether each point lies close to where floating point runs out."""
        near = np.zeros(len(points), dtype=bool)
        values, _ = self._at_every_state(points[:1])
        for variable in self.space.variables:
            transform, z = variable.transform(values), points[:, variable.columns]
            low, high = transform.reach if isinstance(transform, Transform) else (-300, np.inf)
            near |= ((z < 0.8 * low) | (z > 0.9 * high)).any(1)
        return near

    @np.errstate(all="ignore")
    def condition(
        self, points: Floats, uniforms: Floats, draws: int, rng: np.random.Generator
    ) -> Conditional:
        each = (
            self._condition(points[r], uniforms[r], draws, rng) for r in self._slices(len(points))
        )
        return Conditional.concatenate(list(each))

    def _condition(
        self, points: Floats, uniforms: Floats, draws: int, rng: np.random.Generator
    ) -> Conditional:
        states, chosen = self._chosen_states(points, uniforms)
        values, log_jacobian = self.space.constrain(points, states)
        logp = log_jacobian + collapsed.outside_blocks(self.component, values)
        given = chosen + Conditional(logp, {name: value[:, None] for name, value in values.items()})
        if self.effects:
            given += self.effects.condition(values, draws, rng)
        for block in collapsed.solve_blocks(self.component, values):
            given += _given_block(block, len(points), draws, rng)
        return given

    def _chosen_states(self, points: Floats, uniforms: Floats) -> tuple[Values, Conditional]:
        """Return a state for each point, drawn given it, and the weight that makes up for that."""
        states, _ = self._states
        if not states:
            return {}, Conditional(np.zeros(len(points)))
        chances = np.nan_to_num(special.softmax(self._by_state(points), axis=1))
        picks = (chances.cumsum(1)[:, :-1] < uniforms[:, None]).sum(1)
        means = {}
        for name, value in states.items():
            count = len(self.component.outer[0].scope.states[name])
            means[name] = chances @ (value[..., None] == np.arange(count)).reshape(len(value), -1)
        logp = -np.log(chances[np.arange(len(points)), picks])
        return {name: value[picks] for name, value in states.items()}, Conditional(
            logp, chances=means
        )


def _data_values(factor: Factor) -> list[Floats]:
    """Return the values of each numeric column, or of a long table some quantiles of each chunk."""
    if factor.table.is_long:
        return [*np.hstack(factor.chunks.map(_quantiles))]
    return _numeric_columns(factor.table)


def _numeric_columns(table: StatisticsTable) -> list[Floats]:
    means = [table.moments.mean[:, -1]] if table.moments else []
    maxima = [] if table.maximum is None else [1.01 * table.maximum]
    return [*table.numbers.values(), *means, *maxima]


def _quantiles(chunk: Factor) -> Floats:
    """Return a few quantiles of each numeric column: shape (columns, quantiles)."""
    return np.quantile(_numeric_columns(chunk.table), np.linspace(0, 1, 9), axis=1).T


def _given_block(
    block: collapsed.BlockPosterior, size: int, draws: int, rng: np.random.Generator
) -> Conditional:
    is_possible = np.broadcast_to(np.isfinite(block.log_evidence), size)
    # A node that is ruled out may have no distribution to draw from.
    nodes = np.where(is_possible, np.arange(size), is_possible.argmax()).repeat(draws)
    drawn = block.draw(nodes, rng)
    moments = {name: each.moments() for name, each in block.marginals().items()}
    means, variances = (
        {
            name: np.broadcast_to(pair[at], (size, pair[at].shape[-1]))
            for name, pair in moments.items()
        }
        for at in (0, 1)
    )
    shaped = {name: value.reshape(size, draws, *value.shape[1:]) for name, value in drawn.items()}
    return Conditional(block.log_evidence, shaped, means, variances)


def _possible(logp: Floats) -> Floats:
    return np.where(np.isfinite(logp), logp, -np.inf)
