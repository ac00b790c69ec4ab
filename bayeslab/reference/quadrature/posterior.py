"""The posterior of a component whose nodes are the points of quadrature grids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values, concatenated
from bayeslab.distributions.base import Distribution, existing
from bayeslab.distributions.composite import Mixture, WithMoments, joined
from bayeslab.distributions.continuous import Normal
from bayeslab.model.roles import ParameterCells
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import (
    ComponentPosterior,
    impossible,
    mixed_marginals,
    require_room,
    require_valid_arguments,
    tied_maxima,
)
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.optimum import local_maxima
from bayeslab.reference.quadrature.resolution import resolving_nodes
from bayeslab.reference.quadrature.result import QuadratureResult, quadrature_of
from bayeslab.reference.quadrature.surface import Surface
from bayeslab.reference.quadrature.tabulated import Tabulated

_RESOLVING_NUMBERS = 20_000_000
_MOST_RESOLVING = 200_000


@dataclass(frozen=True)
class QuadraturePosterior(ComponentPosterior):
    quadratures: Sequence[QuadratureResult]
    """One for each possible state of the discrete variables."""

    method = "by quadrature"

    @property
    def error(self) -> float:
        return max(quadrature.integral.error for quadrature in self.quadratures)

    @property
    def integrals(self) -> int:
        return len(self.quadratures)

    @property
    def pair_density(self) -> Surface | None:
        targets = [quadrature.target for quadrature in self.quadratures]
        return Surface(targets) if targets[0].axes[1:] or self.component.blocks else None

    @cached_property
    def boundary_mass(self) -> Floats:
        return np.concatenate([each.boundary_mass for each in self.quadratures]).astype(float)

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(special.softmax([each.log_mass for each in self.quadratures]))

    def _outer_marginal(self, cells: ParameterCells) -> Distribution:
        if cells.parameter.first.discrete:
            return super()._outer_marginal(cells)
        values = self.nodes[cells.parameter.first.name].reshape(len(self.weights), -1)
        atoms = Mixture(Normal(values, np.zeros(())), self.weights[:, None], self.boundary_mass)
        axes = [
            axis for axis, (own, _) in enumerate(self.quadratures[0].target.axes) if own is cells
        ]
        indices = np.min([each.tail_indices[axes] for each in self.quadratures], axis=0)
        means, variances = existing(indices > 1, atoms.mean()), existing(indices > 2, atoms.var())
        shared = list(zip(self._shares, self.quadratures, strict=True))
        entries = [
            Tabulated(
                [(s, q.integral.profiles[axis]) for s, q in shared],
                means[[cell]],
                variances[[cell]],
            )
            for cell, axis in enumerate(axes)
        ]
        return joined(entries, list(np.arange(len(entries))[:, None]))

    def _block_marginals(self) -> dict[str, Distribution]:
        """Return moments from the grid, with CDFs from nodes that are close enough for them."""
        if not self.blocks:
            return {}
        most = min(_MOST_RESOLVING, _RESOLVING_NUMBERS // collapsed.work(self.component))
        found = [
            resolving_nodes(quadrature, share, int(most * share))
            for quadrature, share in zip(self.quadratures, self._shares, strict=True)
            if share > np.finfo(float).eps
        ]
        blocks = collapsed.solve_blocks(self.component, concatenated([nodes for nodes, _ in found]))
        weights = np.concatenate([weights for _, weights in found])
        on_grid = super()._block_marginals()
        return {
            name: WithMoments(resolved, *on_grid[name].moments())
            for name, resolved in mixed_marginals(blocks, weights, np.zeros_like(weights)).items()
        }

    def _maxima(self, density: collapsed.Density) -> Values | None:
        found = [maximum for each in self.quadratures for maximum in local_maxima(density, each)]
        logps, nodes = zip(*found, strict=True)
        return tied_maxima(np.array(logps), concatenated(nodes), 1e-9)

    def draw(self, size: int, rng: np.random.Generator) -> Values:
        chosen = rng.choice(len(self.quadratures), size, p=self._shares)
        values = {name: np.empty((size, *v.shape[1:]), v.dtype) for name, v in self.nodes.items()}
        for number in np.unique(chosen):
            quadrature, rows = self.quadratures[number], np.flatnonzero(chosen == number)
            for name, value in quadrature.target.values(
                quadrature.integral.draw(len(rows), rng)
            ).items():
                values[name][rows] = value
        return self.draw_given(values, rng)


def by_quadrature(component: Component) -> QuadraturePosterior:
    states, count = discrete_nodes(component)
    each_state = ({name: value[[node]] for name, value in states.items()} for node in range(count))
    found = [q for state in each_state if (q := quadrature_of(OuterDensity(component, state)))]
    if not found:
        raise impossible(component)
    nodes = concatenated([q.target.values(q.integral.grid.points[q.kept]) for q in found])
    log_mass = np.concatenate([q.integral.grid.log_mass[q.kept] for q in found])
    require_room(component, len(log_mass))
    typical = {name: value[[log_mass.argmax()]] for name, value in nodes.items()}
    require_valid_arguments(component, typical)
    evidence = float(special.logsumexp([q.log_mass for q in found]))
    return QuadraturePosterior(component, nodes, special.softmax(log_mass), evidence, states, found)
