"""Finds the peaks of a log density of one or two unbounded variables."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats

type LogDensity = Callable[[Floats], Floats]
"""From points of shape (batch, variables) to a value each."""

_STEPS = 80
_MULTIPLES = np.concatenate(
    [4.0 ** np.arange(5, 0, -1), 2.0 ** np.arange(1, -3, -1), 8.0 ** np.arange(-1, -9, -1)]
)
_MOST_SEARCHES = 4
_NEGLIGIBLE_LOG_MASS = -18.0


@dataclass(frozen=True)
class Peak:
    point: Floats
    logp: float
    basis: Floats
    """Its columns are steps of about one standard deviation."""

    @property
    def log_mass(self) -> float:
        return self.logp + float(np.linalg.slogdet(self.basis)[1])

    def distance(self, point: Floats) -> float:
        return float(np.linalg.norm(np.linalg.lstsq(self.basis, point - self.point)[0]))


def maximise(
    density: LogDensity, start: Floats, basis: Floats, reach: float, known: Sequence[Peak] = ()
) -> Peak:
    """Return the peak that Newton's method reaches, by differences over `reach` sds.

    A wide reach measures the bulk and ignores kinks; a narrow one finds the very top.
    """
    point, width = start, len(start)
    logp = float(density(start[None])[0])
    offsets = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=width)))
    for _ in range(_STEPS):
        # Far from the peak the density is so low that its rounding would swamp a short step.
        step = max(reach, np.sqrt(abs(logp) * 1e-11))
        around = point + step * offsets @ basis.T
        logps = density(around)
        trials, settled = around, False
        if np.isfinite(logps).all():
            slope, curvature = _derivatives(logps.reshape((3,) * width), step)
            strengths, axes = np.linalg.eigh(-curvature)
            strengths = np.clip(np.abs(strengths), 1e-2, 1e8)
            move = basis @ axes @ (axes.T @ slope / strengths)
            line = point + _MULTIPLES[:, None] * move
            trials = np.concatenate([around, line])
            logps = np.concatenate([logps, density(line)])
            basis = basis @ axes / strengths ** (0.5 if reach < 0.1 else 0.35)
            settled = bool(np.all((strengths > 0.5) & (strengths < 2)))
        else:
            basis = basis / 8
        best = int(logps.argmax())
        gain = logps[best] - logp
        if gain > 0:
            point, logp = trials[best], float(logps[best])
        is_lost = not np.isfinite(logp) or np.abs(basis).max() > 1e30
        if is_lost or (settled and gain < reach**4 / 100):
            break
        if merged := next((peak for peak in known if peak.distance(point) < 1), None):
            return merged
    return Peak(point, logp, basis)


def _derivatives(logps: Floats, step: float) -> tuple[Floats, Floats]:
    lines = [logps] if logps.ndim == 1 else [logps[:, 1], logps[1]]
    slope = np.array([line[2] - line[0] for line in lines]) / (2 * step)
    curvature = np.diag([line[2] - 2 * line[1] + line[0] for line in lines])
    if logps.ndim == 2:
        cross = (logps[2, 2] - logps[2, 0] - logps[0, 2] + logps[0, 0]) / 4
        curvature[0, 1] = curvature[1, 0] = cross
    return slope, curvature / step**2


def find_peaks(density: LogDensity, scan: Floats) -> list[Peak]:
    """Return the peaks that hold any mass, largest first; none if `scan` has no density.

    `scan` is a grid of shape (..., variables) that spans the prior. A second scan, at distances
    that grow geometrically from the first peak, looks for peaks that it was too coarse to show.
    """
    width = scan.shape[-1]
    points = scan.reshape(-1, width)
    extent = np.maximum(np.ptp(points, axis=0), 1e-9 * (1 + np.abs(points).max(0)))
    peaks: list[Peak] = []

    def maximise_from(starts: Floats, basis: Floats) -> None:
        for start in starts:
            if all(peak.distance(start) > 2 for peak in peaks):
                found = maximise(density, start, basis, 0.7, peaks)
                distances = (peak.distance(found.point) for peak in peaks)
                if np.isfinite(found.log_mass) and all(distance > 1 for distance in distances):
                    peaks.append(found)

    maximise_from(
        tops(density, scan), np.diag(np.minimum(extent / 64, np.maximum(1, extent / 1e4)))
    )
    if not peaks:
        return []
    first = peaks[0]
    sds = np.linalg.norm(first.basis, axis=1)
    count = 401 if width == 1 else 21
    ends = np.arcsinh((extent + np.abs(first.point - points.mean(0))) / sds)
    axes = [
        c + sd * np.sinh(np.linspace(-e, e, count))
        for c, sd, e in zip(first.point, sds, ends, strict=True)
    ]
    maximise_from(tops(density, np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)), first.basis)
    # A symmetry of the likelihood puts its twin peak at a mirror image.
    signs = np.array(list(itertools.product((1, -1), repeat=width)))
    mirrors = np.concatenate([signs * first.point, signs * first.point[::-1]])
    maximise_from(mirrors[density(mirrors) > first.logp + 2 * _NEGLIGIBLE_LOG_MASS], first.basis)
    peaks.sort(key=lambda peak: -peak.log_mass)
    return [peak for peak in peaks if peak.log_mass - peaks[0].log_mass > _NEGLIGIBLE_LOG_MASS]


def tops(density: LogDensity, grid: Floats) -> Floats:
    """Return the highest few points of a grid that no neighbour tops."""
    width = grid.shape[-1]
    logps = density(grid.reshape(-1, width)).reshape(grid.shape[:-1])
    padded = np.pad(logps, 1, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3,) * width)
    is_top = np.isfinite(logps) & (logps >= windows.max(tuple(range(width, 2 * width))))
    return np.asarray(grid[is_top][np.argsort(-logps[is_top])[:_MOST_SEARCHES]])
