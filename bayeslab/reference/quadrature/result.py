"""The integral over the continuous outer variables, at one state of the discrete ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import UnsolvableError
from bayeslab.reference import collapsed
from bayeslab.reference.importance.integrator import find_modes
from bayeslab.reference.modes import Mode
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.grid import BOUNDARY_SHARE, Grid
from bayeslab.reference.quadrature.integral import ALLOWED_ERROR, Integral, integrate
from bayeslab.reference.quadrature.tails import support

_KEPT_IMPORTANCE = 1e-15
_BOUNDARY_IMPORTANCE = 1e-13
_AT_ONCE = 200_000
_MOST_FOR_BLOCKS = 200_000
_MOST_WORK = 2_000_000_000


@dataclass(frozen=True)
class QuadratureResult:
    target: OuterDensity
    peaks: Sequence[Mode]
    integral: Integral
    block_errors: Floats
    """The largest error of a block's mean, and of its sd, in sds."""

    @cached_property
    def log_mass(self) -> float:
        return float(special.logsumexp(self.integral.grid.log_mass))

    @cached_property
    def kept(self) -> Bools:
        """The nodes of the grid that matter to some figure."""
        return self.integral.grid.importance > _KEPT_IMPORTANCE

    @property
    def boundary_mass(self) -> Bools:
        """The outermost of the kept nodes."""
        grid = self.integral.grid
        return np.asarray(grid.rim | (grid.importance < _BOUNDARY_IMPORTANCE))[self.kept]


@np.errstate(all="ignore")
def quadrature_of(target: OuterDensity, rng: np.random.Generator) -> QuadratureResult | None:
    """Return the integral of a density, or None if the data is impossible everywhere."""
    if not (peaks := find_modes(target, rng)):
        return None
    highest = max(peaks, key=lambda peak: peak.logp)
    others = np.vstack([target.hints(), target.prior_points(128, rng)])
    transforms = support(target.logdensity, target.transforms, highest, others)
    if transforms != target.transforms:
        target = replace(target, narrowed=transforms)
        if not (peaks := find_modes(target, rng)):
            raise UnsolvableError("its support is too narrow")
    most_nodes = max(4_000, _MOST_WORK // target.work)
    integral = integrate(target.logdensity, target.transforms, peaks, most_nodes)
    while True:
        errors = _block_errors(target, integral.grid)
        rough = errors.max(0) > ALLOWED_ERROR
        if not rough.any() or integral.grid.size * 2 ** rough.sum() > min(
            most_nodes, _MOST_FOR_BLOCKS
        ):
            return QuadratureResult(target, peaks, integral, errors.max(1))
        integral = replace(integral, grid=integral.grid.refined(rough))


def _block_errors(target: OuterDensity, grid: Grid) -> Floats:
    """Return the largest error of a block's mean and of its sd, in sds: shape (2, axes).

    As in `Grid.roughness`, that is how much of the fastest wave along each axis the nodes hold.
    """
    errors = np.zeros((2, target.dim))
    if not target.component.blocks:
        return errors
    kept = grid.importance > _KEPT_IMPORTANCE
    weights, points = grid.weights[kept], grid.points[kept]
    rows = weights * np.vstack([np.ones(len(weights)), grid.rim[kept], grid.waves[:, kept]])
    centre, _ = _block_moments(target, points[[weights.argmax()]])
    sums, stride = np.zeros((), complex), max(1, _AT_ONCE // target.work)
    for start in range(0, len(points), stride):
        means, variances = _block_moments(target, points[start : start + stride])
        terms = np.stack([means - centre, (means - centre) ** 2 + variances])
        sums = sums + rows[:, start : start + stride] @ terms
    (first, second), at_rim, waves = sums[:, 0].real, np.abs(sums[:, 1]), np.abs(sums[:, 2:])
    scales = np.array([np.sqrt(second - first**2), 2 * (second - first**2)])
    # A moment that the rim sways does not exist, so it need not converge.
    is_counted = (at_rim[1] <= BOUNDARY_SHARE * second) & (scales > 0)
    return np.asarray(np.where(is_counted[:, None], waves / scales[:, None], 0).max(-1))


def _block_moments(target: OuterDensity, points: Floats) -> Floats:
    """Return the mean and the variance of the blocks' entries: shape (2, batch, entries)."""
    blocks = collapsed.solve_blocks(target.component, target.values(points))
    moments = [each.moments() for block in blocks for each in block.marginals().values()]
    return np.concatenate(
        [[np.broadcast_to(m, (len(points), m.shape[-1])) for m in pair] for pair in moments], -1
    )
