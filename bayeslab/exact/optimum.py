"""The maximum likelihood and the joint mode of a part with outer variables."""

import itertools
from collections.abc import Sequence

import numpy as np

from bayeslab.arrays import Floats, Ints, Values
from bayeslab.exact.density import Density, evaluate
from bayeslab.exact.outer import Plane
from bayeslab.exact.quadrature import reach_of
from bayeslab.exact.search import LogDensity, Peak, climb
from bayeslab.plan.structure import Part

_TIE = 1e-12
_FLAT = 1e4
"""A top this many times wider than the posterior is a ridge or a plateau, not a point."""


def best_nodes(
    density: Density, part: Part, nodes: Values, planes: Sequence[tuple[Plane, Sequence[Peak]]]
) -> Values | None:
    """The outer values at which a density is greatest: a batch of all that tie.

    A value that the maximum leaves open is NaN. None if the density has no upper bound.
    """
    if planes:
        tops = [_top(density, plane, peak) for plane, peaks in planes for peak in peaks]
        heights = np.array([height for height, _ in tops])
        nodes = {name: np.concatenate([values[name] for _, values in tops]) for name in tops[0][1]}
    else:
        heights = evaluate(density, part, nodes)
    if not np.isfinite(best := heights.max()):
        return None
    tied = np.flatnonzero(heights >= best - _TIE * (1e3 if planes else 1) * max(1, abs(best)))
    return {name: value[tied] for name, value in nodes.items()}


def _top(density: Density, plane: Plane, peak: Peak) -> tuple[float, Values]:
    def height(points: Floats) -> Floats:
        return plane.height(density, points)

    sds = np.linalg.norm(peak.basis, axis=1)
    point, open_axes = peak.point.copy(), np.zeros(len(sds), dtype=bool)
    ends = np.array([np.clip(reach_of(link), -200, 200) for link in plane.links])
    ends = np.where(
        [[any(link.bounded)] for link in plane.links],
        ends,
        point[:, None] + np.outer(sds, [-1e6, 1e6]),
    )
    if _is_unbounded(height, point, ends):
        return np.inf, plane.values(point[None])
    free = np.arange(len(sds))
    at_bounds: dict[int, float] = {}
    while len(free):

        def along_free(points: Floats, free: Ints = free) -> Floats:
            full = np.tile(point, (len(points), 1))
            full[:, free] = points
            return height(full)

        basis = peak.basis if len(free) == len(sds) else np.diag(sds[free])
        top = climb(along_free, point[free], basis, 1e-3)
        if not np.isfinite(top.height):
            break
        point[free] = top.point
        # An end that is as high as the top holds the maximum; two such ends mean no effect at all.
        for axis in free:
            probes = np.tile(point, (2, 1))
            probes[:, axis] = ends[axis]
            level = height(probes) >= top.height - 1e-9 * max(1, abs(top.height))
            if level.any():
                link, side = plane.links[axis], int(level.argmax())
                bound = (link.lower, link.upper)[side]
                point[axis] = peak.point[axis] if level.all() else ends[axis, side]
                open_axes[axis] = level.all() or not np.isfinite(bound)
                at_bounds[axis] = bound
                free = free[free != axis]
                break
        else:
            open_axes[free] = np.linalg.norm(top.basis, axis=1) > _FLAT * sds[free]
            break
    values = plane.values(point[None])
    for axis, (cells, cell) in enumerate(plane.axes):
        if open_axes[axis] or axis in at_bounds:
            values[cells.parameter.first.name].flat[cell] = (
                np.nan if open_axes[axis] else at_bounds[axis]
            )
    return float(height(point[None])[0]), values


def _is_unbounded(height: LogDensity, point: Floats, ends: Floats) -> bool:
    """Whether the log density is infinite, or still climbs in a line, at the far ends of the axes."""
    choices = [(low, z - 5, z, z + 5, high) for z, (low, high) in zip(point, ends, strict=True)]
    probes = np.array(list(itertools.product(*choices)))
    is_far = (probes == ends[:, 0]) | (probes == ends[:, 1])
    far, nearer = height(probes), height(np.where(is_far, point + 0.6 * (probes - point), probes))
    if np.any(far == np.inf):
        return True
    with np.errstate(invalid="ignore"):
        rise = np.where(np.isfinite(nearer), far - nearer, 0)
    growing = (rise > 1e-2) & (np.abs(far) < 1e12)
    middle = height(np.where(is_far, point + 0.8 * (probes - point), probes))
    with np.errstate(invalid="ignore"):
        return bool(np.any(growing & (np.abs((far - middle) / rise - 0.5) < 0.05)))
