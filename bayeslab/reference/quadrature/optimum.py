"""The maximum likelihood and the joint mode of a component with outer variables."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.reference.collapsed import Density
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.result import QuadratureResult
from bayeslab.reference.quadrature.search import LogDensity, Peak, maximise, tops

_STARTS = np.linspace(-3, 3, 7)
_FLAT = 1e4
"""A top this many times wider than the posterior is a ridge or a plateau, not a point."""


def local_maxima(density: Density, quadrature: QuadratureResult) -> Iterator[tuple[float, Values]]:
    """Yield the log density and the values at each local maximum near the posterior's peaks."""
    target = quadrature.target
    logp = partial(target.evaluate, density)
    around = np.stack(np.meshgrid(*[_STARTS] * len(target.axes), indexing="ij"), axis=-1)
    for peak in quadrature.peaks:
        if _is_unbounded(logp, peak.point, _ends(target, peak)):
            yield np.inf, target.values(peak.point[None])
            return
        starts = tops(logp, peak.point + around @ peak.basis.T)
        for start in starts[:2] if len(starts) else [peak.point]:
            yield _local_maximum(logp, target, replace(peak, point=start))


def _ends(target: OuterDensity, peak: Peak) -> Floats:
    """Return points that stand for the two ends of each axis."""
    far = peak.point[:, None] + np.outer(np.linalg.norm(peak.basis, axis=1), [-1e6, 1e6])
    reaches = np.array([transform.reach for transform in target.transforms])
    return np.where(np.isfinite(reaches), np.clip(reaches, -200, 200), far)


def _local_maximum(logp: LogDensity, target: OuterDensity, peak: Peak) -> tuple[float, Values]:
    """Return the log density and the values at the local maximum that a search from `peak` finds.

    A variable whose density is as great at a bound is put on that bound, and the search goes on
    over the other. One that the maximum leaves open is NaN.
    """
    sds, ends = np.linalg.norm(peak.basis, axis=1), _ends(target, peak)
    point, axes = peak.point.copy(), range(len(sds))
    settled = {axis: np.nan for axis in axes if _has_no_effect(logp, point, axis, sds[axis])}
    free = [axis for axis in axes if axis not in settled]
    while free:
        basis = np.diag(sds[free]) if settled else peak.basis
        top = maximise(partial(_along, logp, point, free), point[free], basis, 1e-3)
        if not np.isfinite(top.logp):
            break
        point[free] = top.point
        least = top.logp - 1e-9 * max(1, abs(top.logp))
        levels = {axis: _along(logp, point, [axis], ends[axis, :, None]) >= least for axis in free}
        axis = next((axis for axis in free if levels[axis].any()), None)
        if axis is None:
            if _has_run_away(logp, point, free, peak):
                return np.inf, target.values(point[None])
            flat = np.linalg.norm(top.basis, axis=1) > _FLAT * sds[free]
            flat |= [_is_on_plateau(logp, point, axis, peak) for axis in free]
            settled |= dict.fromkeys(itertools.compress(free, flat), np.nan)
            break
        transform, side = target.transforms[axis], int(levels[axis].argmax())
        # Two such ends mean that the variable has no effect at all.
        point[axis] = peak.point[axis] if levels[axis].all() else ends[axis, side]
        bound = (transform.lower, transform.upper)[side]
        settled[axis] = bound if np.isfinite(bound) and not levels[axis].all() else np.nan
        free.remove(axis)
    values = target.values(point[None])
    for axis, value in settled.items():
        cells, cell = target.axes[axis]
        values[cells.parameter.first.name].flat[cell] = value
    return float(logp(point[None])[0]), values


def _along(logp: LogDensity, point: Floats, axes: list[int], points: Floats) -> Floats:
    """Return the log density as some axes vary, and the others stay at a point."""
    full = np.tile(point, (len(points), 1))
    full[:, axes] = points
    return logp(full)


def _has_no_effect(logp: LogDensity, point: Floats, axis: int, sd: float) -> bool:
    """Return whether the density is flat along an axis, as a likelihood is in a hyperparameter."""
    logps = _along(logp, point, [axis], point[axis] + sd * np.array([[-9], [0], [1], [9]]))
    return bool(np.ptp(logps) == 0)


def _has_run_away(logp: LogDensity, point: Floats, free: list[int], peak: Peak) -> bool:
    """Return whether a search went on until the numbers overflowed."""
    beyond = (point + 1e-3 * (point - peak.point))[None, free]
    return peak.distance(point) > 10 and not np.isfinite(_along(logp, point, free, beyond)[0])


def _is_on_plateau(logp: LogDensity, point: Floats, axis: int, peak: Peak) -> bool:
    """Return whether a long search along an axis gained next to nothing at its end."""
    travelled = point[axis] - peak.point[axis]
    before, top = _along(logp, point, [axis], point[axis] - np.array([[travelled / 5], [0]]))
    return bool(abs(travelled) > 10 * np.linalg.norm(peak.basis[axis]) and top - before < 1e-4)


def _is_unbounded(logp: LogDensity, point: Floats, ends: Floats) -> bool:
    """Return whether the log density is infinite, or still rising, at the ends of the axes."""
    choices = [(low, z - 5, z, z + 5, high) for z, (low, high) in zip(point, ends, strict=True)]
    probes = np.array(list(itertools.product(*choices)))
    is_far = (probes == ends[:, 0]) | (probes == ends[:, 1])
    shares = np.array([0.6, 0.8, 1])[:, None, None]
    points = np.where(is_far, point + shares * (probes - point), probes)
    near, middle, far = logp(points.reshape(-1, len(point))).reshape(3, -1)
    rise = np.where(np.isfinite(near), far - near, 0)
    is_straight = np.abs((far - middle) / rise - 0.5) < 0.05
    return bool(np.any((far == np.inf) | ((rise > 1e-2) & (np.abs(far) < 1e12) & is_straight)))
