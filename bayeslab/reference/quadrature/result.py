"""The integral over the continuous outer variables, at one state of the discrete ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.reference import collapsed
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.integral import Integral, integrate
from bayeslab.reference.quadrature.search import Peak, find_peaks
from bayeslab.reference.quadrature.tails import support, tail_indices

_KEPT_IMPORTANCE = 1e-15
_BOUNDARY_IMPORTANCE = 1e-13
_MOST_WORK = 2_000_000_000


@dataclass(frozen=True)
class QuadratureResult:
    target: OuterDensity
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
    def boundary_mass(self) -> Bools:
        """The outermost of the kept nodes."""
        grid = self.integral.grid
        return np.asarray(grid.rim | (grid.importance < _BOUNDARY_IMPORTANCE))[self.kept]

    @cached_property
    def tail_indices(self) -> Floats:
        with np.errstate(all="ignore"):
            return tail_indices(self.target.log_density, self.target.transforms, self.peaks[0])


@np.errstate(all="ignore")
def quadrature_of(target: OuterDensity) -> QuadratureResult | None:
    """Return the integral of a density, or None if the data is impossible everywhere."""
    if not (peaks := _peaks(target)):
        return None
    highest = max(peaks, key=lambda peak: peak.logp)
    transforms = support(target.log_density, target.transforms, highest, target.scan)
    if transforms != target.transforms:
        target = replace(target, narrowed=transforms)
        peaks = _peaks(target)
    most_nodes = max(4_000, _MOST_WORK // collapsed.work(target.component))
    try:
        return QuadratureResult(
            target,
            peaks,
            integrate(target.log_density, target.transforms, peaks, most_nodes),
        )
    except UnsolvableError as error:
        parameters = [cells.parameter for cells in target.component.continuous_outer]
        raise UnsolvableError(
            f"{parameters[0].prior.where}: quadrature over the posterior of "
            f"{listing(p.key for p in parameters)} does not converge: {error}. A tighter prior or "
            "another parametrisation may mend it. `to_pymc` still builds the model."
        ) from None


def _peaks(target: OuterDensity) -> list[Peak]:
    if peaks := find_peaks(target.log_density, target.scan):
        return peaks
    # The likelihood rules out the bulk of the prior.
    far = np.sinh(np.linspace(-20, 20, 81))
    scan = np.stack(np.meshgrid(*[far] * len(target.axes), indexing="ij"), axis=-1)
    return find_peaks(target.log_density, scan)
