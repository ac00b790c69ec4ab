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
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Values, concatenated
from bayeslab.distributions.transforms import Transform
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed

type Function = Callable[[Values], Floats]
"""Takes a batch of values to an array of shape (batch, entries)."""

TYPICAL_DRAWS = 256
LOG_DISTANCES = np.array([20.0, 25.0, 30.0])
_LOG_GAPS = np.array([-10.0, -14.0, -18.0])
_TOLERANCE = 3e-3
# A ray that crosses a narrow ridge has all its mass within a small share of the posterior's width.
_PROFILE = np.concatenate([[0], 0.125 / 4.0 ** np.arange(5, 0, -1), np.arange(0.125, 12, 0.25)])
_PROFILED_RAYS, _PROFILED_RAYS_OF_MANY_ROWS = 80, 16
_SHIFT, _SHIFTED_AXES, _LEAST_LOGP = 8.0, 4, -1e10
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
        orders = np.min([least_orders(mass, log_size(values)) for values, mass in rays], axis=0)
        values, mass = self._joint.shifted
        # There a size may overflow for its start's sake, and an order may near 1 but never be 1.
        sizes = np.nan_to_num(log_size(values), nan=np.nan, posinf=np.nan, neginf=-np.inf)
        return np.asarray(np.minimum(orders, least_orders(mass, sizes) * (1 + 2 * _TOLERANCE)))

    @property
    def profiles(self) -> tuple[Values, Floats]:
        """Values along rays, as one batch, and their shares of each ray's mass: (points, rays)."""
        return self._joint.profiles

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
            found = np.minimum(found, least_orders(log_mass, log_size(self._values(points, state))))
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
        flat = points.reshape(-1, self._space.dim)
        stride = max(1, _AT_ONCE // collapsed.held(self.component))
        logp = np.empty(len(flat))
        for start in range(0, len(flat), stride):
            values, log_jacobian = self._constrained(flat[start : start + stride], state)
            own = collapsed.integrated(self.component, values)
            logp[start : start + stride] = own + log_jacobian
        return logp.reshape(points.shape[:-1])

    @cached_property
    def _units(self) -> Floats:
        """A step along each axis that the work allows: shape (axes, dim)."""
        dim, most = self._space.dim, max(8, _MOST_WORK // 6 // self._work // len(self._starts))
        # The variables with the fewest cells, such as the scale of a hierarchy, come first.
        variables = sorted(self._space.variables, key=lambda v: v.columns.stop - v.start)
        axes = np.concatenate([np.arange(v.start, v.columns.stop) for v in variables])[:most]
        return np.asarray(axes[:, None] == np.arange(dim)) * np.where(
            self._is_linear, self._scales, 1
        )

    def _directions(self, centre: Floats) -> Floats:
        """Return axes, diagonals and the ways to the farthest draws: shape (rays, dim)."""
        units = self._units
        pairs = itertools.combinations(units[:5], 2)
        diagonals = [a + sign * b for a, b in pairs for sign in (1, -1)]
        # Under separation the heavy tail is a cone, which no axis need lie in.
        offsets = (self._points - centre) * self._is_linear
        farthest = offsets[np.argsort(-np.abs(offsets / self._scales).max(1))[:16]]
        directions = np.vstack([units, *diagonals, farthest[farthest.any(1)]])
        return np.vstack([directions, -directions])

    def _strides(self, directions: Floats) -> Floats:
        """Return the offset at each distance along each ray: shape (3, rays, dim)."""
        distances = LOG_DISTANCES[:, None, None]
        return np.asarray(directions * np.where(self._is_linear, np.exp(distances), distances))

    def _far(self, starts: Floats, directions: Floats, state: Values) -> Floats:
        """Return the points along rays, short of where a value would round to its bound."""
        is_rounded = np.zeros(directions.shape, dtype=bool)
        for variable in self._space.variables:
            transform = variable.transform(self.draws)
            if isinstance(transform, Transform) and all(transform.bounded):
                own = directions[:, variable.columns]
                is_rounded[:, variable.columns] = (own > 0) | np.any(transform.lower)
        is_ahead = is_rounded & (starts * directions > 0)
        points = np.where(is_ahead, 0, starts) + self._strides(directions)
        # Each moves to the value that it rounds to, or its density and Jacobian would disagree.
        held = self._space.unconstrain(self._constrained(points, state)[0]).reshape(points.shape)
        return np.where(is_rounded & np.isfinite(held), held, points)

    @cached_property
    def outward(self) -> tuple[Values, Floats]:
        """The values along the rays, as one batch, and the log mass about them: shape (3, rays)."""
        values, log_masses = zip(*self._rays_by_state(), strict=True)
        log_mass = np.hstack(log_masses)
        # From one batch for each state to one for each distance.
        distance = np.concatenate([np.arange(3).repeat(each.shape[1]) for each in log_masses])
        order = np.argsort(distance, kind="stable")
        return {name: value[order] for name, value in concatenated(values).items()}, log_mass

    @cached_property
    def shifted(self) -> tuple[Values, Floats]:
        """The same along axes, from extreme values of another variable, which may set the order."""
        (centre, state), units = self._starts[0], self._units
        shifts = _SHIFT * np.maximum(units[:_SHIFTED_AXES], units[:_SHIFTED_AXES] > 0)
        axes = units[: max(8, len(units) // 8)]
        pairs = itertools.product([*shifts, *-shifts], [*axes, *-axes])
        starts, directions = np.swapaxes(list(pairs), 0, 1)
        points = self._far(centre + starts, directions, state)
        logp = self._logp(points, state)
        is_kept = (logp > _LEAST_LOGP).all(0) & ~(starts * directions).any(1)
        volume = LOG_DISTANCES[:, None] * (directions * self._is_linear).any(1)
        return self._values(points, state), np.where(is_kept, logp + volume, np.nan)

    @cached_property
    @np.errstate(all="ignore")
    def profiles(self) -> tuple[Values, Floats]:
        centre, state = self._starts[0]
        directions = self._directions(centre)
        far = self._logp(centre + self._strides(directions)[0], state)
        most = _PROFILED_RAYS_OF_MANY_ROWS if self.component.is_huge else _PROFILED_RAYS
        directions = directions[np.argsort(-far)[:most]]
        # Steps start as a share of the posterior's width, and a scale keeps pace with a value.
        steps = directions * np.where(self._is_linear, 1, self._scales)
        steps = steps * np.sinh(_PROFILE)[:, None, None]
        offsets = np.where(self._is_linear, steps, np.arcsinh(steps))
        is_linear = (directions * self._is_linear).any(1, keepdims=True)
        lengths = np.linalg.norm(np.where(is_linear, steps, offsets), axis=2)
        log_mass = self._logp(centre + offsets, state) + np.log(np.gradient(lengths, axis=0))
        shares = special.softmax(np.where(np.isfinite(log_mass), log_mass, -np.inf), axis=0)
        return self._values(centre + offsets, state), np.nan_to_num(shares)

    def _rays_by_state(self) -> Iterator[tuple[Values, Floats]]:
        for centre, state in self._starts:
            directions = self._directions(centre)
            points = self._far(centre, directions, state)
            logp = self._logp(points, state)
            is_kept = np.isfinite(logp).all(0)
            is_kept[0] = True
            directions, points, logp = directions[is_kept], points[:, is_kept], logp[:, is_kept]
            powers = self._widening(points, logp, state)
            # A value that spreads as a scale grows is taken at its spread, and not at its centre.
            points = points + (powers > 0) * self._widths(powers, LOG_DISTANCES[:, None, None])
            volume = np.maximum(powers.sum(1), (directions * self._is_linear).any(1))
            yield self._values(points, state), logp + LOG_DISTANCES[:, None] * volume

    def _widths(self, powers: Floats | float, log_distance: Floats | float) -> Floats:
        return np.asarray(self._scales * np.exp(powers * log_distance - 4))

    def _widening(self, points: Floats, logp: Floats, state: Values) -> Floats:
        """Return the power of distance by which each ray widens along each axis: (rays, dim)."""
        powers, axes = np.zeros(points.shape[1:]), np.flatnonzero(self._is_linear)
        most = _MOST_WORK * 3 // (self._work * max(len(axes), 1) * len(self._starts))
        slowest = np.argsort(logp[0] - logp[2])[:most]
        rays = slowest[_is_power_law(logp)[slowest]]
        for power in (0.5, 1.0) if len(rays) and len(axes) else ():
            units = np.eye(self._space.dim)[axes]
            near, far = (
                self._logp(points[i, rays, None] + units * self._widths(power, distance), state)
                - logp[i, rays, None]
                for i, distance in ((0, LOG_DISTANCES[0]), (-1, LOG_DISTANCES[-1]))
            )
            # A width that a bound or a vague prior has stopped is felt more and more.
            is_flat = (np.abs(near) < 1) & (np.abs(far) < 2 * np.abs(near) + _TOLERANCE)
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


def least_orders(log_mass: Floats, log_sizes: Floats) -> Floats:
    """Return the least order over rays, from shapes (3, rays) and (3 * rays, entries)."""
    log_sizes = log_sizes.reshape(*log_mass.shape, -1)
    falls, growths = -np.diff(log_mass, axis=0)[..., None], np.diff(log_sizes, axis=0)
    near, far = falls / growths
    # A ratio that is still rising belongs to a tail that is lighter than any power.
    counts = (falls > 0).all(0) & (growths > 0.1).all(0) & (far <= near * (1 + _TOLERANCE))
    overflows = np.isposinf(log_sizes[-1]) & _is_power_law(log_mass)[:, None]
    return np.asarray(np.select([overflows, counts], [0, far], np.inf).min(0))
