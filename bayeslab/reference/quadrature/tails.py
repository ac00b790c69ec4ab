"""What a log density does away from its peak: where it ends, and how slowly it falls."""

import itertools
from collections.abc import Sequence

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.modes import LogDensityFn, Mode

_DISTANCES = np.geomspace(1e-12, 1e12, 129)
_NEGLIGIBLE_LOGP = -25.0
_FAR = np.array([60.0, 80.0, 100.0])


def support(
    density: LogDensityFn, transforms: Sequence[Transform], peak: Mode, others: Floats
) -> list[Transform]:
    """Return the transforms, narrowed where the likelihood cuts an axis off, as Uniform(0, x) does.

    On the narrower transform the jump lies at infinity, so that the grid sees a smooth density.
    `others` are points of shape (count, variables), at which the cut must hold too.
    """
    others = np.vstack([peak.point, others])
    narrowed = []
    for axis, transform in enumerate(transforms):
        bounds = [transform.lower, transform.upper]
        for end, side in enumerate((-1, 1)):
            z = peak.point[axis] + side * np.append(0, _DISTANCES)
            z = z[(z > transform.reach[0]) & (z < transform.reach[1])]
            if bracket := _edge(density, axis, z, peak, others):
                inside, outside = transform.constrain(np.array(bracket))
                bounds[end] = float(inside) if inside * outside > 0 else 0.0
        narrowed.append(Transform(*bounds) if bounds[0] < bounds[1] else transform)
    return narrowed


def _edge(
    density: LogDensityFn, axis: int, z: Floats, peak: Mode, others: Floats
) -> tuple[float, float] | None:
    """Return the last z with any density and the first with none, whatever the other is."""

    def logps(z: Floats, bases: Floats) -> Floats:
        points = np.tile(bases, (len(z), 1))
        points[:, axis] = z.repeat(len(bases))
        return density(points)

    along = logps(z, peak.point[None])
    first = int(np.isfinite(along).argmin()) if len(z) else 0
    if not first or np.isfinite(along[first:]).any():
        return None
    if along[first - 1] < peak.logp + _NEGLIGIBLE_LOGP:
        return None
    for _ in range(11):
        z = np.linspace(z[first - 1], z[first], 33)
        first = max(1, int(np.isfinite(logps(z, peak.point[None])).sum()))
    beyond = others[(others[:, axis] - z[first]) * (z[first] - peak.point[axis]) > 0]
    if np.isfinite(np.append(logps(z[[first]], others), density(beyond))).any():
        return None
    return z[first - 1], z[first]


def tail_indices(density: LogDensityFn, transforms: Sequence[Transform], peak: Mode) -> Floats:
    """Return, for each variable, the order from which its moments are infinite.

    Data can push a power-law tail far below what a grid notices, and yet never ends it.
    """
    rays = np.array(list(itertools.product((-1, 0, 1), repeat=len(transforms))))
    below, above = np.transpose([transform.bounded for transform in transforms])
    is_plain, steps = ~(below | above), rays * _FAR[:, None, None]
    strides = rays * np.exp(np.abs(steps)) * np.linalg.norm(peak.basis, axis=1)
    points = peak.point + np.where(is_plain, strides, steps)
    logps = density(points.reshape(-1, len(transforms))).reshape(points.shape[:2])
    near, far = -np.diff(logps + np.abs(steps) @ is_plain, axis=0) / np.diff(_FAR)[:, None]
    indices = np.where((np.abs(far - near) < 1e-4) & (far > 0), far, np.inf)
    grows = ((rays > 0) & ~above) | ((rays < 0) & ~below)
    return np.asarray(np.where(grows, indices[:, None], np.inf).min(0) - 1e-4)
