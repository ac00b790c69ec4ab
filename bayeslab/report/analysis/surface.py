"""The exact joint density of two entries, on a grid for its contours."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.reference.component import PairDensity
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


def surface(solution: Solution, pair: PairDensity) -> Surface:
    quantities = solution.plan.quantities
    across, up = (Axis.of(Entry(quantities[name], at), solution) for name, at in pair.entries)
    logs = pair.logp(across.values, up.values)
    for axis, shape in ((across, (1, -1)), (up, (-1, 1))):
        logs = logs + (np.log(axis.values).reshape(shape) if axis.is_log else 0)
    return Surface(across, up, special.softmax(np.where(np.isfinite(logs), logs, -np.inf)))
