"""Quantiles of distributions that have no closed form for them."""

from typing import Protocol

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.distributions.transforms import Transform

# Not `scipy.optimize.elementwise.find_root`: given a bracket, which Newton's method does not need,
# it took 1.3 times as long on a mixture of 3,000 nodes, and importing it adds 0.07 s to a `fit`.
_STEPS = 200
_EXACT_MISS = 1e-6


class Invertible(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def range(self) -> Transform: ...
    def tail(self, x: Floats, upper: bool) -> Floats: ...
    def logpdf(self, x: Floats) -> Floats: ...
    def guess(self, q: Floats, upper: bool) -> Floats: ...


def invert(
    distribution: Invertible,
    q: Floats,
    upper: bool,
    start: Floats,
    last_miss: float = _EXACT_MISS,
    width: Floats | None = None,
) -> Floats:
    """Return quantiles by Newton's method on the tail's normal score, inside a bracket.

    The step from a score that is within `last_miss` squares that miss, and is taken unchecked
    if it is no longer than `width`, over which the density is known to be smooth.
    """
    transform, sign = distribution.range, -1.0 if upper else 1.0
    shape = np.broadcast_shapes(q.shape, distribution.shape)
    target = sign * special.ndtri(q)
    z = np.broadcast_to(np.nan_to_num(transform.unconstrain(start), posinf=30, neginf=-30), shape)
    low, high, stride = np.full(shape, -np.inf), np.full(shape, np.inf), np.ones(shape)
    done = np.broadcast_to(~np.isfinite(target), shape)
    for _ in range(_STEPS):
        x = transform.constrain(z)
        score = sign * special.ndtri(np.clip(distribution.tail(x, upper), 0, 1))
        miss = score - target
        low, high = np.where(miss < 0, z, low), np.where(miss > 0, z, high)
        slope = np.exp(distribution.logpdf(x) + transform.log_jacobian(z) + score**2 / 2) * np.sqrt(
            2 * np.pi
        )
        newton = z - miss / slope
        # A step from where the density is next to 0 can overshoot by hundreds of powers of ten.
        is_vast = high - low > 1e6 * (1 + np.minimum(np.abs(low), np.abs(high)))
        middle = np.where(is_vast, np.sinh(np.arcsinh([low, high]).mean(0)), (low + high) / 2)
        bisected = np.where(np.isfinite(low + high), middle, z - np.sign(miss) * stride)
        # In a gap between narrow components the density is next to 0, and Newton's step is wild.
        step, reach = np.abs(newton - z), 1 + np.abs(z) if width is None else width
        close = (np.abs(miss) < _EXACT_MISS) | ((np.abs(miss) < last_miss) & (step <= reach))
        is_tame = step <= np.where(close, 1, 1e4 * stride) * reach
        trusted = is_tame & (close | ((low < newton) & (newton < high)))
        stride = stride * 4
        z = np.where(done, z, np.where(trusted, newton, np.where(close, z, bisected)))
        done = done | close | np.isnan(miss) | (high - low <= 4 * np.spacing(np.abs(z)))
        # A mass at the lower end, such as a hurdle's, holds every level up to its own.
        done = done | ((miss > 0) & (x <= transform.lower))
        if done.all():
            break
    return transform.constrain(np.where(np.isfinite(target), z, target))


def invert_whole(distribution: Invertible, q: Floats, upper: bool) -> Floats:
    """Return the least whole number, 0 or more, at which the tail has passed `q`."""

    def passed(k: Floats) -> Floats:
        tail = distribution.tail(k, upper)
        return np.asarray(~(tail > q) if upper else ~(tail < q))

    shape = np.broadcast_shapes(q.shape, distribution.shape)
    low, high = np.full(shape, -1.0), np.full(shape, np.inf)
    k = np.broadcast_to(np.ceil(distribution.guess(q, upper)), shape)
    # Ever longer steps away from the guess, until bisection gives the shorter one.
    for step in range(2 * _STEPS):
        reached = passed(k)
        low, high = np.where(reached, low, k), np.where(reached, k, high)
        if not np.any(np.isinf(high) | (high - low > np.maximum(1, np.spacing(high)))):
            break
        middle, stride = np.ceil((low + high) / 2), 3.0**step
        k = np.where(reached, np.maximum(middle, k - stride), np.minimum(middle, k + stride))
    return high
