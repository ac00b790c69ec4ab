"""Many one-dimensional integrals at once, each between knots of its own."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints

type Integrand = Callable[[Ints, Floats], Floats]
"""Takes the number of a line and a place on it, for each of a batch of points."""
type Knots = tuple[Ints, Floats]
"""The line and the place of each knot, in order of both."""

_ORDER = 16
_SPLIT = 4
_DEPTH = 20
_MOST_PIECES = 40_000
_STRAIGHT, _BESIDE = 1e-5, 1e-10
"""The width over which a function is taken as straight, and the error of the zero so found."""
_NARROWEST, _SINGULAR_SHARE = 1e-11, 1e-5


def even_knots(lines: int, ends: tuple[float, float], pieces: int) -> Knots:
    return np.arange(lines).repeat(pieces + 1), np.tile(np.linspace(*ends, pieces + 1), lines)


def merged(*knots: Knots) -> Knots:
    lines, places = (np.concatenate(each) for each in zip(*knots, strict=True))
    order = np.lexsort((places, lines))
    return lines[order], places[order]


@np.errstate(all="ignore")
def zeros(function: Integrand, knots: Knots) -> Knots:
    """Return a knot just before and one just after each change of sign between `knots`."""
    lines, places = knots
    is_above = function(lines, places) > 0
    at = np.flatnonzero((is_above[1:] != is_above[:-1]) & (lines[1:] == lines[:-1]))
    lines, low, width = lines[at], places[at], places[at + 1] - places[at]
    if not len(at):
        return lines, low
    # With few zeros, the cost of a step is that of the call, so each step looks at many points.
    parts = int(np.clip(2_000 // len(at), 2, 256))
    while width.max() > _STRAIGHT:
        width = width / parts
        inner = low[:, None] + width[:, None] * np.arange(1, parts)
        sides = function(lines.repeat(parts - 1), inner.ravel()).reshape(inner.shape) > 0
        low = low + width * (sides == is_above[at, None]).cumprod(1).sum(1)
    both = np.append(lines, lines)
    first, last = function(both, np.append(low, low + width)).reshape(2, -1)
    zero = low + width * np.clip(np.nan_to_num(first / (first - last), nan=0.5), 0, 1)
    return both, np.append(zero - _BESIDE, zero + _BESIDE)


@cache
def _clenshaw_curtis(order: int) -> tuple[Floats, Floats]:
    """Return nodes and weights on [0, 1], both ends included so that no jump hides."""
    nodes = -np.cos(np.pi * np.arange(order + 1) / order)
    integrals = np.zeros(order + 1)
    integrals[::2] = 1 / (1 - np.arange(0, order + 1, 2) ** 2)
    return (nodes + 1) / 2, np.linalg.solve(
        np.polynomial.chebyshev.chebvander(nodes, order).T, integrals
    )


def integrals(function: Integrand, knots: Knots, tolerance: float) -> tuple[Floats, Bools]:
    """Return the integrals, of shape (outputs, lines), and whether each output converged.

    The rule is adaptive Clenshaw-Curtis. `scipy.integrate.cubature` would give all the lines the
    same nodes, which took 400 times as long on 200 functions that each jump somewhere else.

    `function` returns the shape (outputs, points). `tolerance` is relative to the largest piece.
    """
    nodes, fine = _clenshaw_curtis(_ORDER)
    gap = fine.copy()
    gap[::2] -= _clenshaw_curtis(_ORDER // 2)[1]
    count, is_piece = knots[0][-1] + 1, np.diff(knots[0]) == 0
    lines, starts, widths = (a[is_piece] for a in (knots[0][1:], knots[1][:-1], np.diff(knots[1])))
    totals, largest, converged = np.zeros(()), np.zeros(()), np.array(True)
    for depth in range(_DEPTH + 1):
        points = starts[:, None] + widths[:, None] * nodes
        values = function(lines.repeat(len(nodes)), points.ravel()).reshape(-1, *points.shape)
        pieces = values @ fine * widths
        largest = np.maximum(largest, np.abs(pieces).max(1, keepdims=True))
        # A piece that cannot be split again holds a singularity, which may be a harmless one.
        allowed = largest * np.where(widths > _NARROWEST, tolerance, _SINGULAR_SHARE)
        rough = np.abs(values @ gap) * widths > allowed
        converged = converged & ~(rough & (widths <= _NARROWEST)).any(1)
        is_last = depth == _DEPTH or rough.any(0).sum() > _MOST_PIECES
        split = rough.any(0) & (widths > _NARROWEST) & (not is_last)
        totals = totals + [np.bincount(lines[~split], each[~split], count) for each in pieces]
        if not split.any():
            break
        widths = widths[split] / _SPLIT
        starts = (starts[split, None] + widths[:, None] * np.arange(_SPLIT)).ravel()
        lines, widths = lines[split].repeat(_SPLIT), widths.repeat(_SPLIT)
    return totals, converged & ~rough.any(1) & np.isfinite(totals).all(1)
