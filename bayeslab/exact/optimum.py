"""The maximum likelihood and the joint mode of a part with outer variables."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.exact.density import Density, evaluate
from bayeslab.exact.outer import Plane
from bayeslab.exact.search import LogDensity, Peak, climb, tops
from bayeslab.exact.sheet import Sheet
from bayeslab.plan.structure import Part

_TIE = 1e-12
_STARTS = np.linspace(-3, 3, 7)
_FLAT = 1e4
"""A top this many times wider than the posterior is a ridge or a plateau, not a point."""


@np.errstate(all="ignore")
def best_nodes(
    density: Density, part: Part, nodes: Values, sheets: Sequence[Sheet]
) -> Values | None:
    """The outer values at which a density is greatest: a batch of all that tie.

    A value that the maximum leaves open is NaN. None if the density has no upper bound.
    """
    if sheets:
        found = [top for sheet in sheets for top in _sheet_tops(density, sheet)]
        heights = np.array([height for height, _ in found])
        nodes = {
            name: np.concatenate([values[name] for _, values in found]) for name in found[0][1]
        }
    else:
        heights = evaluate(density, part, nodes)
    if not np.isfinite(best := heights.max()):
        return None
    tied = np.flatnonzero(heights >= best - _TIE * (1e3 if sheets else 1) * max(1, abs(best)))
    return {name: value[tied] for name, value in nodes.items()}


def _sheet_tops(density: Density, sheet: Sheet) -> Iterator[tuple[float, Values]]:
    """The local maxima near the peaks. In a variable's own units one peak may be two."""
    plane = sheet.plane
    height = partial(plane.height, density)
    around = np.stack(np.meshgrid(*[_STARTS] * len(plane.axes), indexing="ij"), axis=-1)
    for peak in sheet.peaks:
        if _is_unbounded(height, peak.point, _ends(plane, peak)):
            yield np.inf, plane.values(peak.point[None])
            return
        starts = tops(height, peak.point + around @ peak.basis.T)
        for start in starts[:2] if len(starts) else [peak.point]:
            yield _top(height, plane, replace(peak, point=start))


def _ends(plane: Plane, peak: Peak) -> Floats:
    """Points that stand for the two ends of each axis."""
    far = peak.point[:, None] + np.outer(np.linalg.norm(peak.basis, axis=1), [-1e6, 1e6])
    reaches = np.array([link.reach for link in plane.links])
    return np.where(np.isfinite(reaches), np.clip(reaches, -200, 200), far)


def _top(height: LogDensity, plane: Plane, peak: Peak) -> tuple[float, Values]:
    """Climb. An axis whose end is as high as the top is fixed there, and the other goes on."""
    sds, ends = np.linalg.norm(peak.basis, axis=1), _ends(plane, peak)
    point, axes = peak.point.copy(), range(len(sds))
    settled = {axis: np.nan for axis in axes if _has_no_effect(height, point, axis, sds[axis])}
    free = [axis for axis in axes if axis not in settled]
    while free:
        basis = np.diag(sds[free]) if settled else peak.basis
        top = climb(partial(_along, height, point, free), point[free], basis, 1e-3)
        if not np.isfinite(top.height):
            break
        point[free] = top.point
        least = top.height - 1e-9 * max(1, abs(top.height))
        levels = {
            axis: _along(height, point, [axis], ends[axis, :, None]) >= least for axis in free
        }
        axis = next((axis for axis in free if levels[axis].any()), None)
        if axis is None:
            if _has_run_away(height, point, free, peak):
                return np.inf, plane.values(point[None])
            flat = np.linalg.norm(top.basis, axis=1) > _FLAT * sds[free]
            flat |= [_is_on_plateau(height, point, axis, peak) for axis in free]
            settled |= dict.fromkeys(itertools.compress(free, flat), np.nan)
            break
        link, side = plane.links[axis], int(levels[axis].argmax())
        # Two such ends mean that the variable has no effect at all.
        point[axis] = peak.point[axis] if levels[axis].all() else ends[axis, side]
        bound = (link.lower, link.upper)[side]
        settled[axis] = bound if np.isfinite(bound) and not levels[axis].all() else np.nan
        free.remove(axis)
    values = plane.values(point[None])
    for axis, value in settled.items():
        cells, cell = plane.axes[axis]
        values[cells.parameter.first.name].flat[cell] = value
    return float(height(point[None])[0]), values


def _along(height: LogDensity, point: Floats, axes: list[int], points: Floats) -> Floats:
    """The height as some axes vary, and the others stay at a point."""
    full = np.tile(point, (len(points), 1))
    full[:, axes] = points
    return height(full)


def _has_no_effect(height: LogDensity, point: Floats, axis: int, sd: float) -> bool:
    """As a hyperparameter has none on the likelihood. A climb along it would never settle."""
    heights = _along(height, point, [axis], point[axis] + sd * np.array([[-9], [0], [1], [9]]))
    return bool(np.ptp(heights) == 0)


def _has_run_away(height: LogDensity, point: Floats, free: list[int], peak: Peak) -> bool:
    """Whether a climb went on until the numbers overflowed."""
    beyond = (point + 1e-3 * (point - peak.point))[None, free]
    return peak.distance(point) > 10 and not np.isfinite(_along(height, point, free, beyond)[0])


def _is_on_plateau(height: LogDensity, point: Floats, axis: int, peak: Peak) -> bool:
    """Whether a long climb along an axis gained next to nothing at its end."""
    travelled = point[axis] - peak.point[axis]
    before, top = _along(height, point, [axis], point[axis] - np.array([[travelled / 5], [0]]))
    return bool(abs(travelled) > 10 * np.linalg.norm(peak.basis[axis]) and top - before < 1e-4)


def _is_unbounded(height: LogDensity, point: Floats, ends: Floats) -> bool:
    """Whether the log density is infinite, or still climbs in a line, at the ends of the axes."""
    choices = [(low, z - 5, z, z + 5, high) for z, (low, high) in zip(point, ends, strict=True)]
    probes = np.array(list(itertools.product(*choices)))
    is_far = (probes == ends[:, 0]) | (probes == ends[:, 1])
    shares = np.array([0.6, 0.8, 1])[:, None, None]
    points = np.where(is_far, point + shares * (probes - point), probes)
    near, middle, far = height(points.reshape(-1, len(point))).reshape(3, -1)
    rise = np.where(np.isfinite(near), far - near, 0)
    is_straight = np.abs((far - middle) / rise - 0.5) < 0.05
    return bool(np.any((far == np.inf) | ((rise > 1e-2) & (np.abs(far) < 1e12) & is_straight)))
