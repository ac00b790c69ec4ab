"""The modes of the sampler's own density and its curvature there, to start and scale the chains.

This is only a choice of starts and a linear change of variables: a poor one would slow the chains
and never bias them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from bayeslab.common.arrays import Floats, Ints

type Gradient = Callable[[Floats], tuple[float, Floats]]
"""The log density at a point, and its slope."""

_MOST_ITERATIONS = 300
_MOST_ROUNDS = 10
_LEVEL = 1e-3
_PROBES = 0.1 ** np.arange(1, 12, 2)
_CURVATURES = 1e-4, 1e8
"""One round trusts no curvature outside these, since the next measures it again."""
_WORST = 1e300
_NEGLIGIBLE = 10.0
"""A drop in log density beyond which a place is not worth a start."""


@dataclass(frozen=True)
class Peak:
    """z = mode + w, where the `dense` coordinates of w are first multiplied by `basis`."""

    mode: Floats
    dense: Ints
    basis: Floats
    is_settled: bool = False
    """Whether the density is about a standard Normal in w."""

    def place(self, w: Floats) -> Floats:
        """z, for w of shape (..., size)."""
        z = self.mode + w
        z[..., self.dense] = self.mode[self.dense] + w[..., self.dense] @ self.basis.T
        return z

    def locate(self, z: Floats) -> Floats:
        """The inverse of `place`, for one point."""
        w = z - self.mode
        w[self.dense] = np.linalg.solve(self.basis, w[self.dense])
        return w

    def whitened(self, gradient: Gradient) -> Gradient:
        """The same density as a function of w, up to a constant."""
        mode, dense, basis = self.mode, self.dense, self.basis

        def in_w(w: Floats) -> tuple[float, Floats]:
            # Not through `place`: a sampler calls this so often that each array operation shows.
            step = w.copy()
            step[dense] = basis.dot(w[dense])
            value, slope = gradient(mode + step)
            slope[dense] = slope[dense].dot(basis)
            return value, slope

        return in_w


def find_peaks(gradient: Gradient, starts: Floats, dense: Ints) -> list[Peak]:
    """The peak above each start that has one, the heaviest first, but for negligible ones."""
    return _heaviest(
        gradient, [peak for peak in _searched(gradient, starts, dense) if peak.is_settled]
    )


def high_point(gradient: Gradient, starts: Floats, dense: Ints) -> Floats:
    """The best z that the searches reach, which on a curved ridge may be short of the mode."""
    return _heaviest(gradient, _searched(gradient, starts, dense))[0].mode


def _searched(gradient: Gradient, starts: Floats, dense: Ints) -> list[Peak]:
    with np.errstate(all="ignore"):
        return [_refined(gradient, Peak(z, dense, np.eye(len(dense)))) for z in starts]


def _heaviest(gradient: Gradient, peaks: list[Peak]) -> list[Peak]:
    with np.errstate(all="ignore"):
        heights = np.nan_to_num([gradient(peak.mode)[0] for peak in peaks], nan=-_WORST)
        masses = heights + [np.linalg.slogdet(peak.basis)[1] for peak in peaks]
    return [peaks[n] for n in np.argsort(-masses) if masses[n] >= masses.max() - _NEGLIGIBLE]


def start_near(gradient: Gradient, peak: Peak, rng: np.random.Generator) -> Floats:
    """A random z about the peak, drawn nearer where the density falls faster than a Normal's."""
    w = rng.uniform(-2, 2, len(peak.mode))
    least = gradient(peak.mode)[0] - len(w) - _NEGLIGIBLE
    nearer = (peak.place(w / 2**halvings) for halvings in range(30))
    return next((z for z in nearer if gradient(z)[0] > least), peak.place(w))


def climb(gradient: Gradient, start: Floats) -> Floats:
    """The highest point that L-BFGS reaches from `start`."""
    height = gradient(start)[0]

    def downhill(z: Floats) -> tuple[float, Floats]:
        value, slope = gradient(z)
        if not (np.isfinite(value) and np.isfinite(slope).all()):
            return np.log(_WORST), np.zeros(len(z))
        # A line search cannot back away from an enormous drop, so drops count by their log.
        drop = height - value
        return (np.log1p(drop), -slope / (1 + drop)) if drop > 0 else (drop, -slope)

    if not np.isfinite(height):
        return start
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 0, "gtol": _LEVEL}
    found = optimize.minimize(downhill, start, jac=True, method="L-BFGS-B", options=options).x
    return found if gradient(found)[0] >= height else start


def _refined(gradient: Gradient, peak: Peak) -> Peak:
    """Climb and rescale in turn, until the density is about a standard Normal in w.

    That never happens in the neck of a funnel, where the density rises without bound.
    """
    origin = np.zeros(len(peak.mode))
    for _ in range(_MOST_ROUNDS):
        step = climb(peak.whitened(gradient), origin)
        peak = replace(peak, mode=peak.place(step))
        rescaling = _inverse_root(_curvature(peak.whitened(gradient), origin, peak.dense))
        peak = replace(peak, basis=peak.basis @ rescaling)
        height, slope = peak.whitened(gradient)(origin)
        is_level = np.isfinite(height) and np.abs(slope[peak.dense]).max(initial=0) < 1
        if is_level and np.allclose(rescaling, np.eye(len(rescaling)), atol=0.3):
            return replace(peak, is_settled=True)
    return peak


def _curvature(gradient: Gradient, point: Floats, dense: Ints) -> Floats:
    """Minus the Hessian over `dense`, by differences. At the edge of the support it is 1."""
    curvature = np.eye(len(dense))
    for row, coordinate in enumerate(dense):
        for length in _PROBES:
            step = length * (np.arange(len(point)) == coordinate)
            (low, behind), (high, ahead) = gradient(point - step), gradient(point + step)
            change = (behind - ahead)[dense] / (2 * length)
            is_near = gradient(point)[0] - min(low, high) < _NEGLIGIBLE
            if is_near and np.isfinite(low + high + change.sum()):
                curvature[row] = change
                break
    return np.asarray(curvature + curvature.T) / 2


def _inverse_root(curvature: Floats) -> Floats:
    """B such that B' curvature B is about the identity."""
    # Correlations first, so that coordinates in very different units keep their digits.
    scales = np.maximum(np.abs(curvature.diagonal()), _CURVATURES[0]) ** -0.5
    values, vectors = np.linalg.eigh(scales[:, None] * curvature * scales)
    root = (vectors / np.sqrt(np.clip(np.abs(values), *_CURVATURES))) @ vectors.T
    return np.asarray(scales[:, None] * root)
