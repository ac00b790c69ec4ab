"""The posterior of a component whose nodes are the points of quadrature grids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values, concatenated
from bayeslab.common.errors import UnsolvableError
from bayeslab.distributions.base import Distribution, existing
from bayeslab.distributions.composite import Mixture, WithMoments, joined
from bayeslab.distributions.continuous import Normal
from bayeslab.model.roles import ParameterCells
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import (
    ComponentPosterior,
    Conditionals,
    each_state,
    mixed_marginals,
    require_room,
    require_valid_arguments,
)
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import negligible_modes
from bayeslab.reference.optimum import maxima
from bayeslab.reference.quadrature.confirmation import is_contradicted
from bayeslab.reference.quadrature.density import OuterDensity
from bayeslab.reference.quadrature.integral import ALLOWED_ERROR
from bayeslab.reference.quadrature.resolution import block_marginals, resolving_nodes
from bayeslab.reference.quadrature.result import QuadratureResult, quadrature_of
from bayeslab.reference.quadrature.surface import Surface
from bayeslab.reference.quadrature.tabulated import Tabulated
from bayeslab.reference.tails import TYPICAL_DRAWS, Tails, has_moment

_RESOLVING_NUMBERS = 20_000_000
_MOST_RESOLVING = 200_000
_LEAST_ERROR = 1e-6
"""No error is stated as less, since quantiles are interpolated to about this in probability."""


@dataclass(frozen=True)
class QuadraturePosterior(ComponentPosterior):
    quadratures: Sequence[QuadratureResult]
    """One for each possible state of the discrete variables."""

    method = "by quadrature"

    @property
    def error(self) -> float:
        given = self._block_errors[self._block_errors <= ALLOWED_ERROR]
        return float(max(_LEAST_ERROR, *given, *(each.integral.error for each in self.quadratures)))

    @cached_property
    def _block_errors(self) -> Floats:
        return np.asarray(np.max([each.block_errors for each in self.quadratures], axis=0))

    @property
    def integrals(self) -> int:
        return len(self.quadratures)

    @np.errstate(all="ignore")
    def negligible_modes(self) -> list[tuple[float, Values]]:
        largest = max(self.quadratures, key=lambda quadrature: quadrature.log_mass)
        target, peaks = largest.target, largest.peaks
        return [
            (mode.log_mass - peaks[0].log_mass, target.values(mode.point[None]))
            for mode in negligible_modes(target.logdensity, peaks, target.hints())
        ]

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

    @cached_property
    def _tails(self) -> Tails:
        # Flattened, so that unlikely states are among the starts.
        rng, shares = np.random.default_rng(0), self.weights**0.25
        picks = rng.choice(len(shares), TYPICAL_DRAWS, p=shares / shares.sum())
        typical = self.draw_given({name: value[picks] for name, value in self.nodes.items()}, rng)
        return Tails(self.component, typical)

    def _outer_marginal(self, cells: ParameterCells) -> Distribution:
        if cells.parameter.first.discrete:
            return super()._outer_marginal(cells)
        values = self.nodes[cells.parameter.first.name].reshape(len(self.weights), -1)
        atoms = Mixture(Normal(values, np.zeros(())), self.weights[:, None], self.boundary_mass)
        axes = [
            axis for axis, (own, _) in enumerate(self.quadratures[0].target.axes) if own is cells
        ]
        orders = self._tails.orders_of(cells.parameter.first.name)
        means = existing(has_moment(orders, 1), atoms.mean())
        variances = existing(has_moment(orders, 2), atoms.var())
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
        nodes, weights = self._resolving(partial(block_marginals, self.component), most)
        blocks = collapsed.solve_blocks(self.component, nodes)
        on_grid = super()._block_marginals()
        is_resolved = np.where(self._block_errors <= ALLOWED_ERROR, 1, np.nan)
        return {
            name: WithMoments(resolved, *(is_resolved[:, None] * on_grid[name].moments()))
            for name, resolved in mixed_marginals(blocks, weights, np.zeros_like(weights)).items()
        }

    def _resolving(self, given: Conditionals, most: int) -> tuple[Values, Floats]:
        found = [
            resolving_nodes(quadrature, given, share, int(most * share))
            for quadrature, share in zip(self.quadratures, self._shares, strict=True)
            if share > np.finfo(float).eps
        ]
        return concatenated([n for n, _ in found]), np.concatenate([w for _, w in found])

    def resolving(self, given: Conditionals, most: int) -> ComponentPosterior:
        nodes, weights = self._resolving(given, most)
        return ComponentPosterior(self.component, nodes, weights, self.log_evidence, self.states)

    def _maxima(self, density: collapsed.Density) -> Values | None:
        return maxima(self, density, lambda: self.quadratures[0].target.suggested)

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
    """Return the posterior on grids; `UnsolvableError` if they fail or a sample denies them."""
    # The seed is fixed, so that no figure of a quadrature moves with the user's.
    states, rng = discrete_nodes(component)[0], np.random.default_rng(0)
    hints = ComponentTarget(component).hints()
    targets = (OuterDensity(component, state, hints) for state in each_state(states))
    if not (found := [q for target in targets if (q := quadrature_of(target, rng))]):
        raise UnsolvableError("no search found any density")
    nodes = concatenated([q.target.values(q.integral.grid.points[q.kept]) for q in found])
    log_mass = np.concatenate([q.integral.grid.log_mass[q.kept] for q in found])
    require_room(component, len(log_mass))
    typical = {name: value[[log_mass.argmax()]] for name, value in nodes.items()}
    require_valid_arguments(component, typical)
    evidence = float(special.logsumexp([q.log_mass for q in found]))
    weights = special.softmax(log_mass)
    posterior = QuadraturePosterior(component, nodes, weights, evidence, states, found)
    if is_contradicted(posterior, rng):
        raise UnsolvableError("an importance sample contradicts its grid")
    return posterior
