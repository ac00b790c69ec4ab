"""The posterior of one independent component of a model, whichever method found it."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Protocol

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.errors import DataError, ImproperError, listing
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import mixed
from bayeslab.distributions.discrete import Indicator
from bayeslab.model.ranges import check_distribution
from bayeslab.model.roles import ParameterCells
from bayeslab.model.structure import Component
from bayeslab.reference import collapsed
from bayeslab.reference.collapsed import BlockPosterior, Density

type Estimator = Literal["ml", "map"]
type Conditionals = Callable[[Values], Sequence[Distribution]]
"""Returns some distributions given a batch of nodes, each of shape (nodes, entries)."""

IMPORTANCE = "by importance sampling"
_MOST_HELD = 200_000_000


class PairDensity(Protocol):
    @property
    def entries(self) -> list[tuple[str, int]]:
        """The name and the flat position of each of two entries."""

    def logp(self, first: Floats, second: Floats) -> Floats:
        """Return their joint log density on a grid, up to a constant: shape (second, first)."""


@dataclass(frozen=True)
class ComponentPosterior:
    """A mixture of conjugate blocks over weighted nodes of the outer variables.

    As it stands, the nodes are the states of discrete variables, and all is in closed form. A
    method for continuous outer variables is a subclass.
    """

    component: Component
    nodes: Values
    """The outer variables at each node."""
    weights: Floats
    log_evidence: float
    states: Values
    """Every combination of discrete states, those that the data rules out included."""

    method: ClassVar[str] = "closed form"

    @property
    def error(self) -> float | None:
        """The relative error estimate of a quadrature."""
        return None

    @property
    def log_evidence_error(self) -> float:
        """The standard error of the log evidence, where that comes from sampling."""
        return 0.0

    @property
    def effective_size(self) -> float:
        """How many independent draws the pool that `draw` takes from is worth, at the least."""
        return math.inf

    @property
    def integrals(self) -> int:
        """How many numerical integrals it took."""
        return 0

    @property
    def boundary_mass(self) -> Floats | None:
        """The part of each node's weight that lies at the rim of a grid."""
        return None

    def negligible_modes(self) -> list[tuple[float, Values]]:
        """Return the log share and the outer values, a batch of one, of modes with no nodes."""
        return []

    @property
    def pair_density(self) -> PairDensity | None:
        """The joint density of two entries, where a method has one to draw."""
        return None

    @cached_property
    @np.errstate(all="ignore")
    def blocks(self) -> list[BlockPosterior]:
        return collapsed.solve_blocks(self.component, self.nodes)

    @cached_property
    @np.errstate(all="ignore")
    def marginals(self) -> dict[str, Distribution]:
        """For each variable, the distribution of its entries, along one axis."""
        outer = {c.parameter.first.name: self._outer_marginal(c) for c in self.component.outer}
        return outer | self._block_marginals()

    def _outer_marginal(self, cells: ParameterCells) -> Distribution:
        name = cells.parameter.first.name
        values, count = (
            self.nodes[name].reshape(len(self.weights), -1),
            len(cells.scope.states[name]),
        )
        shares = np.array([np.bincount(cell, self.weights, count) for cell in values.T])
        return Indicator((shares / shares.sum(1, keepdims=True)).ravel())

    def _block_marginals(self) -> dict[str, Distribution]:
        return mixed_marginals(self.blocks, self.weights, self.boundary_mass)

    @np.errstate(all="ignore")
    def estimate(self, estimator: Estimator) -> Values:
        """Return each variable's ML or MAP value, without a batch axis; NaN where there is none."""
        blank = {
            name: np.full(cells.shape(position), np.nan)
            for cells in self.component.members
            for position, name in enumerate(cells.parameter.names)
        }
        observed = {n for f in self.component.observed if f.table.size for n in f.form.parameters}
        outer = [name for cells in self.component.outer for name in cells.parameter.names]
        names = [name for name in outer if estimator == "map" or name in observed]
        density = collapsed.at_block_modes if estimator == "map" else collapsed.profile_likelihood
        if (maxima := self._maxima(density) if names else {}) is None:
            return blank
        best = {name: maxima[name] for name in names}
        # The maximum of a block does not move with what the likelihood leaves out.
        typical = {name: self.nodes[name][[self.weights.argmax()]] for name in outer}
        # A search ends within rounding of a 0 that the likelihood sets as a bound.
        best = {k: np.where(np.abs(v) < 1e-13 * np.abs(typical[k]), 0, v) for k, v in best.items()}
        blocks = (
            collapsed.solve_blocks(self.component, typical | best) if self.nodes else self.blocks
        )
        for block in blocks:
            best |= block.ml() if estimator == "ml" else block.mode()
        return blank | {name: _unique(ties) for name, ties in best.items()}

    def _maxima(self, density: Density) -> Values | None:
        """Return a batch of all the outer values that tie for a density's maximum, if it has one.

        A value that the maximum leaves open is NaN.
        """
        logps = collapsed.evaluate(density, self.component, self.states)
        if not np.isfinite(best := float(logps.max())):
            return None
        tied = np.flatnonzero(logps >= best - 1e-12 * max(1, abs(best)))
        return {name: value[tied] for name, value in self.states.items()}

    def resolving(self, given: Conditionals, most: int) -> "ComponentPosterior":
        """Return the same on up to `most` nodes, so close that their mixture has no stairs."""
        return self

    def draw(self, size: int, rng: np.random.Generator) -> Values:
        """Return independent draws of every variable: shape (size, ...)."""
        nodes: Ints = np.zeros(size, np.intp)
        if self.nodes:
            nodes = rng.choice(len(self.weights), size, p=self.weights)
        return self.draw_at(nodes, rng)

    def draw_at(self, nodes: Ints, rng: np.random.Generator) -> Values:
        """Return a draw of every variable at each of some nodes: shape (nodes, ...)."""
        values = {name: value[nodes] for name, value in self.nodes.items()}
        for block in self.blocks:
            values |= block.draw(nodes, rng)
        return values

    def draw_given(self, outer: Values, rng: np.random.Generator) -> Values:
        """Return a batch of outer values, each with one draw of the blocks given it."""
        nodes = np.arange(len(next(iter(outer.values()))))
        with np.errstate(all="ignore"):
            blocks = collapsed.solve_blocks(self.component, outer)
        return outer | {name: value for b in blocks for name, value in b.draw(nodes, rng).items()}


def each_state(states: Values) -> list[Values]:
    """Return each of a batch of discrete states, as a batch of one."""
    count = max(map(len, states.values()), default=1)
    return [{name: value[[at]] for name, value in states.items()} for at in range(count)]


def at_state(state: Values, size: int) -> Values:
    """Return a batch of `size` copies of one discrete state."""
    return {name: value.repeat(size, axis=0) for name, value in state.items()}


def _unique(ties: Floats) -> Floats:
    """Return the value that a batch shares, and NaN where it has none."""
    is_shared = np.isclose(ties, ties[0], rtol=1e-5).all(0) & np.isfinite(ties[0])
    return np.where(is_shared, ties[0], np.nan)


def mixed_marginals(
    blocks: Sequence[BlockPosterior], weights: Floats, boundary_mass: Floats | None = None
) -> dict[str, Distribution]:
    """Return the marginals of the variables of some blocks, mixed over their nodes."""
    return {
        name: mixed(distribution, weights, boundary_mass)
        for block in blocks
        for name, distribution in block.marginals().items()
    }


def require_room(component: Component, nodes: int) -> None:
    cells = sum(math.prod(cells.shape()) for cells in component.members)
    where = component.members[0].parameter.prior.where if component.members else "the spec"
    limits.require_at_most(_MOST_HELD, nodes * cells, f"{where}: nodes times cells come to {{}}")


def require_valid_arguments(component: Component, typical: Values) -> None:
    """Refuse arguments that are out of range at a typical value, such as shares that miss 1."""
    for factor in component.outer_factors:
        if factor.form.kernel == "tally":
            factor.chunks.map(lambda f: check_distribution(f.likelihood, f.scope.given(typical)))
    for cells in component.outer:
        scope = cells.prior_scope
        check_distribution(cells.parameter.prior, scope.given(typical))


def impossible(component: Component) -> DataError:
    """Return the error for a component whose density is 0 everywhere."""
    factors = [factor for factor in component.observed if factor.table.size]
    for potential in component.potentials:
        return DataError(
            f"{potential.likelihood.where}: the density is 0 everywhere. Check that the potential "
            "has a finite value wherever the priors and the data allow."
        )
    if not factors:
        prior = component.members[0].parameter.prior
        return DataError(
            f"{prior.where}: the priors are impossible: no value gives them arguments in range."
        )
    columns = listing(f"'{factor.form.observation.key}'" for factor in factors)
    names = listing(cells.parameter.key for cells in component.outer)
    under = (
        f"under every hypothesis about {names}: each gives"
        if names
        else "under its likelihood, which gives"
    )
    return DataError(
        f"{factors[0].likelihood.where}: the data in {columns} is impossible {under} some row "
        "probability 0. Check the rows, or add a hypothesis that allows them all."
    )


def improper(component: Component, names: Collection[str], cause: str) -> ImproperError:
    """Return the error for some parameters. Flat ones are named in preference to others."""
    blamed = [c for c in component.members if set(c.parameter.names) & set(names)]
    blamed = [c for c in blamed if c.parameter.first.name in component.unnormalised] or blamed
    states = blamed[0].scope.states
    within = listing(f"{dim} is {states[dim][code]}" for dim, code in component.pinned.items())
    if not any(factor.table.size for factor in component.observed):
        cause = "no row of data bears on it"
    return ImproperError(
        f"{blamed[0].parameter.prior.where}: the posterior of "
        f"{listing(c.parameter.key for c in blamed)} is improper"
        f"{within and f' where {within}'}: {cause}. "
        f"Give {'them proper priors' if blamed[1:] else 'it a proper prior'}"
        f"{' with no potential' if component.potentials else ''}, or add data that settles it."
    )
