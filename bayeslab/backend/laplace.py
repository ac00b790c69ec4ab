"""Laplace approximations to the sampler's own density, to start and scale the chains.

This is only a choice of starts and a linear change of variables: a poor one would slow the chains
and never bias them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from bayeslab.common.arrays import Floats, Ints

type Gradient = Callable[[Floats], tuple[float, Floats]]
"""The log density at a point, and its gradient."""

_MOST_ITERATIONS = 300
_MOST_ROUNDS = 10
_GRADIENT_TOLERANCE = 1e-3
_PROBES = 0.1 ** np.arange(1, 12, 2)
_CURVATURES = 1e-4, 1e8
"""One round trusts no curvature outside these, since the next measures it again."""
_WORST = 1e300
_NEGLIGIBLE = 10.0
"""A drop in log density beyond which a place is not worth a start."""


@dataclass(frozen=True)
class Laplace:
    """z = mode + w, where the `dense` coordinates of w are first multiplied by `basis`."""

    mode: Floats
    dense: Ints
    basis: Floats
    is_converged: bool = False
    """Whether the density is about a standard Normal in w."""

    def place(self, w: Floats) -> Floats:
        """Return z, for w of shape (..., size)."""
        z = self.mode + w
        z[..., self.dense] = self.mode[self.dense] + w[..., self.dense] @ self.basis.T
        return z

    def locate(self, z: Floats) -> Floats:
        """Return w, for one z."""
        w = z - self.mode
        w[self.dense] = np.linalg.solve(self.basis, w[self.dense])
        return w

    def whitened(self, gradient: Gradient) -> Gradient:
        """Return the same density as a function of w, up to a constant."""
        mode, dense, basis = self.mode, self.dense, self.basis

        def in_w(w: Floats) -> tuple[float, Floats]:
            # Not through `place`: a sampler calls this so often that each array operation shows.
            step = w.copy()
            step[dense] = basis.dot(w[dense])
            value, dlogp = gradient(mode + step)
            dlogp[dense] = dlogp[dense].dot(basis)
            return value, dlogp

        return in_w


def laplace_approximations(
    gradient: Gradient, starts: Floats, dense: Ints, *, converged: bool = True
) -> list[Laplace]:
    """Return the approximation found from each start, by falling mass, without negligible ones.

    Unless they must have `converged`, some may lie on a curved ridge, short of the mode.
    """
    with np.errstate(all="ignore"):
        found = [_refined(gradient, Laplace(z, dense, np.eye(len(dense)))) for z in starts]
        found = [each for each in found if each.is_converged or not converged]
        logps = np.nan_to_num([gradient(each.mode)[0] for each in found], nan=-_WORST)
        masses = logps + [np.linalg.slogdet(each.basis)[1] for each in found]
    return [found[n] for n in np.argsort(-masses) if masses[n] >= masses.max() - _NEGLIGIBLE]


def start_near(gradient: Gradient, laplace: Laplace, rng: np.random.Generator) -> Floats:
    """Return a random z about the mode, nearer where the density falls faster than a Normal's."""
    w = rng.uniform(-2, 2, len(laplace.mode))
    least = gradient(laplace.mode)[0] - len(w) - _NEGLIGIBLE
    nearer = (laplace.place(w / 2**halvings) for halvings in range(30))
    return next((z for z in nearer if gradient(z)[0] > least), laplace.place(w))


def maximise(gradient: Gradient, start: Floats) -> Floats:
    """Return the point of highest density that L-BFGS (Byrd et al. 1995) reaches from `start`."""
    logp = gradient(start)[0]

    def loss(z: Floats) -> tuple[float, Floats]:
        value, dlogp = gradient(z)
        if not (np.isfinite(value) and np.isfinite(dlogp).all()):
            return np.log(_WORST), np.zeros(len(z))
        # A line search cannot back away from an enormous drop, so drops count by their log.
        drop = logp - value
        return (np.log1p(drop), -dlogp / (1 + drop)) if drop > 0 else (drop, -dlogp)

    if not np.isfinite(logp):
        return start
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 0, "gtol": _GRADIENT_TOLERANCE}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return found if gradient(found)[0] >= logp else start


def _refined(gradient: Gradient, laplace: Laplace) -> Laplace:
    """Return the approximation after maximising and rescaling in turn, until it converges.

    It never does in the neck of a funnel, where the density rises without bound.
    """
    origin = np.zeros(len(laplace.mode))
    for _ in range(_MOST_ROUNDS):
        step = maximise(laplace.whitened(gradient), origin)
        laplace = replace(laplace, mode=laplace.place(step))
        rescaling = _inverse_root(_curvature(laplace.whitened(gradient), origin, laplace.dense))
        laplace = replace(laplace, basis=laplace.basis @ rescaling)
        logp, dlogp = laplace.whitened(gradient)(origin)
        is_stationary = np.isfinite(logp) and np.abs(dlogp[laplace.dense]).max(initial=0) < 1
        if is_stationary and np.allclose(rescaling, np.eye(len(rescaling)), atol=0.3):
            return replace(laplace, is_converged=True)
    return laplace


def _curvature(gradient: Gradient, point: Floats, dense: Ints) -> Floats:
    """Return minus the Hessian over `dense`, by differences. At the edge of the support it is 1."""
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
    """Return B such that B' curvature B is about the identity."""
    # Correlations first, so that coordinates in very different units keep their digits.
    scales = np.maximum(np.abs(curvature.diagonal()), _CURVATURES[0]) ** -0.5
    values, vectors = np.linalg.eigh(scales[:, None] * curvature * scales)
    root = (vectors / np.sqrt(np.clip(np.abs(values), *_CURVATURES))) @ vectors.T
    return np.asarray(scales[:, None] * root)
