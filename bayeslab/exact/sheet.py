"""The integral over the continuous outer variables, at one state of the discrete ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.exact import density
from bayeslab.exact.outer import Plane, continuous_outer
from bayeslab.exact.quadrature import Integral, integrate
from bayeslab.exact.search import Peak, find_peaks
from bayeslab.exact.tails import support, tail_indices

_KEPT_IMPORTANCE = 1e-15
_FRINGE_IMPORTANCE = 1e-13
_MOST_WORK = 2_000_000_000


@dataclass(frozen=True)
class Sheet:
    plane: Plane
    peaks: Sequence[Peak]
    integral: Integral

    @cached_property
    def log_mass(self) -> float:
        return float(special.logsumexp(self.integral.grid.log_mass))

    @cached_property
    def kept(self) -> Bools:
        """The nodes of the grid that matter to some figure."""
        return self.integral.grid.importance > _KEPT_IMPORTANCE

    @property
    def fringe(self) -> Bools:
        """The outermost of the kept nodes."""
        grid = self.integral.grid
        return np.asarray(grid.rim | (grid.importance < _FRINGE_IMPORTANCE))[self.kept]

    @cached_property
    def tail_indices(self) -> Floats:
        with np.errstate(all="ignore"):
            return tail_indices(self.plane.log_density, self.plane.links, self.peaks[0])


@np.errstate(all="ignore")
def sheet_of(plane: Plane) -> Sheet | None:
    """None if the data is impossible everywhere on the plane."""
    if not (peaks := _peaks(plane)):
        return None
    highest = max(peaks, key=lambda peak: peak.height)
    links = support(plane.log_density, plane.links, highest, plane.scan)
    if links != plane.links:
        plane = replace(plane, narrowed=links)
        peaks = _peaks(plane)
    most_nodes = max(4_000, _MOST_WORK // density.work(plane.part))
    try:
        return Sheet(plane, peaks, integrate(plane.log_density, plane.links, peaks, most_nodes))
    except UnsolvableError as error:
        parameters = [cells.parameter for cells in continuous_outer(plane.part)]
        raise UnsolvableError(
            f"{parameters[0].prior.where}: quadrature over the posterior of "
            f"{listing(p.key for p in parameters)} does not converge: {error}. A tighter prior or "
            "another parametrisation may mend it. `to_pymc` still builds the model."
        ) from None


def _peaks(plane: Plane) -> list[Peak]:
    if peaks := find_peaks(plane.log_density, plane.scan):
        return peaks
    # The likelihood rules out the bulk of the prior.
    far = np.sinh(np.linspace(-20, 20, 81))
    scan = np.stack(np.meshgrid(*[far] * len(plane.axes), indexing="ij"), axis=-1)
    return find_peaks(plane.log_density, scan)
