"""Nodes for the distribution function of a block, which the grid's own nodes may not resolve.

Where a hierarchy pools tightly, a group's distribution given the outer variables is narrower than
the gap between nodes. Its moments are still right, but the mixture over the grid would be a
staircase. So each line of the grid gets the spacing that it needs, be that finer or coarser.
"""

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import Pareto
from bayeslab.distributions.elementary import Triangular, TruncatedNormal, Uniform
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import Conditionals
from bayeslab.reference.quadrature.result import QuadratureResult

_GAP = 0.8
"""In standard deviations. Normals that far apart add up to a smooth curve, to 1e-7 or better."""
_STAIR = 1e-5
"""The most mass that a node need hold, however narrow its distributions are."""
_KINKED, _AT_A_KINK = (Pareto, Triangular, TruncatedNormal, Uniform), 200
_NEGLIGIBLE = 1e-15
_GOLDEN = (np.sqrt(5) - 1) / 2


def block_marginals(component: Component, outer: Values) -> list[Distribution]:
    blocks = collapsed.solve_blocks(component, outer)
    return [each for block in blocks for each in block.marginals().values()]


def resolving_nodes(
    quadrature: QuadratureResult, given: Conditionals, share: float, most: int
) -> tuple[Values, Floats]:
    """Return about `most` nodes or fewer, and their weights, which add up to `share`."""
    grid = quadrature.integral.grid
    axes = range(len(grid.t))
    lines = [_lines(share * grid.weights, axis) for axis in axes]
    gaps = [_gaps(quadrature, given, axis, lines[axis].argmax(1)) for axis in axes]
    needs = [each.sum(1) @ np.minimum(gap, 1e3) for each, gap in zip(lines, gaps, strict=True)]
    axis = int(np.argmax(needs))
    weights, step = lines[axis], grid.steps[axis]
    held = weights > _NEGLIGIBLE * share
    if len(grid.t) == 2 and lines[1 - axis].sum(1) @ (gaps[1 - axis] > _GAP / 2) < _STAIR:
        held[1::2] = False

    # The grid has converged, so every other node of it would do for the weights alone.
    fineness = np.maximum(np.minimum(gaps[axis] / _GAP, weights.max(1) / _STAIR), 0.5)
    fineness = np.minimum(fineness, _ceiling(fineness, held.sum(1), most))
    points, log_volumes = [], []
    for line in np.flatnonzero(held.any(1)):
        first, last = grid.t[axis][held[line]][[0, -1]]
        spacing = step / fineness[line]
        # Staggered, so that whatever stairs remain do not line up.
        along = np.arange(first - spacing * (line * _GOLDEN % 1), last + spacing, spacing)
        t = np.broadcast_arrays(*(along if each == axis else grid.t[each][line] for each in axes))
        points.append(grid.place(t))
        slopes = (
            stretch.log_jacobian(each) for stretch, each in zip(grid.stretches, t, strict=True)
        )
        log_volumes.append(sum(slopes) + np.log(spacing))
    nodes = np.concatenate(points)
    log_mass = grid.density(nodes) + np.concatenate(log_volumes)
    possible = np.isfinite(log_mass)
    return quadrature.target.values(nodes[possible]), share * special.softmax(log_mass[possible])


def _ceiling(fineness: Floats, lengths: Ints, most: int) -> float:
    """Return the greatest fineness that the lines can be allowed, with `most` nodes in all."""
    ceilings = 2.0 ** np.arange(16)
    fitting = np.minimum(fineness, ceilings[:, None]) @ lengths <= most
    return float(ceilings[fitting].max(initial=1))


def _lines(values: Floats, axis: int) -> Floats:
    """Return a grid as its lines along an axis: shape (lines, nodes, ...)."""
    return values[None] if values.ndim == 1 else np.swapaxes(values, 1 - axis, 0)


def _gaps(quadrature: QuadratureResult, given: Conditionals, axis: int, places: Ints) -> Floats:
    """Return, for each line, the most that a distribution moves from one node to the next."""
    grid = quadrature.integral.grid
    points = grid.points[None] if len(grid.t) == 1 else _lines(grid.points, axis)
    pairs = np.minimum(places, points.shape[1] - 2) + np.array([[0], [1]])
    outer = quadrature.target.values(points[np.arange(len(places)), pairs].reshape(-1, len(grid.t)))
    gaps = np.zeros(len(places))
    for distribution in given(outer):
        if distribution.shape[0] > 1:
            means, sds = (
                each.reshape(2, len(places), -1)
                for each in (distribution.mean(), distribution.std())
            )
            moves = np.abs(means[1] - means[0]) / sds.min(0) + np.abs(np.log(sds[1] / sds[0]))
            if isinstance(distribution, _KINKED):
                # Its distribution function has a corner, which no spacing makes smooth.
                moves = moves * _AT_A_KINK
            gaps = np.maximum(gaps, np.nan_to_num(moves, posinf=1e9).max(1))
    return gaps
