"""The statistics of many Normal columns at once, from a contiguous matrix.

Turning the matrix into columns, and checking each, takes longer than all the arithmetic here.
"""

from collections.abc import Sequence

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.grouping import Groups
from bayeslab.model.statistics.contributions import LOG_ROOT_TWO_PI
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.table import StatisticsTable

_CACHED_CELLS = 1 << 15
_LARGEST_SQUARE = 1e300


def normal_tables(
    matrix: Floats, weights: Floats, groups: Groups, dim: str
) -> Sequence[StatisticsTable]:
    """Return each column's table by `dim`, or none if a cell is missing, infinite or huge."""
    grouping = groups.grouping
    members = np.split(grouping.order, np.cumsum(grouping.counts[groups.kept])[:-1])
    totals = grouping.sum(weights)[groups.kept]
    with np.errstate(all="ignore"):
        means, scatters = np.stack([_moments(matrix, weights, rows) for rows in members], axis=-1)
        if not np.all(means**2 + scatters < _LARGEST_SQUARE):
            return ()
    codes, constant = {dim: groups.keys[0]}, -LOG_ROOT_TWO_PI * float(totals.sum())
    moments = (
        Moments(totals, mean[:, None], root[:, None, None])
        for mean, root in zip(means, np.sqrt(scatters), strict=True)
    )
    return [StatisticsTable(codes, {}, {"rows": totals}, constant, each) for each in moments]


def _moments(matrix: Floats, weights: Floats, rows: Ints) -> Floats:
    """Return each column's mean over some rows, and its scatter about that: (2, columns)."""
    step = max(_CACHED_CELLS // matrix.shape[1], 16)
    # Measured from one of the rows, equal values have no scatter and a large mean costs no digits.
    origin = matrix[rows[weights[rows].argmax()]]
    origins = np.empty_like(matrix[:step])
    origins[:] = origin
    sums, squares = np.zeros((2, len(origin)))
    for start in range(0, len(rows), step):
        own = rows[start : start + step]
        block = matrix.take(own, 0) if matrix.flags.c_contiguous else matrix.T.take(own, 1).T
        weight = weights[own]
        block -= origins[: len(own)]
        sums += weight @ block
        squares += weight @ np.square(block, out=block)
    shift = sums / weights[rows].sum()
    return np.array([origin + shift, np.maximum(squares - shift * sums, 0)])
