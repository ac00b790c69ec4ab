"""Many one-dimensional integrals at once, of functions that may jump."""

from collections.abc import Callable

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints

_ORDER = 16
_FIRST_PIECES = 8
_SPLIT = 4
_DEPTH = 18
_MOST_PIECES = 40_000


def _clenshaw_curtis(order: int) -> tuple[Floats, Floats]:
    """Return nodes and weights on [0, 1], both ends included so that no jump hides."""
    nodes = -np.cos(np.pi * np.arange(order + 1) / order)
    integrals = np.zeros(order + 1)
    integrals[::2] = 1 / (1 - np.arange(0, order + 1, 2) ** 2)
    return (nodes + 1) / 2, np.linalg.solve(
        np.polynomial.chebyshev.chebvander(nodes, order).T, integrals
    )


def integrals(
    function: Callable[[Ints, Floats], Floats],
    count: int,
    ends: tuple[float, float],
    tolerance: Floats,
) -> tuple[Floats, Bools]:
    """Return the integrals of `count` functions, and whether each of their outputs converged.

    The rule is adaptive Clenshaw-Curtis. `scipy.integrate.cubature` would give all the functions
    the same nodes, which took 400 times as long on 200 functions that each jump somewhere else.

    `function(which, x)` has shape (outputs, len(x)), and `tolerance` is absolute, by output.
    """
    nodes, fine = _clenshaw_curtis(_ORDER)
    gap = fine.copy()
    gap[::2] -= _clenshaw_curtis(_ORDER // 2)[1]
    width = (ends[1] - ends[0]) / _FIRST_PIECES
    which = np.arange(count).repeat(_FIRST_PIECES)
    starts = np.tile(ends[0] + width * np.arange(_FIRST_PIECES), count)
    totals = np.zeros((len(tolerance), count))
    for depth in range(_DEPTH + 1):
        points = starts[:, None] + width * nodes
        values = function(which.repeat(len(nodes)), points.ravel()).reshape(
            len(tolerance), *points.shape
        )
        rough = np.abs(values @ gap) * width > tolerance[:, None]
        is_last = depth == _DEPTH or rough.any(0).sum() > _MOST_PIECES
        split = rough.any(0) & (not is_last)
        for total, pieces in zip(totals, values @ fine * width, strict=True):
            total += np.bincount(which[~split], pieces[~split], count)
        if not split.any():
            break
        width /= _SPLIT
        which, starts = (
            which[split].repeat(_SPLIT),
            (starts[split, None] + width * np.arange(_SPLIT)).ravel(),
        )
    return totals, ~rough.any(1) & np.isfinite(totals).all(1)
