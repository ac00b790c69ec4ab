"""The maximum likelihood and the joint mode of a component with continuous outer variables.

A smooth maximum is found by Newton's method. Any other, at a kink, on a ridge or at infinity, is
sought again from either side, and only the values on which the searches agree are given.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Values, concatenated
from bayeslab.distributions.transforms import Transform
from bayeslab.model.log_density import prior_draws
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import ComponentPosterior, at_state, each_state
from bayeslab.reference.modes import Mode, is_uphill, maximise, rival_starts

MOST_VALUES = 120
MOST_IN_HIERARCHY = 12
"""With more continuous outer values than these, no maximum is sought."""

_MOST_STATES = 16
_DRAWS = 48
_CHEAP_WORK = 20_000
_STEP = 1e-3
_FAR = 200.0
_AGREEMENT = 1e-4
"""In posterior sds."""
_LADDER = np.outer([-1, 1], 3.0 ** np.arange(-24, 5)).ravel()


@dataclass(frozen=True)
class Objective:
    """A density in the variables' own units, over their coordinates, at one discrete state."""

    density: collapsed.Density
    component: Component
    state: Values
    space: ParameterSpace
    centre: Floats
    basis: Floats
    """The posterior's mean, and a root of its covariance."""

    @cached_property
    def sds(self) -> Floats:
        return np.asarray(np.linalg.norm(self.basis, axis=1))

    @cached_property
    def ends(self) -> Floats:
        """Coordinates that stand for each value's bounds, or for infinity: shape (2, dim)."""
        ends = self.centre + np.outer([-1e6, 1e6], self.sds)
        typical, _ = self.space.constrain(self.centre[None], self.state)
        for variable in self.space.variables:
            if isinstance(transform := variable.transform(typical), Transform):
                reach = np.array(transform.reach)[:, None]
                own = ends[:, variable.columns]
                own[:] = np.where(np.isfinite(reach), np.clip(reach, -_FAR, _FAR), own)
        return ends

    def values(self, points: Floats) -> Values:
        return self.space.constrain(points, at_state(self.state, len(points)))[0]

    def limits(self, points: Floats) -> Values:
        """Return the values, each on its bound or infinite if its coordinate is at an end."""
        low, high = self.ends
        return self.values(
            np.where(points <= low, -np.inf, np.where(points >= high, np.inf, points))
        )

    def __call__(self, points: Floats) -> Floats:
        values = self.values(np.clip(points, *self.ends))
        return collapsed.evaluate(self.density, self.component, values)


@np.errstate(all="ignore")
def maxima(
    posterior: ComponentPosterior, density: collapsed.Density, hints_fn: Callable[[], Floats]
) -> Values | None:
    """Return a batch of the outer values that tie for a density's maximum; None if it has none.

    A value that the maximum leaves open is NaN. `hints_fn` gives points that the data suggests.
    """
    component, rng = posterior.component, np.random.default_rng(0)
    space = ParameterSpace(component.continuous_outer)
    is_hierarchy = any(cells.size > 1 for cells in _dependent(component))
    is_hierarchy |= any(map(component.is_non_centred, component.outer))
    if space.dim > (MOST_IN_HIERARCHY if is_hierarchy else MOST_VALUES):
        return None
    chosen = rng.choice(len(posterior.weights), _DRAWS + space.dim**2, p=posterior.weights)
    draws = space.unconstrain({name: value[chosen] for name, value in posterior.nodes.items()})
    draws = draws[np.isfinite(draws).all(1)]
    centre, basis = draws.mean(0), np.linalg.qr(draws - draws.mean(0), "r").T / len(draws) ** 0.5
    hints = hints_fn()
    prior = space.unconstrain(prior_draws(component.outer, _DRAWS, rng))
    starts = np.vstack([centre, draws[:_DRAWS], hints, prior[np.isfinite(prior).all(1)]])
    objectives = [
        Objective(density, component, state, space, centre, basis)
        for state in each_state(posterior.states)
    ]
    if len(objectives) > _MOST_STATES:
        objectives = sorted(objectives, key=lambda each: -each(starts).max())[:_MOST_STATES]
    found = [(each, top) for each in objectives for top in _tops(each, starts, hints)]
    best = max((top.logp for _, top in found), default=-np.inf)
    if not np.isfinite(best):
        return None
    # A search that stalls at a kink may be well short of its maximum.
    settled = [_settled(each, top, rng) for each, top in found if top.logp > best - 1]
    best = max(logp for logp, _ in settled)
    tied = [values for logp, values in settled if logp >= best - _rounding(best)]
    return concatenated(tied) if np.isfinite(best) else None


def _dependent(component: Component) -> list[ParameterCells]:
    """Return the continuous outer parameters whose priors mention another."""
    members = component.continuous_outer
    names = {name for cells in members for name in cells.parameter.names}
    return [cells for cells in members if names & set(cells.parameter.prior.parameters)]


def _rounding(logp: float) -> float:
    """Return how far apart two searches for one maximum may end, in log density."""
    return 1e-7 + 1e-12 * abs(logp)


def _tops(objective: Objective, starts: Floats, hints: Floats) -> list[Mode]:
    """Return the local maxima that the starts lead to. One is infinite if there is no bound."""
    starts = np.vstack([starts, _pooled(objective, np.array([0.01, 0.03, 0.1]))])
    logps = objective(starts)
    order = np.argsort(-logps)[: (logps > -np.inf).sum()]
    if not len(order):
        return []
    if _is_unbounded(objective, starts[order[0]]):
        return [Mode(starts[order[0]], np.inf, objective.basis)]
    tops = [_climbed(objective, starts[order[0]])]
    is_cheap = collapsed.work(objective.component) * objective.space.dim**2 < _CHEAP_WORK
    rivals = rival_starts(objective, replace(tops[0], basis=objective.basis), hints, 4)
    others = starts[order[[len(order) // 8, len(order) // 4, len(order) // 2]]]
    # On a ridge, each further search would be long and would end no higher.
    is_cheap &= objective.space.dim <= 2 or _is_smooth(objective, tops[0])
    for start in np.vstack([rivals, others])[: 7 if is_cheap else 1]:
        if not any(is_uphill(objective, start, top.point) for top in tops):
            tops.append(_climbed(objective, start))
    return tops


def _pooled(objective: Objective, shares: Floats) -> Floats:
    """Return points some way to each end of each axis, with each group at its prior's mean."""
    if not (dependent := _dependent(objective.component)):
        return np.zeros((0, objective.space.dim))
    values = objective.values(_towards_ends(objective, objective.centre, shares))
    for cells in dependent:
        name, definition = cells.parameter.first.name, cells.parameter.prior.definition
        if len(cells.parameter.names) == 1 and not definition.support.rank:
            means = definition(cells.prior(values)).mean()
            means = np.broadcast_to(means, (len(values[name]), *means.shape[1:]))
            means = means.reshape(values[name].shape)
            values[name] = np.where(np.isfinite(means), means, values[name])
    return objective.space.unconstrain(values)


def _towards_ends(objective: Objective, point: Floats, shares: Floats) -> Floats:
    """Return points each share of the way to each end of each axis: (shares * 2 * dim, dim)."""
    moves = (objective.ends - point)[:, None] * np.eye(len(point))
    return np.asarray(point + np.multiply.outer(shares, moves).reshape(-1, len(point)))


def _is_unbounded(objective: Objective, point: Floats) -> bool:
    """Return whether the log density is infinite, or still rising evenly, at an axis's end."""
    shares = np.array([0.6, 0.8, 1])
    points = _towards_ends(objective, point, shares), _pooled(objective, shares)
    near, middle, far = np.hstack([objective(each).reshape(3, -1) for each in points if len(each)])
    rise = np.where(np.isfinite(near), far - near, 0)
    is_straight = np.abs((far - middle) / rise - 0.5) < 0.05
    return bool(np.any((far == np.inf) | ((rise > 1e-2) & (np.abs(far) < 1e12) & is_straight)))


def _climbed(objective: Objective, start: Floats) -> Mode:
    """Return the local maximum from a start. Its basis spans the axes that are not at an end.

    Newton's method takes turns with steps along each axis, which pass kinks and reach bounds.
    """
    point, dim = np.clip(start, *objective.ends), len(start)
    for turn in range(4):
        top = _newton(objective, point, _matters(objective, point))
        if _is_smooth(objective, top):
            break
        point, logp = top.point.copy(), top.logp
        for axis in range(dim):
            point, logp = _along_axis(objective, point, logp, axis)
        gain, top = logp - top.logp, Mode(point, logp, top.basis)
        if turn and not gain > _rounding(logp) / 100:
            break
    return top


def _matters(objective: Objective, point: Floats) -> Bools:
    """Return whether the density changes along each axis, as it does not at an end."""
    steps = np.multiply.outer([-9, 0, 1, 9], np.diag(objective.sds))
    logps = objective((point + steps).reshape(-1, len(point))).reshape(4, -1)
    low, high = objective.ends
    return np.asarray((logps != logps[1]).any(0) & (low < point) & (point < high))


def _newton(objective: Objective, point: Floats, free: Bools) -> Mode:
    axes = np.eye(len(point))[free]
    if not free.any():
        return Mode(point, float(objective(point[None])[0]), axes.T)
    rest, basis = np.where(free, 0, point), np.linalg.qr(objective.basis[free].T, "r").T
    top = maximise(lambda z: objective(rest + z @ axes), point[free], basis, _STEP, patience=4)
    return Mode(np.clip(rest + top.point @ axes, *objective.ends), top.logp, axes.T @ top.basis)


def _along_axis(
    objective: Objective, point: Floats, logp: float, axis: int
) -> tuple[Floats, float]:
    """Return the best point on an axis and its log density, preferring a single end that ties."""
    for _ in range(40):
        line = np.tile(point, (2 + len(_LADDER), 1))
        ends = objective.ends[:, axis]
        line[:, axis] = np.append(ends, np.clip(point[axis] + objective.sds[axis] * _LADDER, *ends))
        logps = objective(line)
        is_level = logps[:2] >= max(logp, float(logps.max())) - _rounding(logp) / 100
        best = int(is_level.argmax() if is_level.sum() == 1 else logps.argmax())
        if is_level.sum() == 1:
            return line[best], float(logps[best])
        if not logps[best] > logp + _rounding(logp) / 1e4:
            break
        point, logp = line[best], float(logps[best])
    return point, logp


def _is_smooth(objective: Objective, top: Mode) -> bool:
    """Return whether the density falls on every side of a point as its curvature says it should."""
    steps = 0.05 * np.vstack([top.basis.T, -top.basis.T])
    if not len(steps):
        return False
    falls = (top.logp - objective(top.point + steps)) / (0.05**2 / 2)
    return bool(np.all((falls > 0.5) & (falls < 2)))


def _settled(objective: Objective, top: Mode, rng: np.random.Generator) -> tuple[float, Values]:
    """Return the log density at a local maximum, and its values with NaN for any that is open."""
    dim, tops = len(top.point), [top]
    if not (is_smooth := _is_smooth(objective, top)):
        # A coordinate at an end starts afresh, since another search may not take it there.
        start = np.where((top.point == objective.ends).any(0), objective.centre, top.point)
        for shift in np.multiply.outer([1, -1], rng.uniform(0.5, 1, dim) * objective.sds):
            line = start + np.outer(2.0 ** -np.arange(8), shift * rng.choice([1, 0.3], dim))
            line = np.vstack([line, objective.centre])
            tops.append(_climbed(objective, line[np.isfinite(objective(line)).argmax()]))
        top = tops[np.argmax([each.logp for each in tops])]
        if _is_unbounded(objective, top.point):
            return np.inf, {}
        tops = [each for each in tops if each.logp >= top.logp - 100 * _rounding(top.logp)]
    nearby = top.point + np.vstack([np.diag(objective.sds), -np.diag(objective.sds)]) / 20
    is_level = objective(nearby) >= top.logp - _rounding(top.logp) / 1e3
    is_level &= ~np.tile(is_smooth & top.basis.any(1) | (top.point == objective.ends).any(0), 2)
    rivals = objective.limits(np.vstack([*(each.point for each in tops), nearby[is_level]]))
    is_confirmed = is_smooth or len(tops) > 1
    typical = objective.values(
        objective.centre + np.vstack([objective.basis.T, -objective.basis.T])
    )
    values = objective.limits(top.point[None])
    for name in values.keys() - objective.state.keys():
        slack = _AGREEMENT * np.ptp(typical[name], axis=0)
        agrees = (np.abs(rivals[name] - values[name]) <= slack).all(0)
        values[name] = np.where(agrees & is_confirmed, values[name], np.nan)
    return top.logp, values
