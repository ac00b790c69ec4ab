"""What a log density does away from its peak: where it ends, and how slowly it falls."""

import itertools
from collections.abc import Sequence

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.links import Link
from bayeslab.exact.search import LogDensity, Peak

_DISTANCES = np.geomspace(1e-12, 1e12, 129)
_NEGLIGIBLE_HEIGHT = -25.0
_FAR = np.array([60.0, 80.0, 100.0])


def support(density: LogDensity, links: Sequence[Link], peak: Peak, scan: Floats) -> list[Link]:
    """The links, narrowed where the likelihood cuts an axis off, as Uniform(0, x) does.

    On the narrower link the jump lies at infinity, so that the grid sees a smooth density.
    """
    others = np.vstack([peak.point, scan.reshape(-1, len(links))])
    narrowed = []
    for axis, link in enumerate(links):
        bounds = [link.lower, link.upper]
        for end, side in enumerate((-1, 1)):
            z = peak.point[axis] + side * np.append(0, _DISTANCES)
            z = z[(z > link.reach[0]) & (z < link.reach[1])]
            if bracket := _edge(density, axis, z, peak, others):
                inside, outside = link.value(np.array(bracket))
                bounds[end] = float(inside) if inside * outside > 0 else 0.0
        narrowed.append(Link(*bounds) if bounds[0] < bounds[1] else link)
    return narrowed


def _edge(
    density: LogDensity, axis: int, z: Floats, peak: Peak, others: Floats
) -> tuple[float, float] | None:
    """The last z with any density and the first with none, whatever the other variable is."""

    def heights(z: Floats, bases: Floats) -> Floats:
        points = np.tile(bases, (len(z), 1))
        points[:, axis] = z.repeat(len(bases))
        return density(points)

    along = heights(z, peak.point[None])
    first = int(np.isfinite(along).argmin()) if len(z) else 0
    if not first or np.isfinite(along[first:]).any():
        return None
    if along[first - 1] < peak.height + _NEGLIGIBLE_HEIGHT:
        return None
    for _ in range(11):
        z = np.linspace(z[first - 1], z[first], 33)
        first = max(1, int(np.isfinite(heights(z, peak.point[None])).sum()))
    if np.isfinite(heights(z[[first]], others)).any():
        return None
    return z[first - 1], z[first]


def tail_indices(density: LogDensity, links: Sequence[Link], peak: Peak) -> Floats:
    """For each variable, the order from which its moments are infinite.

    Data can push a power-law tail far below what a grid notices, and yet never ends it.
    """
    rays = np.array(list(itertools.product((-1, 0, 1), repeat=len(links))))
    below, above = np.transpose([link.bounded for link in links])
    is_plain, steps = ~(below | above), rays * _FAR[:, None, None]
    strides = rays * np.exp(np.abs(steps)) * np.linalg.norm(peak.basis, axis=1)
    points = peak.point + np.where(is_plain, strides, steps)
    heights = density(points.reshape(-1, len(links))).reshape(points.shape[:2])
    near, far = -np.diff(heights + np.abs(steps) @ is_plain, axis=0) / np.diff(_FAR)[:, None]
    indices = np.where((np.abs(far - near) < 1e-4) & (far > 0), far, np.inf)
    grows = ((rays > 0) & ~above) | ((rays < 0) & ~below)
    return np.asarray(np.where(grows, indices[:, None], np.inf).min(0) - 1e-4)
