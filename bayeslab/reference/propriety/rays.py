"""Finds a ray through the outer variables along which the mass never falls.

If that holds from a point in general position, it holds in a tube, whose mass is then infinite.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.common.errors import listing
from bayeslab.model.log_density import log_density
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import ComponentPosterior, at_state, each_state, improper
from bayeslab.reference.conjugate.gaussian import NormalPosterior
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.tails import TYPICAL_DRAWS, Tails, never_falls

_FAR = np.array([15.0, 20.0, 25.0])
_NEAR = np.array([6.0, 9.0, 12.0])
"""The log distances for a noise about an exact fit, which farther out would meet rounding."""
_CANCELLATION = 0.02
"""The error of a log mass where terms are all but collinear, as 1 and `exp(-k * x)` can be."""
_MOST_STATES = 3
_MOST_WORK = 3_000_000
_ROUNDING = 1e-26


def require_falling_mass(component: Component, values: Values) -> None:
    """Refuse a component whose mass does not fall along some axis or diagonal."""
    outer = {name: values[name] for cells in component.outer for name in cells.parameter.names}
    space = ParameterSpace(component.continuous_outer)
    if not space.dim:
        return
    points = np.vstack([space.unconstrain(outer), ComponentTarget(component).hints()])
    points = points[:: 1 + len(points) * collapsed.work(component) // (10 * _MOST_WORK)]
    points = points + np.random.default_rng(0).normal(0, 0.01, points.shape)
    names = [cells.parameter.first.name for cells in component.outer]
    states = {n: outer[n][:_MOST_STATES] for n in names if outer[n].dtype.kind != "f"}
    effects = [cells for cells in component.continuous_outer if _is_effect(cells)]
    for state in each_state(states):
        starts, log_jacobian = space.constrain(points, at_state(state, len(points)))
        best = (collapsed.evaluate(collapsed.integrated, component, starts) + log_jacobian).argmax()
        start = {name: value[[best]] for name, value in starts.items()}
        for moving in ([], effects) if effects else ([],):
            _follow_rays(component, start, moving, _FAR)
        if _fits_exactly(component, start):
            _follow_rays(component, start, [], _NEAR)


def _is_effect(cells: ParameterCells) -> bool:
    prior = cells.parameter.prior
    return prior.name in ("Normal", "StudentT") and bool(prior.parameters)


def _fits_exactly(component: Component, outer: Values) -> bool:
    """Return whether jointly Normal parameters can leave no residual but rounding."""
    posteriors = (NormalPosterior.given(block, outer) for block in component.normals)
    return any(
        each.least_squares()[2] <= _ROUNDING * np.square(each.data.columns[..., -1]).sum()
        for each in posteriors
    )


def _follow_rays(
    component: Component,
    start: Values,
    effects: Sequence[ParameterCells],
    distances: Floats,
) -> None:
    """Test the rays from a point, on which `effects` keep their distance from their mean in sds."""
    rest = replace(
        component, outer=tuple(c for c in component.outer if not any(c is e for e in effects))
    )
    if not (space := ParameterSpace(rest.continuous_outer)).dim:
        return
    centre, is_linear = space.unconstrain(start)[0], space.is_linear(start)
    directions = _directions(space, max(8, _MOST_WORK // collapsed.work(component)))
    if distances is _NEAR:
        directions = directions[((directions <= 0) & ~(is_linear & (directions != 0))).all(1)]
    far = distances[:, None, None]
    points = centre + directions * np.where(is_linear, (1 + np.abs(centre)) * np.exp(far), far)
    points = points.reshape(-1, space.dim)
    if not len(points):
        return
    values, log_jacobian = space.constrain(points, at_state(start, len(points)))
    for cells in effects:
        name, before, after = cells.parameter.first.name, cells.prior(start), cells.prior(values)
        scores = (start[name].reshape(before["mu"].shape) - before["mu"]) / before["sigma"]
        moved = (after["mu"] + after["sigma"] * scores).reshape(-1, *cells.shape())
        values[name] = np.broadcast_to(moved, values[name].shape)
    log_volume = log_jacobian.reshape(3, -1) + distances[:, None] * (directions * is_linear).any(1)
    log_mass = collapsed.evaluate(collapsed.integrated, rest, values).reshape(3, -1) + log_volume
    for ray in np.flatnonzero(never_falls(log_mass)):
        moves = {
            v.name: way.sum() for v in space.variables if (way := directions[ray, v.columns]).any()
        }
        # A vague but proper prior can fall too slowly to tell.
        if log_mass[2, ray] > log_mass[1, ray] + 1 or moves.keys() & set(component.unnormalised):
            is_bounded = max(moves.values()) < 0 and not (directions[ray] * is_linear).any()
            where = "at its lower bound" if is_bounded else "in its tail"
            raise improper(component, moves, f"it has infinite mass {where}")
    normals = (cells.parameter for block in rest.normals for cells in block.members)
    if flat := [parameter.first.name for parameter in normals if parameter.prior.is_flat]:
        log_prior = log_density(rest.outer, (), values).reshape(3, -1) + log_volume
        for direction in directions[_offsets_prior(log_mass, log_prior)]:
            shape = listing(v.name for v in space.variables if direction[v.columns].any())
            cause = f"it spreads without limit at an end of the range of {shape}"
            raise improper(component, flat, cause)


def _offsets_prior(log_mass: Floats, log_prior: Floats) -> Bools:
    """Return whether the mass on each ray holds up although its prior falls as a power.

    So it is where a curve flattens at an end of its shape's range, and frees its coefficients.
    """
    near, far = np.diff(log_prior, axis=0)
    holds_up = np.isfinite(log_mass).all(0) & (np.diff(log_mass, axis=0) > -_CANCELLATION).all(0)
    return np.asarray(holds_up & (far < -1) & (np.abs(far - near) < _CANCELLATION))


def _directions(space: ParameterSpace, most: int) -> Floats:
    """Return `most` axes at most, smallest variables first, and some diagonals: (rays, dim)."""
    variables = sorted(space.variables, key=lambda v: v.columns.stop - v.start)
    axes = np.concatenate([np.arange(v.start, v.columns.stop) for v in variables])[:most]
    units = (axes[:, None] == np.arange(space.dim)).astype(float)
    pairs = itertools.combinations(units[: 5 if most > 8 else 2], 2)
    diagonals = [a + sign * b for a, b in pairs for sign in (1, -1)]
    return np.vstack([units, -units, *diagonals, *(-each for each in diagonals)])


def require_light_tails(posterior: ComponentPosterior) -> None:
    """Refuse a solved component in whose tail other values spread as fast as the density falls."""
    component = posterior.component
    if component.unnormalised and ParameterSpace(component.continuous_outer).dim > 1:
        draws = posterior.draw(TYPICAL_DRAWS, np.random.default_rng(0))
        if names := set(Tails(component, draws).without_end()) & set(component.unnormalised):
            raise improper(component, names, "it has infinite mass in its tail")
