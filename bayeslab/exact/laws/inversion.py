"""Quantiles of laws that have no closed form for them."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats

if TYPE_CHECKING:
    from bayeslab.exact.laws.base import Law

_STEPS = 200


def invert(law: "Law", q: Floats, upper: bool, start: Floats, last_miss: float = 1e-6) -> Floats:
    """Newton's method on the normal score of the tail, kept inside a bracket.

    The step from a score that is within `last_miss` squares that miss, and is taken unchecked.
    """
    link, sign = law.range, -1.0 if upper else 1.0
    shape = np.broadcast_shapes(q.shape, law.shape)
    target = sign * special.ndtri(q)
    z = np.broadcast_to(np.nan_to_num(link.free(start), posinf=30, neginf=-30), shape)
    low, high, stride = np.full(shape, -np.inf), np.full(shape, np.inf), np.ones(shape)
    done = np.broadcast_to(~np.isfinite(target), shape)
    for _ in range(_STEPS):
        x = link.value(z)
        score = sign * special.ndtri(np.clip(law.tail(x, upper), 0, 1))
        miss = score - target
        low, high = np.where(miss < 0, z, low), np.where(miss > 0, z, high)
        slope = np.exp(law.logpdf(x) + link.log_slope(z) + score**2 / 2) * np.sqrt(2 * np.pi)
        newton = z - miss / slope
        bisected = np.where(np.isfinite(low + high), (low + high) / 2, z - np.sign(miss) * stride)
        close = np.abs(miss) < last_miss
        trusted = np.isfinite(newton) & (close | ((low < newton) & (newton < high)))
        stride = stride * 4
        z = np.where(done, z, np.where(trusted, newton, np.where(close, z, bisected)))
        done = done | close | np.isnan(miss) | (high - low <= 4 * np.spacing(np.abs(z)))
        if done.all():
            break
    return link.value(np.where(np.isfinite(target), z, target))


def invert_whole(law: "Law", q: Floats, upper: bool) -> Floats:
    """The least whole number, 0 or more, at which the tail has passed `q`."""

    def passed(k: Floats) -> Floats:
        tail = law.tail(k, upper)
        return np.asarray(~(tail > q) if upper else ~(tail < q))

    shape = np.broadcast_shapes(q.shape, law.shape)
    low, high = np.full(shape, -1.0), np.broadcast_to(np.ceil(law.guess(q, upper)), shape)
    for _ in range(_STEPS):
        if (reached := passed(high)).all():
            break
        low, high = np.where(reached, low, high), np.where(reached, high, 2 * high + 1)
    for _ in range(_STEPS):
        if not np.any(high - low > np.maximum(1, np.spacing(high))):
            break
        middle = np.ceil((low + high) / 2)
        reached = passed(middle)
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high
