"""Draws mapped through their exact CDF. If all is well, the scores u are uniform."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslab.agreement.rounding import Rounding
from bayeslab.common.arrays import Floats, Ints

type Cdf = Callable[[Floats], Floats]
"""Takes and gives arrays of shape (point, entry)."""


@dataclass(frozen=True)
class Scores:
    u: Floats
    """Of shape (entry, chain, draw)."""
    ordered: Floats
    """The draws of each entry, sorted."""
    ordered_u: Floats


def score(
    series: Floats, cdf: Cdf, rounding: Rounding, knots: int, rng: np.random.Generator
) -> Scores:
    """Score draws of shape (entry, chain, draw), calling the CDF at only `knots` of them.

    The knots are order statistics, dense in the tails and the extremes among them. Between two,
    u is linear in the *rank*. That is its expectation for right draws, whatever the distribution,
    where a line through the *values* fails on one that spans a hundred powers of ten.
    Draws that round alike are spread over the mass of their interval, in random order.
    """
    pooled = series.reshape(len(series), -1)
    size = pooled.shape[1]
    shuffle = rng.permutation(size)
    order = shuffle[np.argsort(pooled[:, shuffle], axis=1)]
    ordered = np.take_along_axis(pooled, order, axis=1)

    ranks = _knot_ranks(ordered, knots)
    first, last = (
        np.take_along_axis(end, ranks, axis=1) for end in _tied_ranges(rounding.snap(ordered))
    )
    lower, upper = rounding.interval(np.take_along_axis(ordered, ranks, axis=1))
    below, through = np.split(np.clip(cdf(np.concatenate([lower.T, upper.T])).T, 0, 1), 2, axis=1)
    at_knots = below + (through - below) * (ranks - first + 1) / (last - first + 2)

    every_rank = np.arange(size)
    ordered_u = np.array([np.interp(every_rank, *row) for row in zip(ranks, at_knots, strict=True)])
    u = np.empty_like(ordered_u)
    np.put_along_axis(u, order, ordered_u, axis=1)
    return Scores(u.reshape(series.shape), ordered, ordered_u)


def empirical_cdf(exact: Floats) -> Cdf:
    """The CDF of exact draws of shape (entry, draw)."""
    ordered = np.sort(exact, axis=1)

    def cdf(x: Floats) -> Floats:
        counts = [row.searchsorted(points) for row, points in zip(ordered, x.T, strict=True)]
        # Exact draws overflow too, and nothing lies beyond those.
        return np.where(x == np.inf, 1, np.transpose(counts) / ordered.shape[1])

    return cdf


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


def _tied_ranges(ordered: Floats) -> tuple[Ints, Ints]:
    """For each item of sorted rows, the first and the last position of the items equal to it."""
    size = ordered.shape[1]
    position = np.broadcast_to(np.arange(size), ordered.shape)
    differs = ordered[:, 1:] != ordered[:, :-1]
    if differs.all():
        return position, position
    first, last = position.copy(), position.copy()
    first[:, 1:] *= differs
    last[:, :-1][~differs] = size
    backward = np.minimum.accumulate(last[:, ::-1], axis=1)
    return np.maximum.accumulate(first, axis=1), backward[:, ::-1]
