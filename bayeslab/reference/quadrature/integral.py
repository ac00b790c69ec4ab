"""Integrates a density of one or two variables on a grid that is widened, then refined.

The rule is the trapezoid on a stretched axis. For a smooth density its error falls exponentially
with the number of nodes (Trefethen and Weideman 2014), so the gap to the grid of half the
resolution is a generous bound. Each axis is refined on its own, so that a kink along one does not
multiply the nodes of the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import UnsolvableError
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.modes import LogDensityFn, Mode
from bayeslab.reference.quadrature.grid import CHEAP_NODES, COARSE_STEP, Grid
from bayeslab.reference.quadrature.tabulated import Profile, Stretch, refined

_WANTED_ERROR = 1e-6
"""While the grid is cheap."""
ALLOWED_ERROR = 2e-5
_RIM_MASS = 1e-6
_SHEARED_FROM = 0.6
_DRAWING_NODES = 100_000
_MOST_NODES = (70_000, 2_000_000)


@dataclass(frozen=True)
class Integral:
    grid: Grid
    profiles: Sequence[Profile]
    error: float

    @cached_property
    def _fine(self) -> tuple[Floats, list[Floats]]:
        """The cumulative mass of a much finer grid, and its axes."""
        grid = self.grid
        step = (grid.size * grid.steps.prod() / _DRAWING_NODES) ** (1 / len(grid.t))
        log_mass = np.maximum(grid.log_mass - grid.log_mass.max(), -600)
        for own in grid.steps:
            log_mass = refined(log_mass, max(1, int(own / step)), 0.1).T
        axes = [
            np.linspace(t[0], t[-1], length)
            for t, length in zip(grid.t, log_mass.shape, strict=True)
        ]
        # A draw is spread evenly over its cell, so the mass is first sharpened by as much.
        mass = np.pad(special.softmax(log_mass), 1)
        bends = (
            np.roll(mass, 1, axis) + np.roll(mass, -1, axis) - 2 * mass for axis in range(mass.ndim)
        )
        sharpened = (mass - sum(bends) / 24)[(slice(1, -1),) * mass.ndim]
        return np.cumsum(np.maximum(sharpened, 0)), axes

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Return points from the interpolated density. The nodes alone would give a lattice."""
        cumulative, axes = self._fine
        flat = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
        cells = np.unravel_index(flat, [len(t) for t in axes])
        t = [
            a[cell] + (a[1] - a[0]) * (rng.random(size) - 0.5)
            for a, cell in zip(axes, cells, strict=True)
        ]
        return self.grid.place(t)


def integrate(
    density: LogDensityFn, transforms: Sequence[Transform], peaks: Sequence[Mode], most_nodes: int
) -> Integral:
    grid = _converged(density, transforms, peaks, most_nodes)
    if not grid.shear:
        return Integral(grid, [grid.profile(axis) for axis in range(len(transforms))], grid.error)
    # A sheared grid gives the marginal of its first variable alone, so each takes its turn first.
    swapped = [Mode(peak.point[::-1], peak.logp, peak.basis[::-1]) for peak in peaks]
    other = _converged(
        lambda points: density(points[:, ::-1]), transforms[::-1], swapped, most_nodes
    )
    gap = abs(special.logsumexp(grid.log_mass) - special.logsumexp(other.log_mass))
    if gap > ALLOWED_ERROR:
        raise UnsolvableError("two grids give different answers, so its shape is too irregular")
    return Integral(grid, [grid.profile(0), other.profile(0)], max(grid.error, other.error, gap))


def _converged(
    density: LogDensityFn, transforms: Sequence[Transform], peaks: Sequence[Mode], most_nodes: int
) -> Grid:
    most_nodes = min(most_nodes, _MOST_NODES[len(transforms) - 1])
    grid, axes = _around(density, transforms, peaks).widened(), np.ones(len(transforms), dtype=bool)
    while True:
        grid = grid.refined(axes)
        if grid.weights[grid.rim].sum() > _RIM_MASS:
            raise UnsolvableError("its tail is too heavy")
        complete = all(map(grid.sees, peaks))
        is_cheap = grid.size * 2 ** len(transforms) <= min(most_nodes, CHEAP_NODES)
        if complete and grid.error < (_WANTED_ERROR if is_cheap else ALLOWED_ERROR):
            return grid
        axes = grid.roughness >= (grid.error / 4 if complete else 0)
        if grid.size * 2 ** axes.sum() > most_nodes:
            cause = "several modes" if peaks[1:] else "a jump, a kink or a narrow curved ridge"
            raise UnsolvableError(f"it has {cause}, and {grid.size:,} nodes do not resolve it")


def _around(density: LogDensityFn, transforms: Sequence[Transform], peaks: Sequence[Mode]) -> Grid:
    """Return a coarse grid, centred on the largest peak, that reaches past all the others."""
    centre, basis = peaks[0].point, peaks[0].basis
    scales, shear = np.linalg.norm(basis, axis=1), 0.0
    if len(transforms) == 2 and abs(basis[0] @ basis[1]) > _SHEARED_FROM * scales.prod():
        shear = float(basis[0] @ basis[1] / scales[0] ** 2)
        scales[1] = abs(np.linalg.det(basis)) / scales[0]
    stretches = [Stretch(float(c), float(scale)) for c, scale in zip(centre, scales, strict=True)]
    corners = np.concatenate([p.point + 9 * np.concatenate([p.basis.T, -p.basis.T]) for p in peaks])
    corners[:, 1:] -= shear * (corners[:, :1] - centre[0])
    t = (
        np.array([stretch.even(corners[:, axis]) for axis, stretch in enumerate(stretches)])
        / COARSE_STEP
    )
    ends = np.stack([np.floor(t.min(1)), np.ceil(t.max(1))], axis=1) * COARSE_STEP
    return Grid(density, transforms, stretches, shear, ends, np.full(len(transforms), COARSE_STEP))
