"""The joint density of two entries, at least one of which is integrated by quadrature."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.model.roles import ParameterCells
from bayeslab.reference import collapsed
from bayeslab.reference.quadrature.density import OuterDensity


@dataclass(frozen=True)
class Surface:
    """Of two outer variables, or of the first entry of the smallest block and the one outer one."""

    targets: list[OuterDensity]
    """One for each state of the discrete variables."""

    @property
    def entries(self) -> list[tuple[str, int]]:
        component, pair = self.targets[0].component, self.targets[0].axes
        if len(pair) == 1:
            inner = (cells for block in component.blocks for cells in block.members)
            pair = [(min(inner, key=lambda cells: cells.size), 0), *pair]
        return [(cells.parameter.first.name, self._position(cells, cell)) for cells, cell in pair]

    def _position(self, cells: ParameterCells, cell: int) -> int:
        dims, pinned = cells.parameter.first.dims, self.targets[0].component.pinned
        shape = [len(cells.scope.states[dim]) for dim in dims]
        every = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        return int(np.ravel(every[tuple(pinned.get(dim, slice(None)) for dim in dims)])[cell])

    @np.errstate(all="ignore")
    def logp(self, first: Floats, second: Floats) -> Floats:
        each = [self._logp(target, first, second) for target in self.targets]
        return np.asarray(special.logsumexp(each, axis=0))

    def _logp(self, target: OuterDensity, first: Floats, second: Floats) -> Floats:
        if target.axes[1:]:
            free = [
                t.unconstrain(x) for t, x in zip(target.transforms, (first, second), strict=True)
            ]
            points = np.stack(np.meshgrid(*free), axis=-1).reshape(-1, 2)
            return target.evaluate(collapsed.integrated, points).reshape(len(second), -1)
        points, name = target.transforms[0].unconstrain(second)[:, None], self.entries[0][0]
        blocks = collapsed.solve_blocks(target.component, target.values(points))
        given = next(each[name] for block in blocks if name in (each := block.marginals()))
        conditional = given.take(np.array([0])).logpdf(first[:, None, None])[..., 0].T
        return target.evaluate(collapsed.integrated, points)[:, None] + conditional
