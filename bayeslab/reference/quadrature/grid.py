"""The nodes of a quadrature over one or two variables, and what they show of its error."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.modes import LogDensityFn, Mode
from bayeslab.reference.quadrature.tabulated import Profile, Stretch

COARSE_STEP = 0.75
CHEAP_NODES = 20_000
_NEGLIGIBLE = 1e-12
_PASSED_OVER = -45.0
BOUNDARY_SHARE = 1e-5
_FARTHEST = (1e60, 1e12)
"""In standard deviations, on an unbounded axis, for one variable and for two."""
_FASTEST = 0.95 * np.pi
"""A wave, in radians a node. At pi itself, a kink between two nodes could go unseen."""


@dataclass(frozen=True)
class Grid:
    """Nodes `steps` apart in t. The second variable is measured from a line along the first."""

    density: LogDensityFn
    transforms: Sequence[Transform]
    stretches: Sequence[Stretch]
    shear: float
    ends: Floats
    """Shape (variables, 2): the least and greatest t, in whole coarse steps."""
    steps: Floats
    earlier: "Grid | None" = field(default=None, repr=False)
    """A grid whose nodes are all among these, so that its logps need not be found again."""

    @cached_property
    def t(self) -> list[Floats]:
        return [
            np.arange(round(low / step), round(high / step) + 1) * step
            for (low, high), step in zip(self.ends, self.steps, strict=True)
        ]

    @property
    def size(self) -> int:
        return int(np.prod([len(t) for t in self.t]))

    @cached_property
    def points(self) -> Floats:
        """Shape (..., variables), on the unbounded scale."""
        return self.place(np.meshgrid(*self.t, indexing="ij"))

    def place(self, t: Sequence[Floats]) -> Floats:
        """Return the points at the given t of each variable."""
        points = np.stack(
            [s.free(each) for s, each in zip(self.stretches, t, strict=True)], axis=-1
        )
        points[..., 1:] += self.shear * (points[..., :1] - self.stretches[0].centre)
        return points

    @cached_property
    def _found(self) -> Floats:
        """The density at each node, or NaN at one that was passed over."""
        logps = np.full(self.points.shape[:-1], np.nan)
        if self.earlier:
            logps[np.ix_(*map(np.searchsorted, self.t, self.earlier.t))] = self.earlier._found
        if self.size <= CHEAP_NODES or not self.earlier:
            logps[np.isnan(logps)] = self.density(self.points[np.isnan(logps)])
            return logps
        # Most of a large grid lies beside a ridge, so spread out from the nodes that matter.
        bonus = self._log_volumes + np.log1p(self._deviations**2).max(0)
        least = np.nanmax(logps + self._log_volumes) + _PASSED_OVER
        while (new := _spread(logps + bonus > least) & np.isnan(logps)).any():
            logps[new] = self.density(self.points[new])
        return logps

    @cached_property
    def logps(self) -> Floats:
        return np.where(np.isnan(self._found), -np.inf, self._found)

    @cached_property
    def _log_volumes(self) -> Floats:
        slopes = [s.log_jacobian(t) for s, t in zip(self.stretches, self.t, strict=True)]
        total = sum(np.meshgrid(*slopes, indexing="ij", sparse=True))
        return np.asarray(total + np.log(self.steps).sum())

    @cached_property
    def log_mass(self) -> Floats:
        return self.logps + self._log_volumes

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(special.softmax(self.log_mass))

    @cached_property
    def _deviations(self) -> Floats:
        """Each variable's distance from the peak, in its own units, over its spread there."""
        deviations = []
        for axis, (transform, stretch) in enumerate(
            zip(self.transforms, self.stretches, strict=True)
        ):
            centre = np.asarray(stretch.centre)
            values = transform.constrain(np.clip(self.points[..., axis], *transform.reach))
            deviations.append(
                (values - transform.constrain(centre))
                / (stretch.scale * np.exp(transform.log_jacobian(centre)))
            )
        return np.clip(deviations, -1e150, 1e150)

    @cached_property
    def importance(self) -> Floats:
        """Each node's largest share in the mass, a mean or a variance."""
        sizes = np.abs(self._deviations)
        terms = self.weights * np.concatenate([sizes, sizes**2])
        totals = terms.sum(tuple(range(1, terms.ndim)), keepdims=True)
        return np.asarray(np.maximum(self.weights, (terms / np.maximum(totals, 1e-300)).max(0)))

    def _outermost(self, axis: int) -> Bools:
        """Return the low and the high end of an axis: shape (2, nodes).

        A power-law tail falls so slowly in t that only a long stretch shows what lies beyond.
        """
        first, last = self.ends[axis] * (1 if any(self.transforms[axis].bounded) else 0.9)
        return np.array([self.t[axis] <= first, self.t[axis] >= last])

    @cached_property
    def rim(self) -> Bools:
        """The outermost nodes, and those close to where floating point runs out."""
        rim = np.zeros(self.weights.shape, dtype=bool)
        for axis, transform in enumerate(self.transforms):
            np.moveaxis(rim, axis, 0)[self._outermost(axis).any(0)] = True
            z = self.points[..., axis]
            rim |= (z < 0.8 * transform.reach[0]) | (z > 0.9 * transform.reach[1])
        return rim

    def profile(self, axis: int) -> Profile:
        others = tuple(other for other in range(len(self.transforms)) if other != axis)
        mass = special.logsumexp(self.log_mass, axis=others) if others else self.log_mass
        return Profile(self.transforms[axis], self.stretches[axis], self.t[axis], mass)

    def widened(self) -> "Grid":
        grid = self
        while not np.array_equal(ends := grid._wider_ends(), grid.ends):
            grid = replace(grid, ends=ends, earlier=grid)
        return grid

    def _wider_ends(self) -> Floats:
        ends, farthest = self.ends.copy(), _FARTHEST[len(self.transforms) - 1] * np.array([-1, 1])
        for axis, (transform, stretch) in enumerate(
            zip(self.transforms, self.stretches, strict=True)
        ):
            far = np.clip(stretch.centre + farthest * stretch.scale, *transform.reach)
            size, limit = np.abs(ends[axis]), np.abs(stretch.even(far))
            lines = np.moveaxis(self.importance, axis, 0).reshape(len(self.t[axis]), -1)
            edges = self._outermost(axis) @ lines.sum(1)
            wider = np.ceil(np.minimum(size * 1.25, limit) / COARSE_STEP) * COARSE_STEP
            ends[axis] = np.where((edges > _NEGLIGIBLE) & (size < limit), wider, size) * [-1, 1]
        return ends

    def refined(self, axes: Bools) -> "Grid":
        return replace(self, steps=self.steps / np.where(axes, 2, 1), earlier=self).widened()

    @property
    def waves(self) -> NDArray[np.complex128]:
        """The fastest wave along each axis: shape (variables, ...)."""
        return np.exp(1j * _FASTEST * np.indices(self.weights.shape))

    @cached_property
    def roughness(self) -> Floats:
        """Along each axis, how much of the fastest wave the nodes hold.

        That is the relative change from every other node to all: in the mass, in a moment, or in
        the other variable's distribution function.
        """
        t = np.meshgrid(*self.t, indexing="ij", sparse=True)
        waves = [np.exp(1j * _FASTEST * np.arange(len(each))) for each in self.t]
        found = []
        bases: list[Floats] = [*t, *self._deviations]
        for function in (np.ones(()), *bases, *(each**2 for each in bases)):
            terms = self.weights * function
            size = np.abs(terms).sum()
            if np.abs(terms[self.rim]).sum() <= BOUNDARY_SHARE * size:
                lines = (np.tensordot(wave, terms, (0, axis)) for axis, wave in enumerate(waves))
                found.append([np.abs(np.cumsum(each)).max() / size for each in lines])
        worst: Floats = np.max(found or [[np.inf] * len(waves)], axis=0)
        return np.nan_to_num(worst, nan=np.inf)

    @property
    def error(self) -> float:
        return float(self.roughness.max())

    def sees(self, peak: Mode) -> bool:
        """Return whether some node stands within a standard deviation of a peak."""
        gaps = (self.points.reshape(-1, len(self.transforms)) - peak.point) @ np.linalg.pinv(
            peak.basis
        ).T
        return bool(np.linalg.norm(gaps, axis=1).min() < 1)


def _spread(marked: Bools) -> Bools:
    """Return the marked nodes, and every node within a few of one."""
    marked = marked.copy()
    for axis, shift in itertools.product(range(marked.ndim), (1, 2, 2)):
        lines = np.moveaxis(marked, axis, 0)
        lines[shift:] |= lines[:-shift]
        lines[:-shift] |= lines[shift:]
    return marked
