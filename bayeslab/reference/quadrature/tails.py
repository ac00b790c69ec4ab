"""Where a log density ends, if the likelihood cuts it off."""

from collections.abc import Sequence

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.modes import LogDensityFn, Mode

_DISTANCES = np.geomspace(1e-12, 1e12, 129)
_NEGLIGIBLE_LOGP = -25.0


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
