"""The probability integral transform (PIT): right draws, mapped through their CDF, are uniform."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslab.agreement.rounding import Rounding
from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.base import Distribution

_NARROW = 1e-3
"""As a share of the distance between neighbouring draws."""


@dataclass(frozen=True)
class Pit:
    """PIT values `u` (entry, chain, draw), and each entry's draws and values in sorted order."""

    u: Floats
    ordered: Floats
    ordered_u: Floats


def pit_of(
    series: Floats, exact: Distribution, rounding: Rounding, knots: int, shuffle: Ints
) -> Pit:
    """Return the PIT values of draws (entry, chain, draw), calling the CDF at `knots` of them.

    The knots are order statistics, dense in the tails and the extremes among them. Between two,
    u is linear in the *rank*. That is its expectation for right draws, whatever the distribution,
    where a line through the *values* fails on one that spans a hundred powers of ten.
    Draws that round alike are spread over the mass of their interval, in the random order
    `shuffle`, as in the randomised PIT (Czado, Gneiting and Held 2009).
    """
    pooled = series.reshape(len(series), -1)
    size = pooled.shape[1]
    order = shuffle[np.argsort(pooled[:, shuffle], axis=1)]
    ordered = np.take_along_axis(pooled, order, axis=1)

    ranks = _knot_ranks(ordered, knots)
    rounded = rounding.snap(ordered)
    # The ranks of the draws that tie with each knot, the last being one past them.
    first, last = (
        np.array([row.searchsorted(row[at], side) for row, at in zip(rounded, ranks, strict=True)])
        for side in ("left", "right")
    )
    lower, upper = rounding.interval(np.take_along_axis(ordered, ranks, axis=1))
    # The CDF may be costly, and both ends matter only where the interval may hold some mass.
    is_wide = ~(upper - lower < _NARROW * _room(ordered, ranks)).all(axis=0)
    ends = np.hstack([lower, upper[:, is_wide]])
    # Reference draws overflow too, and nothing lies beyond those.
    cdf = np.clip(np.where(np.isinf(ends), ends > 0, exact.cdf(ends.T).T), 0, 1)
    below = cdf[:, : len(is_wide)]
    through = below.copy()
    through[:, is_wide] = cdf[:, len(is_wide) :]
    at_knots = below + (through - below) * (ranks - first + 1) / (last - first + 1)

    every_rank = np.arange(size)
    ordered_u = np.array([np.interp(every_rank, *row) for row in zip(ranks, at_knots, strict=True)])
    u = np.empty_like(ordered_u)
    np.put_along_axis(u, order, ordered_u, axis=1)
    return Pit(u.reshape(series.shape), ordered, ordered_u)


@np.errstate(invalid="ignore", over="ignore")
def _room(ordered: Floats, ranks: Ints) -> Floats:
    """Return the distance from each knot to the nearest other draw, or 0 at either extreme."""
    before, own, after = (
        np.take_along_axis(ordered, np.clip(ranks + step, 0, ordered.shape[1] - 1), axis=1)
        for step in (-1, 0, 1)
    )
    return np.asarray(np.minimum(own - before, after - own))


def _knot_ranks(ordered: Floats, knots: int) -> Ints:
    entries, size = ordered.shape
    if size <= knots:
        return np.broadcast_to(np.arange(size), ordered.shape)
    reach = ndtri(1 / size)
    inner = np.rint(ndtr(np.linspace(reach, -reach, knots - 2)) * (size - 1)).astype(int)
    shared = np.union1d(inner, [0, size - 1])
    # Interpolation would paper over a hole, so two more knots flank the likeliest one.
    share = np.arange(1, size) / size
    with np.errstate(invalid="ignore", over="ignore"):
        hole = (np.diff(ordered, axis=1) * (share * (1 - share))).argmax(axis=1)
    ranks = np.column_stack([np.broadcast_to(shared, (entries, len(shared))), hole, hole + 1])
    return np.sort(ranks, axis=1)
