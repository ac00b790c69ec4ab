"""The exact joint density of two entries, at least one of which is integrated by quadrature."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.model.roles import ParameterCells
from bayeslab.reference import collapsed
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.posterior import QuadraturePosterior
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.entries import Entry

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
        distribution = entry.distribution(solution)
        low, high = distribution.ppf(np.array([[_TAIL], [1 - _TAIL]])).ravel()
        is_log = bool(
            low > 0
            and high > 10 * low
            and distribution.range.upper == np.inf > -distribution.range.lower
        )
        return cls(entry, (np.geomspace if is_log else np.linspace)(low, high, _POINTS), is_log)


@dataclass(frozen=True)
class Surface:
    across: Axis
    up: Axis
    mass: Floats
    """The probability around each point of the grid: shape (up, across)."""

    def logp_enclosing(self, share: float) -> float:
        """The contour within which this share of the mass lies."""
        ordered = np.sort(self.mass.ravel())[::-1]
        return float(np.interp(share, np.cumsum(ordered), ordered))


def integrated_components(solution: Solution) -> list[QuadraturePosterior]:
    """Return the components with two continuous outer variables, or with one and a block."""
    return [
        solved
        for solved in solution.components
        if isinstance(solved, QuadraturePosterior)
        and (solved.quadratures[0].target.axes[1:] or solved.component.blocks)
    ]


def surface(solution: Solution, solved: QuadraturePosterior) -> Surface:
    outer = solved.quadratures[0].target.axes
    pair = outer[:2]
    if len(outer) == 1:
        inner = (cells for block in solved.component.blocks for cells in block.members)
        pair = [(min(inner, key=lambda cells: cells.size), 0), *outer]
    across, up = (Axis.of(_entry(solution, solved, *place), solution) for place in pair)
    logp = _both_outer if outer[1:] else _one_outer
    with np.errstate(all="ignore"):
        logs = special.logsumexp([logp(s.target, across, up) for s in solved.quadratures], axis=0)
    for axis, shape in ((across, (1, -1)), (up, (-1, 1))):
        logs = logs + (np.log(axis.values).reshape(shape) if axis.is_log else 0)
    return Surface(across, up, special.softmax(np.where(np.isfinite(logs), logs, -np.inf)))


def _entry(
    solution: Solution, solved: QuadraturePosterior, cells: ParameterCells, cell: int
) -> Entry:
    quantity = solution.plan.quantities[cells.parameter.first.name]
    window = tuple(solved.component.pinned.get(dim, slice(None)) for dim in quantity.dims)
    held = np.arange(quantity.entries).reshape(quantity.shape)[window]
    return Entry(quantity, int(np.ravel(held)[cell]))


def _both_outer(target: OuterDensity, across: Axis, up: Axis) -> Floats:
    free = [
        transform.unconstrain(axis.values)
        for transform, axis in zip(target.transforms, (across, up), strict=True)
    ]
    points = np.stack(np.meshgrid(*free), axis=-1).reshape(-1, 2)
    return target.evaluate(collapsed.integrated, points).reshape(_POINTS, _POINTS)


def _one_outer(target: OuterDensity, across: Axis, up: Axis) -> Floats:
    """The outer variable's density, times that of the block's first entry given it."""
    points, name = (
        target.transforms[0].unconstrain(up.values)[:, None],
        across.entry.quantity.name,
    )
    blocks = collapsed.solve_blocks(target.component, target.values(points))
    given = next(
        distributions[name] for block in blocks if name in (distributions := block.marginals())
    )
    conditional = given.take(np.array([0])).logpdf(across.values[:, None, None])[..., 0].T
    return target.evaluate(collapsed.integrated, points)[:, None] + conditional
