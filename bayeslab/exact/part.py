"""The posterior of one independent part of a model: a mixture, over nodes, of conjugate blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.errors import DataError, listing
from bayeslab.exact import density
from bayeslab.exact.density import BlockPosterior
from bayeslab.exact.laws.base import Law, existing
from bayeslab.exact.laws.composite import Mixture, WithMoments, joined, mixed
from bayeslab.exact.laws.continuous import Normal
from bayeslab.exact.laws.discrete import Indicator
from bayeslab.exact.laws.tabulated import Tabulated
from bayeslab.exact.optimum import best_nodes
from bayeslab.exact.outer import Plane, continuous_outer, discrete_nodes, require_solvable
from bayeslab.exact.resolution import resolving_nodes
from bayeslab.exact.sheet import Sheet, sheet_of
from bayeslab.plan.ranges import check_distribution
from bayeslab.plan.roles import Cells
from bayeslab.plan.structure import Part

_MOST_HELD = 200_000_000
_RESOLVING_NUMBERS = 20_000_000
_MOST_RESOLVING = 200_000


@dataclass(frozen=True)
class PartPosterior:
    part: Part
    nodes: Values
    """The outer variables at each node."""
    weights: Floats
    log_evidence: float
    sheets: Sequence[Sheet] = ()
    fringe: Floats | None = None
    all_states: Values = field(default_factory=dict)
    """Every combination of discrete states, those that the data rules out included."""

    @property
    def error(self) -> float | None:
        """The relative error estimate of the quadrature, if there is one."""
        return max((sheet.integral.error for sheet in self.sheets), default=None)

    @cached_property
    def blocks(self) -> list[BlockPosterior]:
        with np.errstate(all="ignore"):
            return density.solve_blocks(self.part, self.nodes)

    @cached_property
    def marginals(self) -> dict[str, Law]:
        laws = {
            cells.parameter.first.name: self._outer_marginal(cells) for cells in self.part.outer
        }
        with np.errstate(all="ignore"):
            within = _mixed_marginals(self.blocks, self.weights, self.fringe)
            if self.sheets and self.blocks:
                within = {
                    name: WithMoments(law, *within[name].moments())
                    for name, law in self._resolved_marginals().items()
                }
        return laws | within

    @cached_property
    def _shares(self) -> Floats:
        """Each sheet's part of the mass."""
        return np.asarray(special.softmax([sheet.log_mass for sheet in self.sheets]))

    def _resolved_marginals(self) -> dict[str, Law]:
        most = min(_MOST_RESOLVING, _RESOLVING_NUMBERS // density.work(self.part))
        found = [
            resolving_nodes(sheet, share, int(most * share))
            for sheet, share in zip(self.sheets, self._shares, strict=True)
            if share > np.finfo(float).eps
        ]
        blocks = density.solve_blocks(self.part, _concatenated([nodes for nodes, _ in found]))
        weights = np.concatenate([weights for _, weights in found])
        return _mixed_marginals(blocks, weights, np.zeros_like(weights))

    def _outer_marginal(self, cells: Cells) -> Law:
        name = cells.parameter.first.name
        values = self.nodes[name].reshape(len(self.weights), -1)
        if cells.parameter.first.discrete:
            count = len(cells.scope.states[name])
            shares = np.array([np.bincount(cell, self.weights, count) for cell in values.T])
            return Indicator((shares / shares.sum(1, keepdims=True)).ravel())
        atoms = Mixture(Normal(values, np.zeros(())), self.weights[:, None], self.fringe)
        axes = [axis for axis, (own, _) in enumerate(self.sheets[0].plane.axes) if own is cells]
        indices = np.min([sheet.tail_indices[axes] for sheet in self.sheets], axis=0)
        means, variances = existing(indices > 1, atoms.mean()), existing(indices > 2, atoms.var())
        laws = [
            Tabulated(
                [
                    (share, sheet.integral.profiles[axis])
                    for share, sheet in zip(self._shares, self.sheets, strict=True)
                ],
                means[[cell]],
                variances[[cell]],
            )
            for cell, axis in enumerate(axes)
        ]
        return joined(laws, list(np.arange(len(laws))[:, None]))

    @np.errstate(all="ignore")
    def estimate(self, method: Literal["ml", "map"]) -> Values:
        """The value of each variable, as floats without a batch axis; NaN where there is none."""
        blank = {
            name: np.full(cells.shape(position), np.nan)
            for cells in self.part.members
            for position, name in enumerate(cells.parameter.names)
        }
        if (best := self._best_outer(method)) is None:
            return blank
        # The maximum of a block does not move with what the likelihood leaves out.
        typical = {name: value[[self.weights.argmax()]] for name, value in self.nodes.items()}
        blocks = density.solve_blocks(self.part, typical | best) if self.nodes else self.blocks
        for block in blocks:
            best |= block.ml() if method == "ml" else block.mode()
        return blank | {name: _unique(ties) for name, ties in best.items()}

    def _best_outer(self, method: Literal["ml", "map"]) -> Values | None:
        """The outer variables that the method speaks of, at each maximum that ties."""
        observed = {n for f in self.part.factors if f.table.size for n in f.form.parameters}
        names = [name for name in self.nodes if method == "map" or name in observed]
        if not names:
            return {}
        height = density.at_block_modes if method == "map" else density.profile_likelihood
        best = best_nodes(height, self.part, self.all_states, self.sheets)
        return best and {name: best[name] for name in names}

    def draw(self, size: int, rng: np.random.Generator) -> Values:
        if not self.sheets:
            nodes: Ints = (
                rng.choice(len(self.weights), size, p=self.weights)
                if self.nodes
                else np.zeros(size, np.intp)
            )
            values, blocks = {name: value[nodes] for name, value in self.nodes.items()}, self.blocks
        else:
            values, nodes = self._draw_outer(size, rng), np.arange(size)
            with np.errstate(all="ignore"):
                blocks = density.solve_blocks(self.part, values)
        for block in blocks:
            values = values | block.draw(nodes, rng)
        return values

    def _draw_outer(self, size: int, rng: np.random.Generator) -> Values:
        chosen = rng.choice(len(self.sheets), size, p=self._shares)
        values = {name: np.empty((size, *v.shape[1:]), v.dtype) for name, v in self.nodes.items()}
        for number in np.unique(chosen):
            sheet, rows = self.sheets[number], np.flatnonzero(chosen == number)
            for name, value in sheet.plane.values(sheet.integral.draw(len(rows), rng)).items():
                values[name][rows] = value
        return values


def _unique(ties: Floats) -> Floats:
    """The value that a batch shares, and NaN where it has none."""
    is_shared = np.isclose(ties, ties[0], rtol=1e-5).all(0) & np.isfinite(ties[0])
    return np.where(is_shared, ties[0], np.nan)


def _mixed_marginals(
    blocks: Sequence[BlockPosterior], weights: Floats, fringe: Floats | None = None
) -> dict[str, Law]:
    return {
        name: mixed(law, weights, fringe)
        for block in blocks
        for name, law in block.marginals().items()
    }


def solve_part(part: Part) -> PartPosterior:
    require_solvable(part)
    states, count = discrete_nodes(part)
    if continuous_outer(part):
        return _by_quadrature(part, states, count)
    if not part.outer and not part.loose:
        with np.errstate(all="ignore"):
            blocks = density.solve_blocks(part, {})
        solved = PartPosterior(part, {}, np.ones(1), sum(float(b.log_evidence[0]) for b in blocks))
        if not math.isfinite(solved.log_evidence):
            raise _impossible(part)
        vars(solved)["blocks"] = blocks
        return solved
    log_mass = density.evaluate(density.integrated, part, states)
    if not np.isfinite(log_mass.max()):
        raise _impossible(part)
    possible = np.isfinite(log_mass)
    _require_room(part, int(possible.sum()))
    nodes = {name: value[possible] for name, value in states.items()}
    weights, evidence = special.softmax(log_mass[possible]), float(special.logsumexp(log_mass))
    return PartPosterior(part, nodes, weights, evidence, all_states=states)


def _by_quadrature(part: Part, states: Values, count: int) -> PartPosterior:
    planes = (Plane(part, {name: v[[node]] for name, v in states.items()}) for node in range(count))
    sheets = [sheet for sheet in map(sheet_of, planes) if sheet]
    if not sheets:
        raise _impossible(part)
    nodes = _concatenated([s.plane.values(s.integral.grid.points[s.kept]) for s in sheets])
    log_mass = np.concatenate([sheet.integral.grid.log_mass[sheet.kept] for sheet in sheets])
    fringe = np.concatenate([sheet.fringe for sheet in sheets])
    _require_room(part, len(log_mass))
    typical = {name: value[[log_mass.argmax()]] for name, value in nodes.items()}
    for factor in part.loose:
        if factor.form.kernel == "tally":
            check_distribution(factor.likelihood, factor.scope.given(typical))
    for cells in part.outer:
        check_distribution(
            cells.parameter.prior, cells.scope.along(cells.parameter.first.own).given(typical)
        )
    evidence = float(special.logsumexp([sheet.log_mass for sheet in sheets]))
    return PartPosterior(
        part, nodes, special.softmax(log_mass), evidence, sheets, fringe.astype(float)
    )


def _concatenated(batches: Sequence[Values]) -> Values:
    return {name: np.concatenate([values[name] for values in batches]) for name in batches[0]}


def _require_room(part: Part, nodes: int) -> None:
    cells = sum(math.prod(cells.shape()) for cells in part.members)
    where = part.members[0].parameter.prior.where if part.members else "the spec"
    limits.require_at_most(_MOST_HELD, nodes * cells, f"{where}: nodes times cells come to {{}}")


def _impossible(part: Part) -> DataError:
    factors = [factor for factor in part.factors if factor.table.size]
    if not factors:
        prior = part.members[0].parameter.prior
        return DataError(
            f"{prior.where}: the priors are impossible: no value gives them arguments in range."
        )
    columns = listing(f"'{factor.form.observation.key}'" for factor in factors)
    names = listing(cells.parameter.key for cells in part.outer)
    under = (
        f"under every hypothesis about {names}: each gives"
        if names
        else "under its likelihood, which gives"
    )
    return DataError(
        f"{factors[0].likelihood.where}: the data in {columns} is impossible {under} some row "
        "probability 0. Check the rows, or add a hypothesis that allows them all."
    )
