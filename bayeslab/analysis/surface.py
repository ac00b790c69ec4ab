"""The exact joint density of two entries, at least one of which is integrated by quadrature."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.analysis.entries import Entry
from bayeslab.common.arrays import Floats
from bayeslab.exact import density
from bayeslab.exact.outer import Plane
from bayeslab.exact.part import PartPosterior
from bayeslab.exact.solution import Solution
from bayeslab.plan.roles import Cells

_POINTS = 48
_TAIL = 2e-4


@dataclass(frozen=True)
class Axis:
    entry: Entry
    values: Floats
    """Evenly spaced, in their logs if `is_log`."""
    is_log: bool

    @classmethod
    def of(cls, entry: Entry, solution: Solution) -> "Axis":
        law = entry.law(solution)
        low, high = law.ppf(np.array([[_TAIL], [1 - _TAIL]])).ravel()
        is_log = bool(low > 0 and high > 10 * low and law.range.upper == np.inf > -law.range.lower)
        return cls(entry, (np.geomspace if is_log else np.linspace)(low, high, _POINTS), is_log)


@dataclass(frozen=True)
class Surface:
    across: Axis
    up: Axis
    mass: Floats
    """The probability around each point of the grid: shape (up, across)."""

    def height_enclosing(self, share: float) -> float:
        """The contour within which this share of the mass lies."""
        ordered = np.sort(self.mass.ravel())[::-1]
        return float(np.interp(share, np.cumsum(ordered), ordered))


def integrated_parts(solution: Solution) -> list[PartPosterior]:
    """The parts with two continuous outer variables, or with one and a block to set beside it."""
    return [
        solved
        for solved in solution.parts
        if solved.sheets and (solved.sheets[0].plane.axes[1:] or solved.part.blocks)
    ]


def surface(solution: Solution, solved: PartPosterior) -> Surface:
    outer = solved.sheets[0].plane.axes
    pair = outer[:2]
    if len(outer) == 1:
        inner = (cells for block in solved.part.blocks for cells in block.members)
        pair = [(min(inner, key=lambda cells: cells.size), 0), *outer]
    across, up = (Axis.of(_entry(solution, solved, *place), solution) for place in pair)
    height = _both_outer if outer[1:] else _one_outer
    with np.errstate(all="ignore"):
        logs = special.logsumexp([height(s.plane, across, up) for s in solved.sheets], axis=0)
    for axis, shape in ((across, (1, -1)), (up, (-1, 1))):
        logs = logs + (np.log(axis.values).reshape(shape) if axis.is_log else 0)
    return Surface(across, up, special.softmax(np.where(np.isfinite(logs), logs, -np.inf)))


def _entry(solution: Solution, solved: PartPosterior, cells: Cells, cell: int) -> Entry:
    quantity = solution.plan.quantities[cells.parameter.first.name]
    window = tuple(solved.part.pinned.get(dim, slice(None)) for dim in quantity.dims)
    held = np.arange(quantity.entries).reshape(quantity.shape)[window]
    return Entry(quantity, int(np.ravel(held)[cell]))


def _both_outer(plane: Plane, across: Axis, up: Axis) -> Floats:
    free = [link.free(axis.values) for link, axis in zip(plane.links, (across, up), strict=True)]
    points = np.stack(np.meshgrid(*free), axis=-1).reshape(-1, 2)
    return plane.height(density.integrated, points).reshape(_POINTS, _POINTS)


def _one_outer(plane: Plane, across: Axis, up: Axis) -> Floats:
    """The outer variable's density, times that of the block's first entry given it."""
    points, name = plane.links[0].free(up.values)[:, None], across.entry.quantity.name
    blocks = density.solve_blocks(plane.part, plane.values(points))
    given = next(laws[name] for block in blocks if name in (laws := block.marginals()))
    conditional = given.take(np.array([0])).logpdf(across.values[:, None, None])[..., 0].T
    return plane.height(density.integrated, points)[:, None] + conditional
