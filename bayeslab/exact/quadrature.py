"""Integrates a density of one or two variables on a grid that is widened, then refined.

The rule is the trapezoid on a stretched axis. For a smooth density its error falls exponentially
with the number of nodes, so the gap to the grid of half the resolution is a generous bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.arrays import Bools, Floats
from bayeslab.errors import UnsolvableError
from bayeslab.exact.laws.tabulated import Profile, Stretch, refined
from bayeslab.exact.search import LogDensity, Peak
from bayeslab.links import Link

_COARSE_STEP = 0.75
_WANTED_ERROR = 1e-6
_ALLOWED_ERROR = 2e-5
_NEGLIGIBLE = 1e-12
_FRINGE_SHARE = 1e-5
_FARTHEST = 1e12
"""In standard deviations, on an unbounded axis."""
_SHEARED_FROM = 0.6
_DRAWING_NODES = 100_000
_MOST_NODES = (70_000, 600_000)


def reach_of(link: Link) -> tuple[float, float]:
    """How far a linked variable can go before floating point runs out."""
    if not any(link.bounded):
        return -np.inf, np.inf
    return -300.0, 36.0 if all(link.bounded) else 300.0


@dataclass(frozen=True)
class Grid:
    """Nodes `step` apart in t. The second variable is measured from a line along the first."""

    density: LogDensity
    links: Sequence[Link]
    stretches: Sequence[Stretch]
    shear: float
    ends: Floats
    """Shape (variables, 2): the least and greatest t, in whole coarse steps."""
    step: float = _COARSE_STEP

    @cached_property
    def t(self) -> list[Floats]:
        return [
            np.arange(round(low / self.step), round(high / self.step) + 1) * self.step
            for low, high in self.ends
        ]

    @property
    def size(self) -> int:
        return int(np.prod([len(t) for t in self.t]))

    @cached_property
    def points(self) -> Floats:
        """Shape (..., variables), on the unbounded scale."""
        return self.place(np.meshgrid(*self.t, indexing="ij"))

    def place(self, t: Sequence[Floats]) -> Floats:
        """The points at the given t of each variable."""
        points = np.stack(
            [s.free(each) for s, each in zip(self.stretches, t, strict=True)], axis=-1
        )
        points[..., 1:] += self.shear * (points[..., :1] - self.stretches[0].centre)
        return points

    @cached_property
    def heights(self) -> Floats:
        return self.density(self.points.reshape(-1, len(self.links))).reshape(
            self.points.shape[:-1]
        )

    @cached_property
    def log_mass(self) -> Floats:
        slopes = [
            s.log_slope(t) + np.log(self.step) for s, t in zip(self.stretches, self.t, strict=True)
        ]
        return np.asarray(self.heights + sum(np.meshgrid(*slopes, indexing="ij", sparse=True)))

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(special.softmax(self.log_mass))

    @cached_property
    def _deviations(self) -> Floats:
        """Each variable's distance from the peak, in its own units, over its spread there."""
        deviations = []
        for axis, (link, stretch) in enumerate(zip(self.links, self.stretches, strict=True)):
            centre = np.asarray(stretch.centre)
            values = link.value(np.clip(self.points[..., axis], *reach_of(link)))
            deviations.append(
                (values - link.value(centre)) / (stretch.scale * np.exp(link.log_slope(centre)))
            )
        return np.clip(deviations, -1e150, 1e150)

    @cached_property
    def importance(self) -> Floats:
        """Each node's largest share in the mass or in a variance."""
        squares = self.weights * self._deviations**2
        totals = squares.reshape(len(squares), -1).sum(1).reshape(-1, *[1] * len(squares))
        return np.asarray(np.maximum(self.weights, (squares / np.maximum(totals, 1e-300)).max(0)))

    @cached_property
    def rim(self) -> Bools:
        """The outermost nodes, and those close to where floating point runs out."""
        rim = np.ones(self.weights.shape, dtype=bool)
        rim[(slice(1, -1),) * rim.ndim] = False
        for axis, link in enumerate(self.links):
            low, high = reach_of(link)
            rim |= (self.points[..., axis] < 0.8 * low) | (self.points[..., axis] > 0.9 * high)
        return rim

    def profile(self, axis: int) -> Profile:
        others = tuple(other for other in range(len(self.links)) if other != axis)
        mass = special.logsumexp(self.log_mass, axis=others) if others else self.log_mass
        return Profile(self.links[axis], self.stretches[axis], self.t[axis], mass)

    def widened(self) -> "Grid":
        grid = self
        while True:
            ends = grid.ends.copy()
            for axis, (link, stretch) in enumerate(zip(self.links, self.stretches, strict=True)):
                far = stretch.centre + _FARTHEST * stretch.scale * np.array([-1, 1])
                limit = np.abs(stretch.even(np.clip(far, *reach_of(link))))
                edges = np.moveaxis(grid.importance, axis, 0)[[0, -1]].reshape(2, -1).sum(1)
                size = np.abs(ends[axis])
                wider = np.minimum(size * 1.25, limit) / _COARSE_STEP
                grows = (edges > _NEGLIGIBLE) & (size < limit)
                ends[axis] = np.where(grows, np.ceil(wider) * _COARSE_STEP, size) * [-1, 1]
            if np.array_equal(ends, grid.ends):
                return grid
            grid = replace(grid, ends=ends)

    @cached_property
    def error(self) -> float:
        """The largest relative change in the mass, or in a moment, from every other node to all."""
        with np.errstate(all="ignore"):
            t = np.meshgrid(*self.t, indexing="ij")
            functions = [
                np.ones_like(t[0]),
                *t,
                *np.square(t),
                *self._deviations,
                *self._deviations**2,
            ]
            halved = tuple(slice(None, None, 2) for _ in t)
            errors = []
            for function in functions:
                terms = self.weights * function
                size = np.abs(terms).sum()
                if np.abs(terms[self.rim]).sum() <= _FRINGE_SHARE * size:
                    errors.append(abs(terms[halved].sum() * 2 ** len(t) - terms.sum()) / size)
        return float(np.nan_to_num(max(errors, default=np.inf), nan=np.inf))

    def sees(self, peak: Peak) -> bool:
        """Whether some node stands within a standard deviation of a peak."""
        gaps = (self.points.reshape(-1, len(self.links)) - peak.point) @ np.linalg.pinv(
            peak.basis
        ).T
        return bool(np.linalg.norm(gaps, axis=1).min() < 1)


@dataclass(frozen=True)
class Integral:
    grid: Grid
    profiles: Sequence[Profile]
    error: float

    @cached_property
    def _fine(self) -> tuple[Floats, list[Floats]]:
        """The cumulative mass of a much finer grid, and its axes."""
        grid = self.grid
        factor = max(1, int((_DRAWING_NODES / grid.size) ** (1 / len(grid.t))))
        log_mass = np.maximum(grid.log_mass - grid.log_mass.max(), -600)
        for _ in grid.t:
            log_mass = refined(log_mass, factor, 0.1).T
        axes = [
            np.linspace(t[0], t[-1], length)
            for t, length in zip(grid.t, log_mass.shape, strict=True)
        ]
        return np.cumsum(special.softmax(log_mass)), axes

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Points from the interpolated density. The nodes alone would give a lattice."""
        cumulative, axes = self._fine
        flat = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
        cells = np.unravel_index(flat, [len(t) for t in axes])
        t = [
            a[cell] + (a[1] - a[0]) * (rng.random(size) - 0.5)
            for a, cell in zip(axes, cells, strict=True)
        ]
        return self.grid.place(t)


def integrate(
    density: LogDensity, links: Sequence[Link], peaks: Sequence[Peak], most_nodes: int
) -> Integral:
    grid = _converged(density, links, peaks, most_nodes)
    if not grid.shear:
        return Integral(grid, [grid.profile(axis) for axis in range(len(links))], grid.error)
    # A sheared grid gives the marginal of its first variable alone, so each takes its turn first.
    swapped = [Peak(peak.point[::-1], peak.height, peak.basis[::-1]) for peak in peaks]
    other = _converged(lambda points: density(points[:, ::-1]), links[::-1], swapped, most_nodes)
    gap = abs(special.logsumexp(grid.log_mass) - special.logsumexp(other.log_mass))
    if gap > _ALLOWED_ERROR:
        raise UnsolvableError("two grids give different answers, so its shape is too irregular")
    return Integral(grid, [grid.profile(0), other.profile(0)], max(grid.error, other.error, gap))


def _converged(
    density: LogDensity, links: Sequence[Link], peaks: Sequence[Peak], most_nodes: int
) -> Grid:
    most_nodes = min(most_nodes, _MOST_NODES[len(links) - 1])
    grid = _around(density, links, peaks).widened()
    while True:
        grid = replace(grid, step=grid.step / 2)
        if grid.weights[grid.rim].sum() > _FRINGE_SHARE:
            raise UnsolvableError("its tail is too heavy")
        complete = all(map(grid.sees, peaks))
        is_last = grid.size * 2 ** len(links) > most_nodes
        if complete and grid.error < (_ALLOWED_ERROR if is_last else _WANTED_ERROR):
            return grid
        if is_last:
            cause = (
                "it has several modes"
                if peaks[1:]
                else "it has a jump, a kink or a narrow curved ridge"
            )
            raise UnsolvableError(f"{cause}, and {grid.size:,} nodes do not resolve it")


def _around(density: LogDensity, links: Sequence[Link], peaks: Sequence[Peak]) -> Grid:
    """A coarse grid that is centred on the largest peak and reaches past all the others."""
    centre, basis = peaks[0].point, peaks[0].basis
    scales, shear = np.linalg.norm(basis, axis=1), 0.0
    if len(links) == 2 and abs(basis[0] @ basis[1]) > _SHEARED_FROM * scales.prod():
        shear = float(basis[0] @ basis[1] / scales[0] ** 2)
        scales[1] = abs(np.linalg.det(basis)) / scales[0]
    stretches = [Stretch(float(c), float(scale)) for c, scale in zip(centre, scales, strict=True)]
    corners = np.concatenate([p.point + 9 * np.concatenate([p.basis.T, -p.basis.T]) for p in peaks])
    corners[:, 1:] -= shear * (corners[:, :1] - centre[0])
    t = (
        np.array([stretch.even(corners[:, axis]) for axis, stretch in enumerate(stretches)])
        / _COARSE_STEP
    )
    ends = np.stack([np.floor(t.min(1)), np.ceil(t.max(1))], axis=1) * _COARSE_STEP
    return Grid(density, links, stretches, shear, ends)
