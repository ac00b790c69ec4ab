"""Laplace approximations to the sampler's own density, to start and scale the chains.

This is only a choice of starts and a linear change of variables: a poor one would slow the chains
and never bias them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, cg

from bayeslab.common.arrays import Floats, Ints

type Gradient = Callable[[Floats], tuple[float, Floats]]
"""The log density at a point, and its gradient."""

_MOST_ITERATIONS = 300
_MOST_ROUNDS = 10
_MOST_FAILURES = 12
"""If none of so many starts converges, the density has no mode, as in a funnel."""
_MOST_PROBED = 300
_GRADIENT_TOLERANCE = 1e-3
_PROBES = 0.1 ** np.arange(1, 12, 2)
_CURVATURES = 1e-4, 1e8
"""One round trusts no curvature outside these, since the next measures it again."""
_WORST = 1e300
_NEGLIGIBLE = 10.0
"""A drop in log density beyond which a place is not worth a start."""


@dataclass(frozen=True)
class Laplace:
    """z = mode + w, where each `dense` coordinate of w moves z along a column of `basis`."""

    mode: Floats
    dense: Ints
    basis: Floats
    """Shape (size, dense)."""
    is_converged: bool = False
    """Whether the density is about a standard Normal in w."""

    @classmethod
    def at(cls, z: Floats, dense: Ints) -> "Laplace":
        return cls(z, dense, np.equal.outer(np.arange(len(z)), dense).astype(float))

    @cached_property
    def rest(self) -> Floats:
        """1 for each coordinate that is not dense, and 0 for the others."""
        return np.isin(np.arange(len(self.mode)), self.dense, invert=True).astype(float)

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.basis[self.dense])[1])

    def place(self, w: Floats) -> Floats:
        """Return z, for w of shape (..., size)."""
        return self.mode + w * self.rest + w[..., self.dense] @ self.basis.T

    def locate(self, z: Floats) -> Floats:
        """Return w, for z of shape (..., size)."""
        own = np.linalg.solve(self.basis[self.dense], (z - self.mode)[..., self.dense].T).T
        w: Floats = z - self.mode - own @ self.basis.T
        w[..., self.dense] = own
        return w

    def whitened(self, gradient: Gradient) -> Gradient:
        """Return the same density as a function of w, up to a constant."""
        mode, dense, basis, rest = self.mode, self.dense, self.basis, self.rest

        def in_w(w: Floats) -> tuple[float, Floats]:
            # Not through `place`: a sampler calls this so often that each array operation shows.
            value, dlogp = gradient(mode + w * rest + basis.dot(w[dense]))
            dlogp[dense] = dlogp.dot(basis)
            return value, dlogp

        return in_w


def laplace_approximations(
    gradient: Gradient, starts: Floats, dense: Ints, *, converged: bool = True
) -> list[Laplace]:
    """Return one for each mode found from the starts, by falling mass, without negligible ones.

    Unless they must have `converged`, some may lie on a curved ridge, short of the mode.
    """
    found: list[Laplace] = []
    with np.errstate(all="ignore"):
        for tried, z in enumerate(starts):
            if tried == _MOST_FAILURES and not found:
                break
            new = refined(gradient, Laplace.at(z, dense), [f for f in found if f.is_converged])
            found += [new] if new and (new.is_converged or not converged) else []
        logps = np.nan_to_num([gradient(each.mode)[0] for each in found], nan=-_WORST)
        masses = logps + [each.log_volume for each in found]
    return [found[n] for n in np.argsort(-masses) if masses[n] >= masses.max() - _NEGLIGIBLE]


def decoupled(gradient: Gradient, laplace: Laplace) -> Laplace:
    """Return the approximation in which the other coordinates follow the dense ones.

    An intercept then moves with many group effects, and not against them.
    """
    in_w, size, rest = laplace.whitened(gradient), len(laplace.mode), laplace.rest

    def curvature_times(direction: Floats) -> Floats:
        length = _PROBES[1] / (np.linalg.norm(direction) or 1)
        change = in_w(-length * direction)[1] - in_w(length * direction)[1]
        return np.asarray(rest * change / (2 * length))

    if not (rest.any() and len(laplace.dense)):
        return laplace
    within = LinearOperator((size, size), curvature_times, dtype=float)
    with np.errstate(all="ignore"):
        pulls = map(curvature_times, Laplace.at(laplace.mode, laplace.dense).basis.T)
        shifts = np.transpose([cg(within, -pull, rtol=1e-4, maxiter=30)[0] for pull in pulls])
        moved = refined(gradient, replace(laplace, basis=laplace.basis + shifts), [])
    return moved if moved and moved.is_converged else laplace


def curvature_along(gradient: Gradient, z: Floats, places: Ints) -> Floats:
    """Return minus the diagonal of the Hessian at some coordinates."""
    # Many are the effects of groups. A row has one group, so one difference serves them all.
    together = [places] if len(places) > _MOST_PROBED else places[:, None]
    steps = (_PROBES[2] * np.isin(np.arange(len(z)), each) for each in together)
    changes = ((gradient(z - step)[1] - gradient(z + step)[1])[step > 0] for step in steps)
    return np.asarray(np.concatenate([*changes]) / (2 * _PROBES[2]))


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


def refined(gradient: Gradient, laplace: Laplace, known: list[Laplace]) -> Laplace | None:
    """Return the approximation after maximising and rescaling in turn, until it converges.

    It never does in the neck of a funnel, where the density rises without bound. There is none
    if the start is impossible or leads to a `known` mode.
    """
    origin = np.zeros(len(laplace.mode))
    for _ in range(_MOST_ROUNDS):
        step = maximise(laplace.whitened(gradient), origin)
        laplace = replace(laplace, mode=laplace.place(step))
        is_known = any(np.abs(each.locate(laplace.mode)).max() < 1 for each in known)
        if is_known or not np.isfinite(gradient(laplace.mode)[0]):
            return None
        rescaling = _inverse_root(_curvature(laplace.whitened(gradient), origin, laplace.dense))
        laplace = replace(laplace, basis=laplace.basis @ rescaling)
        logp, dlogp = laplace.whitened(gradient)(origin)
        is_stationary = np.isfinite(logp) and np.abs(dlogp[laplace.dense]).max(initial=0) < 1
        if is_stationary and np.allclose(rescaling, np.eye(len(rescaling)), atol=0.3):
            return replace(laplace, is_converged=True)
    return laplace


def _curvature(gradient: Gradient, point: Floats, dense: Ints) -> Floats:
    """Return minus the Hessian over `dense`, by differences. At the edge of the support it is 1."""
    curvature, peak = np.eye(len(dense)), gradient(point)[0]
    for row, coordinate in enumerate(dense):
        for length in _PROBES:
            step = length * (np.arange(len(point)) == coordinate)
            (low, behind), (high, ahead) = gradient(point - step), gradient(point + step)
            change = (behind - ahead)[dense] / (2 * length)
            is_near = peak - min(low, high) < _NEGLIGIBLE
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
