"""The posterior of one independent part of a model: a mixture, over nodes, of conjugate blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from bayeslab import limits
from bayeslab.arrays import Array, Floats, Ints, Values
from bayeslab.errors import DataError, UnsolvableError, listing
from bayeslab.exact import density
from bayeslab.exact.density import BlockPosterior
from bayeslab.exact.laws.base import Law
from bayeslab.exact.laws.composite import Mixture, joined, mixed
from bayeslab.exact.laws.continuous import Normal
from bayeslab.exact.laws.discrete import Indicator
from bayeslab.exact.laws.tabulated import Tabulated
from bayeslab.exact.optimum import best_nodes
from bayeslab.exact.outer import Plane, continuous_outer, discrete_nodes, require_solvable
from bayeslab.exact.quadrature import Integral, integrate
from bayeslab.exact.search import Peak, find_peaks
from bayeslab.plan.ranges import check_distribution
from bayeslab.plan.roles import Cells
from bayeslab.plan.structure import Part

_KEPT_IMPORTANCE = 1e-15
_FRINGE_IMPORTANCE = 1e-13
_MOST_WORK = 2_000_000_000
_MOST_HELD = 200_000_000


@dataclass(frozen=True)
class Sheet:
    """The integral over the continuous outer variables, at one state of the discrete ones."""

    plane: Plane
    peaks: Sequence[Peak]
    integral: Integral

    @property
    def log_mass(self) -> float:
        return float(special.logsumexp(self.integral.grid.log_mass))

    @cached_property
    def kept(self) -> Array:
        return self.integral.grid.importance > _KEPT_IMPORTANCE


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
            for block in self.blocks:
                laws |= {
                    k: mixed(law, self.weights, self.fringe) for k, law in block.marginals().items()
                }
        return laws

    def _outer_marginal(self, cells: Cells) -> Law:
        name = cells.parameter.first.name
        values = self.nodes[name].reshape(len(self.weights), -1)
        if cells.parameter.first.discrete:
            count = len(cells.scope.states[name])
            shares = np.array([np.bincount(cell, self.weights, count) for cell in values.T])
            return Indicator((shares / shares.sum(1, keepdims=True)).ravel())
        atoms = Mixture(Normal(values, np.zeros(())), self.weights[:, None], self.fringe)
        means, variances = atoms.mean(), atoms.var()
        axes = [axis for axis, (own, _) in enumerate(self.sheets[0].plane.axes) if own is cells]
        shares = special.softmax([sheet.log_mass for sheet in self.sheets])
        laws = [
            Tabulated(
                [
                    (share, sheet.integral.profiles[axis])
                    for share, sheet in zip(shares, self.sheets, strict=True)
                ],
                means[[cell]],
                variances[[cell]],
            )
            for cell, axis in enumerate(axes)
        ]
        return joined(laws, list(np.arange(len(laws))[:, None]))

    def estimate(self, method: Literal["ml", "map"]) -> Values:
        """The value of each variable, as floats without a batch axis; NaN where there is none."""
        part = self.part
        blank = {
            name: np.full(cells.shape(position), np.nan)
            for cells in part.members
            for position, name in enumerate(cells.parameter.names)
        }
        used = {
            name for factor in part.factors if factor.table.size for name in factor.form.parameters
        }
        outer: Values | None = {
            name: value[[self.weights.argmax()]] for name, value in self.nodes.items()
        }
        searched = bool(self.nodes) and (method == "map" or not used.isdisjoint(self.nodes))
        if searched:
            height = density.at_block_modes if method == "map" else density.profile_likelihood
            outer = best_nodes(
                height, part, self.all_states, [(s.plane, s.peaks) for s in self.sheets]
            )
        if outer is None:
            return blank
        values = dict(outer) if searched else {}
        if method == "ml":
            # The maximum of a block does not move with what the likelihood leaves open.
            outer = {
                k: np.where(np.isnan(v), self.nodes[k][self.weights.argmax()], v)
                if k not in used
                else v
                for k, v in outer.items()
            }
        with np.errstate(all="ignore"):
            for block in density.solve_blocks(part, outer) if self.nodes else self.blocks:
                values |= block.ml() if method == "ml" else block.mode()
        unique = {
            name: np.where(
                np.isclose(value, value[0], rtol=1e-5).all(0) & np.isfinite(value[0]),
                value[0],
                np.nan,
            )
            for name, value in values.items()
        }
        return blank | unique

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
        chosen = rng.choice(
            len(self.sheets), size, p=special.softmax([s.log_mass for s in self.sheets])
        )
        values = {name: np.empty((size, *v.shape[1:]), v.dtype) for name, v in self.nodes.items()}
        for number in np.unique(chosen):
            sheet, rows = self.sheets[number], np.flatnonzero(chosen == number)
            for name, value in sheet.plane.values(sheet.integral.draw(len(rows), rng)).items():
                values[name][rows] = value
        return values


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
    sheets = [sheet for sheet in map(_sheet, planes) if sheet]
    if not sheets:
        raise _impossible(part)
    grids = [(sheet.integral.grid, sheet.kept) for sheet in sheets]
    each = [
        s.plane.values(grid.points[kept]) for s, (grid, kept) in zip(sheets, grids, strict=True)
    ]
    nodes = {name: np.concatenate([values[name] for values in each]) for name in each[0]}
    log_mass = np.concatenate([grid.log_mass[kept] for grid, kept in grids])
    fringe = np.concatenate(
        [(g.rim | (g.importance < _FRINGE_IMPORTANCE))[kept] for g, kept in grids]
    )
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


def _sheet(plane: Plane) -> Sheet | None:
    def log_density(points: Floats) -> Floats:
        return plane.height(density.integrated, points) + plane.log_jacobian(points)

    with np.errstate(all="ignore"):
        if not (peaks := find_peaks(log_density, plane.scan())):
            return None
        try:
            most_nodes = max(4_000, _MOST_WORK // density.work(plane.part))
            return Sheet(plane, peaks, integrate(log_density, plane.links, peaks, most_nodes))
        except UnsolvableError as error:
            parameters = [cells.parameter for cells in continuous_outer(plane.part)]
            raise UnsolvableError(
                f"{parameters[0].prior.where}: quadrature over the posterior of "
                f"{listing(p.key for p in parameters)} does not converge: {error}. A tighter prior, "
                "or one whose range fits the likelihood, may mend it. `to_pymc` still builds the model."
            ) from None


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
