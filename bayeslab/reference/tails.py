"""Which moments exist, decided from the tails of the joint density and not from any draws.

Along a ray on which the mass falls as a size to the power -k, that size has moments only below the
order k. Data can push such a tail far below what a grid or a sample notices, and yet never ends it.
Each ray bounds the order from above, so a moment is denied only where a ray shows why.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Values, concatenated
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed

type Function = Callable[[Values], Floats]
"""Takes a batch of values to an array of shape (batch, entries)."""

TYPICAL_DRAWS = 256
_LOG_DISTANCES = np.array([20.0, 25.0, 30.0])
_LOG_GAPS = np.array([-10.0, -14.0, -18.0])
_TOLERANCE = 3e-3
_MOST_STATES, _MOST_POLES = 8, 16
_MOST_WORK, _AT_ONCE = 3_000_000, 400_000


@dataclass(frozen=True)
class Tails:
    """The far reaches of the joint density of a component."""

    component: Component
    draws: Values
    """A batch of typical values of all its variables, from which the rays start."""

    @cached_property
    def _joint(self) -> "_Rays":
        return _Rays(Component(self.component.members, (), self.component.factors), self.draws)

    @cached_property
    def _every(self) -> list["_Rays"]:
        # No straight ray follows the neck of a funnel, but one can once the blocks are integrated.
        has_necks = self.component.blocks and self.component.continuous_outer
        return [self._joint, _Rays(self.component, self.draws)] if has_necks else [self._joint]

    @np.errstate(all="ignore")
    def orders(self, log_size: Function) -> Floats:
        """Return the order from which each entry's moments are infinite: shape (entries,)."""
        rays = (each.outward for each in self._every)
        return np.asarray(
            np.min([_orders(mass, log_size(values)) for values, mass in rays], axis=0)
        )

    @np.errstate(all="ignore")
    def without_end(self) -> list[str]:
        """Return the variables that move along a ray on which the mass never falls."""
        values, log_mass = self._every[-1].outward
        rays = np.flatnonzero(never_falls(log_mass))[:1]
        far = {name: value.reshape(*log_mass.shape, -1)[1:, rays] for name, value in values.items()}
        return [name for name, (before, after) in far.items() if (before != after).any()]

    def orders_of(self, name: str) -> Floats:
        """Return the same for the cells of a parameter."""
        return self.orders(lambda v: np.log(np.abs(v[name])).reshape(len(v[name]), -1))

    def orders_at_zeros(self, divisor: Function, log_size: Function) -> Floats | float:
        """Return the same, from rays that close in on where `divisor` changes its sign."""
        return self._joint.orders_at_zeros(divisor, log_size)


@dataclass(frozen=True)
class _Rays:
    """Rays through the outer variables of a component. Its blocks keep a typical value."""

    component: Component
    draws: Values

    @np.errstate(all="ignore")
    def orders_at_zeros(self, divisor: Function, log_size: Function) -> Floats | float:
        found: Floats | float = np.inf
        for centre, state in self._starts:
            ends = centre + self._strides(self._directions(centre))[0]
            signs = np.sign(divisor(self._values(np.vstack([centre, ends]), state)))
            crosses = signs[1:] * signs[0] < 0
            entries = np.flatnonzero(crosses.any(0))
            if not len(entries):
                continue
            entries = entries[: max(_MOST_POLES, _MOST_WORK // 100 // self._work)]
            steps = ends[crosses.argmax(0)[entries]] - centre
            low, high = np.zeros(len(entries)), np.ones(len(entries))
            for _ in range(70):
                middle = (low + high) / 2
                at = divisor(self._values(centre + middle[:, None] * steps, state))
                is_before = np.sign(at[np.arange(len(at)), entries]) == signs[0, entries]
                low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
            points = centre + (low * -np.expm1(_LOG_GAPS[:, None]))[..., None] * steps
            # The density is all but constant there, so the mass falls as the gap does.
            log_mass = np.where(np.isfinite(self._logp(points, state)), _LOG_GAPS[:, None], np.nan)
            found = np.minimum(found, _orders(log_mass, log_size(self._values(points, state))))
        return found

    @cached_property
    def _space(self) -> ParameterSpace:
        return ParameterSpace(self.component.continuous_outer)

    @cached_property
    def _work(self) -> int:
        return collapsed.work(self.component)

    @cached_property
    def _points(self) -> Floats:
        return np.nan_to_num(self._space.unconstrain(self.draws), posinf=30, neginf=-30)

    @cached_property
    def _scales(self) -> Floats:
        spread = np.subtract(*np.quantile(self._points, [0.75, 0.25], axis=0))
        return np.where(spread > 0, spread, 1)

    @cached_property
    def _is_linear(self) -> Bools:
        return self._space.is_linear(self.draws)

    @cached_property
    def _starts(self) -> list[tuple[Floats, Values]]:
        """A central point under each of a few states of the discrete variables."""
        names = [c.parameter.first.name for c in self.component.outer if c.parameter.first.discrete]
        offsets = np.abs(self._points - np.median(self._points, axis=0)) / self._scales
        order = np.argsort(offsets.sum(1))
        keys = np.column_stack([0 * order, *(self.draws[n].reshape(len(order), -1) for n in names)])
        firsts = np.sort(np.unique(keys[order], axis=0, return_index=True)[1])[:_MOST_STATES]
        return [(self._points[i], {n: self.draws[n][[i]] for n in names}) for i in order[firsts]]

    def _values(self, points: Floats, state: Values) -> Values:
        values, log_jacobian = self._constrained(points, state)
        fixed = self.draws.keys() - values.keys()
        return values | {name: self.draws[name][:1].repeat(len(log_jacobian), 0) for name in fixed}

    def _constrained(self, points: Floats, state: Values) -> tuple[Values, Floats]:
        points = points.reshape(-1, self._space.dim)
        return self._space.constrain(
            points, {n: v.repeat(len(points), 0) for n, v in state.items()}
        )

    def _logp(self, points: Floats, state: Values) -> Floats:
        """Return the log density at points of shape (..., dim)."""
        flat, stride = points.reshape(-1, self._space.dim), max(1, _AT_ONCE // self._work)
        logp = np.empty(len(flat))
        for start in range(0, len(flat), stride):
            values, log_jacobian = self._constrained(flat[start : start + stride], state)
            own = collapsed.integrated(self.component, values)
            logp[start : start + stride] = own + log_jacobian
        return logp.reshape(points.shape[:-1])

    def _directions(self, centre: Floats) -> Floats:
        """Return axes, diagonals and the ways to the farthest draws: shape (rays, dim)."""
        dim, most = self._space.dim, max(8, _MOST_WORK // 6 // self._work // len(self._starts))
        # The variables with the fewest cells, such as the scale of a hierarchy, come first.
        variables = sorted(self._space.variables, key=lambda v: v.columns.stop - v.start)
        axes = np.concatenate([np.arange(v.start, v.columns.stop) for v in variables])[:most]
        units = (axes[:, None] == np.arange(dim)) * np.where(self._is_linear, self._scales, 1)
        pairs = itertools.combinations(units[:5], 2)
        diagonals = [a + sign * b for a, b in pairs for sign in (1, -1)]
        # Under separation the heavy tail is a cone, which no axis need lie in.
        offsets = (self._points - centre) * self._is_linear
        farthest = offsets[np.argsort(-np.abs(offsets / self._scales).max(1))[:16]]
        directions = np.vstack([units, *diagonals, farthest[farthest.any(1)]])
        return np.vstack([directions, -directions])

    def _strides(self, directions: Floats) -> Floats:
        """Return the offset at each distance along each ray: shape (3, rays, dim)."""
        distances = _LOG_DISTANCES[:, None, None]
        return np.asarray(directions * np.where(self._is_linear, np.exp(distances), distances))

    @cached_property
    def outward(self) -> tuple[Values, Floats]:
        """The values along the rays, as one batch, and the log mass about them: shape (3, rays)."""
        values, log_masses = zip(*self._rays_by_state(), strict=True)
        log_mass = np.hstack(log_masses)
        # From one batch for each state to one for each distance.
        distance = np.concatenate([np.arange(3).repeat(each.shape[1]) for each in log_masses])
        order = np.argsort(distance, kind="stable")
        return {name: value[order] for name, value in concatenated(values).items()}, log_mass

    def _rays_by_state(self) -> Iterator[tuple[Values, Floats]]:
        for centre, state in self._starts:
            directions = self._directions(centre)
            points = centre + self._strides(directions)
            logp = self._logp(points, state)
            is_kept = np.isfinite(logp).all(0)
            is_kept[0] = True
            directions, points, logp = directions[is_kept], points[:, is_kept], logp[:, is_kept]
            powers = self._widening(points[0], logp, state)
            # A value that spreads as a scale grows is taken at its spread, and not at its centre.
            points = points + (powers > 0) * self._widths(powers, _LOG_DISTANCES[:, None, None])
            volume = np.maximum(powers.sum(1), (directions * self._is_linear).any(1))
            yield self._values(points, state), logp + _LOG_DISTANCES[:, None] * volume

    def _widths(self, powers: Floats | float, log_distance: Floats | float) -> Floats:
        return np.asarray(self._scales * np.exp(powers * log_distance - 4))

    def _widening(self, points: Floats, logp: Floats, state: Values) -> Floats:
        """Return the power of distance by which each ray widens along each axis: (rays, dim)."""
        powers, axes = np.zeros(points.shape), np.flatnonzero(self._is_linear)
        most = _MOST_WORK * 3 // (self._work * max(len(axes), 1) * len(self._starts))
        slowest = np.argsort(logp[0] - logp[2])[:most]
        rays = slowest[_is_power_law(logp)[slowest]]
        for power in (0.5, 1.0) if len(rays) and len(axes) else ():
            steps = np.eye(self._space.dim)[axes] * self._widths(power, _LOG_DISTANCES[0])
            is_flat = (
                np.abs(self._logp(points[rays, None] + steps, state) - logp[0, rays, None]) < 1
            )
            powers[np.ix_(rays, axes)] += is_flat / 2
        return powers


def has_moment(orders: Floats, order: int) -> Bools:
    """Return whether the moment of an order exists, given `Tails.orders`."""
    return np.asarray(orders > order * (1 + _TOLERANCE))


def never_falls(log_mass: Floats) -> Bools:
    """Return whether the mass on each ray, of shape (3, rays), is level or rises with no let-up."""
    near, far = np.diff(log_mass, axis=0)
    return np.asarray(np.isfinite(near) & (far > -1e-4) & (far > 0.9 * near - 0.01))


def _is_power_law(log_mass: Floats) -> Bools:
    near, far = -np.diff(log_mass, axis=0)
    return np.asarray(np.abs(far - near) < _TOLERANCE * far)


def _orders(log_mass: Floats, log_sizes: Floats) -> Floats:
    """Return the least order over rays, from shapes (3, rays) and (3 * rays, entries)."""
    log_sizes = log_sizes.reshape(*log_mass.shape, -1)
    falls, growths = -np.diff(log_mass, axis=0)[..., None], np.diff(log_sizes, axis=0)
    near, far = falls / growths
    # A ratio that is still rising belongs to a tail that is lighter than any power.
    counts = (falls > 0).all(0) & (growths > 0.1).all(0) & (far <= near * (1 + _TOLERANCE))
    overflows = np.isposinf(log_sizes[-1]) & _is_power_law(log_mass)[:, None]
    return np.asarray(np.select([overflows, counts], [0, far], np.inf).min(0))
