"""Smooth maps from unconstrained coordinates onto the support of a distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats


@dataclass(frozen=True)
class Transform:
    """The identity, a log or a logit, as the bounds require."""

    lower: Any = -np.inf
    upper: Any = np.inf
    """Numbers, or arrays that broadcast against the values."""

    @cached_property
    def bounded(self) -> tuple[bool, bool]:
        return bool(np.all(self.lower > -np.inf)), bool(np.all(self.upper < np.inf))

    @property
    def reach(self) -> tuple[float, float]:
        """How far the unbounded variable can go before floating point runs out."""
        if not any(self.bounded):
            return -np.inf, np.inf
        return -300.0, 36.0 if all(self.bounded) else 300.0

    def constrain(self, z: Floats) -> Floats:
        match self.bounded:
            case True, True:
                return np.asarray(self.lower + (self.upper - self.lower) * special.expit(z))
            case True, False:
                return np.asarray(self.lower + np.exp(z))
            case False, True:
                return np.asarray(self.upper - np.exp(-z))
        return z

    def unconstrain(self, x: Floats) -> Floats:
        """Return the inverse of `constrain`."""
        x = np.clip(x, self.lower, self.upper)
        below, above = self.bounded
        if not (below or above):
            return x
        with np.errstate(divide="ignore"):
            rise = np.log(x - self.lower) if below else 0.0
            return np.asarray(rise - (np.log(self.upper - x) if above else 0.0))

    def log_jacobian(self, z: Floats) -> Floats:
        """Return the log of the derivative of `constrain`."""
        match self.bounded:
            case True, True:
                width = np.log(self.upper - self.lower)
                return np.asarray(width + special.log_expit(z) + special.log_expit(-z))
            case True, False:
                return z
            case False, True:
                return -z
        return np.zeros_like(z)


@dataclass(frozen=True)
class OrderedTransform:
    """The map onto values that increase along the last axis, from the first and the log gaps."""

    interval: Transform
    """It comes last, so the gaps are on its unbounded scale."""

    def constrain(self, z: Floats) -> Floats:
        return self.interval.constrain(self._increasing(z))

    def unconstrain(self, x: Floats) -> Floats:
        free = self.interval.unconstrain(x)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.concatenate([free[..., :1], np.log(np.diff(free))], axis=-1)

    def log_jacobian(self, z: Floats) -> Floats:
        return np.asarray(
            self.interval.log_jacobian(self._increasing(z)).sum(-1) + z[..., 1:].sum(-1)
        )

    def _increasing(self, z: Floats) -> Floats:
        return np.concatenate([z[..., :1], np.exp(z[..., 1:])], axis=-1).cumsum(-1)


@dataclass(frozen=True)
class OrderConstraint:
    """The map onto increasing values that keeps their own coordinates, and rules the others out.

    Unlike log gaps, it leaves straight the ridge along which one value is free of the others.
    """

    interval: Transform

    def constrain(self, z: Floats) -> Floats:
        return self.interval.constrain(z)

    def unconstrain(self, x: Floats) -> Floats:
        return self.interval.unconstrain(x)

    def log_jacobian(self, z: Floats) -> Floats:
        return np.where((np.diff(z) > 0).all(-1), self.interval.log_jacobian(z).sum(-1), -np.inf)


class SimplexTransform:
    """The additive log-ratio map from K - 1 coordinates to K shares, along the last axis."""

    def constrain(self, z: Floats) -> Floats:
        return np.exp(self._log_shares(z))

    def unconstrain(self, x: Floats) -> Floats:
        return np.asarray(np.log(x[..., :-1]) - np.log(x[..., -1:]))

    def log_jacobian(self, z: Floats) -> Floats:
        return np.asarray(self._log_shares(z).sum(-1))

    def _log_shares(self, z: Floats) -> Floats:
        padded = np.concatenate([z, np.zeros((*z.shape[:-1], 1))], axis=-1)
        return np.asarray(special.log_softmax(padded, axis=-1))


@dataclass(frozen=True)
class CovarianceTransform:
    """The log-Cholesky map from width * (width + 1) / 2 coordinates to a covariance matrix."""

    width: int

    def constrain(self, z: Floats) -> Floats:
        rows, columns = np.tril_indices(self.width)
        root = np.zeros((*z.shape[:-1], self.width, self.width))
        root[..., rows, columns] = np.where(rows == columns, np.exp(z), z)
        return la.gram(root.mT)

    def unconstrain(self, x: Floats) -> Floats:
        rows, columns = np.tril_indices(self.width)
        z = la.cholesky(x)[..., rows, columns]
        z[..., rows == columns] = np.log(z[..., rows == columns])
        return z

    def log_jacobian(self, z: Floats) -> Floats:
        rows, columns = np.tril_indices(self.width)
        powers = self.width + 1 - np.arange(self.width)
        return np.asarray(z[..., rows == columns] @ powers + self.width * np.log(2))
