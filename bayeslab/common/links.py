"""Smooth maps from the real line onto an interval."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats

BOUND_ARGUMENTS = {"lower": 0, "m": 0, "upper": 1}
"""The arguments of priors that set the lower (0) or the upper (1) end of their support."""


@dataclass(frozen=True)
class Link:
    """The identity, a log or a logit, as the bounds require."""

    lower: float = -np.inf
    upper: float = np.inf

    @property
    def bounded(self) -> tuple[bool, bool]:
        return math.isfinite(self.lower), math.isfinite(self.upper)

    @property
    def reach(self) -> tuple[float, float]:
        """How far the unbounded variable can go before floating point runs out."""
        if not any(self.bounded):
            return -np.inf, np.inf
        return -300.0, 36.0 if all(self.bounded) else 300.0

    def value(self, z: Floats) -> Floats:
        match self.bounded:
            case True, True:
                return np.asarray(self.lower + (self.upper - self.lower) * special.expit(z))
            case True, False:
                return self.lower + np.exp(z)
            case False, True:
                return self.upper - np.exp(-z)
        return z

    def free(self, x: Floats) -> Floats:
        """The inverse of `value`."""
        x = np.clip(x, self.lower, self.upper)
        below, above = self.bounded
        if not (below or above):
            return x
        with np.errstate(divide="ignore"):
            rise = np.log(x - self.lower) if below else 0.0
            return np.asarray(rise - (np.log(self.upper - x) if above else 0.0))

    def log_slope(self, z: Floats) -> Floats:
        """The log of the derivative of `value`."""
        match self.bounded:
            case True, True:
                width = np.log(self.upper - self.lower)
                return np.asarray(width + special.log_expit(z) + special.log_expit(-z))
            case True, False:
                return z
            case False, True:
                return -z
        return np.zeros_like(z)
