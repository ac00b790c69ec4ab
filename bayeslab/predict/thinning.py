"""Fewer nodes for a sampled posterior, since a prediction takes every node for every row."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Ints, Values

FEW_NODES, MANY_NODES = 1_024, 4_096
_NODES_A_FEATURE = 4
_MOST_MATCHED, _MOST_CROSSED = 1_024, 16
_NEWTON_STEPS = 3


def thinned(
    nodes: Values, weights: Floats, names: Sequence[str], least: int
) -> tuple[Values, Floats]:
    """Return `least` nodes or more, reweighted so that the named variables keep their moments.

    The weights are tilted exponentially (Deville and Särndal 1992), which takes out most of the
    error that resampling alone would add.
    """
    by_size = sorted(names, key=lambda name: nodes[name].size)

    def cells(rows: Ints) -> Floats:
        columns = [nodes[name][rows].reshape(len(rows), -1) for name in by_size]
        return np.hstack(columns, dtype=float)[:, :_MOST_MATCHED]

    typical = cells(_resampled(weights, FEW_NODES)[0])
    centre, scale = np.median(typical, axis=0), np.maximum(typical.std(0), 1e-100)
    size = max(least, _NODES_A_FEATURE * _features(typical[:1] * 0).shape[1])
    if len(weights) <= size:
        return nodes, weights
    blocks = np.array_split(np.arange(len(weights)), 1 + len(weights) // MANY_NODES)
    means = sum(weights[rows] @ _features((cells(rows) - centre) / scale) for rows in blocks)
    kept, counts = _resampled(weights, size)
    excess, log_weights = _features((cells(kept) - centre) / scale) - means, np.log(counts)
    for _ in range(_NEWTON_STEPS):
        shares = special.softmax(log_weights)
        # The ridge lets features repeat each other, as those of shares that sum to 1 do.
        curvature = (excess.T * shares) @ excess + 1e-10 * np.eye(excess.shape[1])
        log_weights -= np.clip(excess @ np.linalg.solve(curvature, shares @ excess), -1, 1)
    return {name: value[kept] for name, value in nodes.items()}, special.softmax(log_weights)


def _resampled(weights: Floats, size: int) -> tuple[Ints, Floats]:
    """Return the nodes that systematic resampling takes, and how often it takes each."""
    counts = np.diff(np.floor(weights.cumsum() * size + 0.5), prepend=0)
    return np.flatnonzero(counts), counts[counts > 0]


def _features(standard: Floats) -> Floats:
    """Return bounded scores of the cells, and products of the first few: (nodes, features)."""
    scores = np.tanh(standard / 6)
    few = scores[:, :_MOST_CROSSED]
    first, second = np.triu_indices(few.shape[1])
    squares = few * few
    return np.hstack([scores, few[:, first] * few[:, second], squares * few, squares * squares])
