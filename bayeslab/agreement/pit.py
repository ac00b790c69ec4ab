"""The probability integral transform (PIT): right draws, mapped through their CDF, are uniform."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslab.agreement.rounding import Rounding
from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.base import Distribution


@dataclass(frozen=True)
class Pit:
    """PIT values `u` (entry, chain, draw), and each entry's draws and values in sorted order."""

    u: Floats
    ordered: Floats
    ordered_u: Floats


def pit_of(
    series: Floats, exact: Distribution, rounding: Rounding, knots: int, rng: np.random.Generator
) -> Pit:
    """Return the PIT values of draws (entry, chain, draw), calling the CDF at `knots` of them.

    The knots are order statistics, dense in the tails and the extremes among them. Between two,
    u is linear in the *rank*. That is its expectation for right draws, whatever the distribution,
    where a line through the *values* fails on one that spans a hundred powers of ten.
    Draws that round alike are spread over the mass of their interval, in random order, as in
    the randomised PIT (Czado, Gneiting and Held 2009).
    """
    pooled = series.reshape(len(series), -1)
    size = pooled.shape[1]
    shuffle = rng.permutation(size)
    order = shuffle[np.argsort(pooled[:, shuffle], axis=1)]
    ordered = np.take_along_axis(pooled, order, axis=1)

    ranks = _knot_ranks(ordered, knots)
    rounded = rounding.snap(ordered)
    # The ranks of the draws that tie with each knot, the last being one past them.
    first, last = (
        np.array([row.searchsorted(row[at], side) for row, at in zip(rounded, ranks, strict=True)])
        for side in ("left", "right")
    )
    ends = np.hstack(rounding.interval(np.take_along_axis(ordered, ranks, axis=1)))
    # Reference draws overflow too, and nothing lies beyond those.
    cdf = np.where(np.isinf(ends), ends > 0, exact.cdf(ends.T).T)
    below, through = np.split(np.clip(cdf, 0, 1), 2, axis=1)
    at_knots = below + (through - below) * (ranks - first + 1) / (last - first + 1)

    every_rank = np.arange(size)
    ordered_u = np.array([np.interp(every_rank, *row) for row in zip(ranks, at_knots, strict=True)])
    u = np.empty_like(ordered_u)
    np.put_along_axis(u, order, ordered_u, axis=1)
    return Pit(u.reshape(series.shape), ordered, ordered_u)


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
