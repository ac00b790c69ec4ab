"""Integrates out effects that are independent from group to group, given the other parameters.

Each group has its own rule of adaptive quadrature (Liu and Pierce 1994), centred and scaled by
Newton's method. Its nodes are shifted at random, which makes the integral unbiased however far the
group is from Normal, so that what error is left shows in the spread of the replicates.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Values, compact
from bayeslab.common.grouping import Grouping
from bayeslab.model.factor import Factor
from bayeslab.model.log_density import likelihood_terms, prior_terms
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace, VariableSpace
from bayeslab.model.structure import Component
from bayeslab.reference.importance.sample import Conditional, resampled
from bayeslab.spec.expression import Dim, Expr, parameters_in, refs_to

_NODES = {1: 12, 2: 9, 3: 7}
"""Along each axis, by the number of values that a group has."""
_REACH = 2.2


@dataclass(frozen=True)
class GroupEffects:
    members: tuple[ParameterCells, ...]
    """Parameters with the same index. A group is one cell of them all."""
    factors: tuple[Factor, ...]
    start: tuple[Floats, Floats] | None = None
    """Each group's typical centre and root: shapes (1, groups, width) and (..., width, width)."""

    @cached_property
    def size(self) -> int:
        return self.members[0].size

    @cached_property
    def space(self) -> ParameterSpace:
        return ParameterSpace(self.members)

    @cached_property
    def width(self) -> int:
        return self.space.dim // self.size

    @cached_property
    def work(self) -> int:
        rows = self.space.dim + sum(factor.table.size for factor in self.factors)
        return int(rows * (_NODES[self.width] ** self.width + 6 * self.width))

    @cached_property
    def _groupings(self) -> list[Grouping]:
        def grouping(factor: Factor) -> Grouping:
            cells = next(c for c in self.members if c.parameter.names[-1] in factor.form.parameters)
            return Grouping(cells.of_rows(factor.form.shared, factor.scope), self.size)

        return [grouping(factor) for factor in self.factors]

    def _terms(self, outer: Values, z: Floats) -> tuple[Floats, Values]:
        """Return each group's log density, and the values, at z: (batch, nodes, groups, width)."""
        batch, nodes = z.shape[:2]
        values = {name: value.repeat(nodes, axis=0) for name, value in outer.items()}
        logp, column = np.zeros((batch * nodes, self.size)), 0
        for variable in self.space.variables:
            width = math.prod(variable.shape) // self.size
            own = z[..., column : column + width].reshape(batch * nodes, *variable.shape)
            transform, column = variable.transform(values), column + width
            values[variable.name] = transform.constrain(own)
            logp += transform.log_jacobian(own).reshape(*logp.shape, -1).sum(-1)
        for cells in self.members:
            logp += prior_terms(cells, values)
        for factor, grouping in zip(self.factors, self._groupings, strict=True):
            logp += grouping.sum(likelihood_terms(factor, values))
        return np.where(logp < np.inf, logp, -np.inf).reshape(z.shape[:3]), values

    @cached_property
    def _stencil(self) -> Floats:
        """The centre, then a step each way along each axis and along each pair of axes."""
        axes = np.eye(self.width)
        steps = np.vstack([axes, *map(sum, itertools.combinations(axes, 2))])
        return np.vstack([np.zeros(self.width), steps, -steps])

    def _first_guess(self, outer: Values, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Return a centre and a root for each group: the typical ones, or else the prior's own.

        A tight prior with heavy tails is a spike, which no search from afar would find.
        """
        guesses = [self.start or (np.zeros(()), np.eye(self.width))]
        if self._has_scalar_priors:
            quartiles = np.stack(
                [_prior_quartiles(v, outer) * np.ones(shape[:2]) for v in self.space.variables], -1
            )
            guesses.append(
                (quartiles[1], (quartiles[2] - quartiles[0])[..., None] * np.eye(self.width))
            )
        centres = np.stack([np.broadcast_to(centre, shape) for centre, _ in guesses], axis=1)
        roots = np.stack(
            [np.broadcast_to(root, (*shape, self.width)) for _, root in guesses], axis=1
        )
        log_masses = self._terms(outer, centres)[0] + _log_volumes(roots)
        best = np.nan_to_num(log_masses, nan=-np.inf).argmax(1)[:, None, :, None]
        return np.take_along_axis(centres, best, 1)[:, 0], np.take_along_axis(
            roots, best[..., None], 1
        )[:, 0]

    @cached_property
    def _has_scalar_priors(self) -> bool:
        """Whether each value of a group has a prior of its own, which mentions no other."""
        names = {variable.name for variable in self.space.variables}
        parents = {name for cells in self.members for name in cells.parameter.prior.parameters}
        is_scalar = not any(cells.parameter.first.own for cells in self.members)
        return is_scalar and len(self.members) == self.width and names.isdisjoint(parents)

    def _laplace(self, outer: Values, tolerance: float, steps: int = 8) -> tuple[Floats, Floats]:
        """Return each group's mode, and a root of its covariance there, for each of a batch."""
        shape = (max(map(len, outer.values())), self.size, self.width)
        centre, root = self._first_guess(outer, shape)
        last, last_logp, active = centre.copy(), np.full(shape[:2], -np.inf), np.arange(shape[0])
        for _ in range(steps):
            here, basis = centre[active], root[active]
            some = {name: value[active] for name, value in outer.items()}
            logps, _ = self._terms(some, _placed(here, basis, self._stencil[:, None]))
            move, rescaling = _newton_step(np.moveaxis(logps, 1, -1), self.width)
            is_worse = (logps[:, 0] < last_logp[active] - 1)[..., None]
            centre[active] = np.where(
                is_worse, (here + 3 * last[active]) / 4, here + la.times(basis, move)
            )
            root[active] = np.where(is_worse[..., None], basis, basis @ rescaling)
            last[active] = np.where(is_worse, last[active], here)
            last_logp[active] = np.where(is_worse[..., 0], last_logp[active], logps[:, 0])
            change = np.abs(move).max(-1) + np.abs((rescaling**2).sum(-2) - 1).max(-1)
            if not len(active := active[(is_worse[..., 0] | (change > tolerance)).any(1)]):
                break
        return centre, root

    def _rule(
        self, outer: Values, shifts: Floats | float, tolerance: float
    ) -> tuple[Floats, Floats, Values]:
        """Return the log integral, each node's share of its group's, and the values there."""
        centre, root = self._laplace(outer, tolerance)
        count = _NODES[self.width]
        corners = np.indices([count] * self.width).reshape(self.width, -1).T[:, None]
        levels = (corners + shifts) / count
        # Quantiles of a t with 2 degrees of freedom, whose tails reach further than any group's.
        spread = 2 * levels * (1 - levels)
        logp, values = self._terms(
            outer, _placed(centre, root, _REACH * (2 * levels - 1) / np.sqrt(spread))
        )
        logp += (np.log(_REACH / count) - 1.5 * np.log(spread)).sum(-1)
        top = logp.max(1, keepdims=True)
        masses = np.exp(logp - top)
        totals = masses.sum(1, keepdims=True)
        # Nodes that round to one number would make a spike out of nothing.
        is_resolved = (np.abs(root).max(-1) > 1e-12 * np.abs(centre)).all(-1)
        volumes = np.where(is_resolved, _log_volumes(root), -np.inf)
        constant = sum(factor.table.constant for factor in self.factors)
        return ((top + np.log(totals))[:, 0] + volumes).sum(1) + constant, masses / totals, values

    @np.errstate(all="ignore")
    def started_at(self, outer: Values) -> "GroupEffects":
        return replace(self, start=self._laplace(outer, 0.01, steps=60))

    def approximate(self, outer: Values) -> Floats:
        return self._rule(outer, 0.5, 0.1)[0]

    def condition(self, outer: Values, draws: int, rng: np.random.Generator) -> Conditional:
        batch = max(map(len, outer.values()))
        shifts = rng.uniform(1e-9, 1 - 1e-9, (batch, 1, self.size, self.width))
        logp, shares, values = self._rule(outer, shifts, 1.0)
        given, shares = Conditional(logp), np.nan_to_num(shares)
        picks = resampled(shares, draws, rng)[..., None]
        for variable in self.space.variables:
            name, value = variable.name, values[variable.name]
            nodes = np.where(shares[..., None] > 0, value.reshape(*shares.shape, -1), 0)
            mean = np.einsum("bng,bnge->bge", shares, nodes)
            variance = np.einsum("bng,bnge->bge", shares, np.square(nodes - mean[:, None]))
            given.draws[name] = np.take_along_axis(nodes, picks, 1).reshape(
                batch, draws, *value.shape[1:]
            )
            given.means[name], given.variances[name] = (
                mean.reshape(batch, -1),
                variance.reshape(batch, -1),
            )
        return given


def _prior_quartiles(variable: VariableSpace, outer: Values) -> Floats:
    """Return the unconstrained quartiles of each cell's prior: shape (3, batch, cells)."""
    arguments = {name: compact(value) for name, value in variable.cells.prior(outer).items()}
    quartiles = variable.cells.parameter.prior.definition(arguments).ppf(
        np.reshape([0.25, 0.5, 0.75], (3, 1, 1))
    )
    cells = np.broadcast_to(quartiles, (*quartiles.shape[:2], variable.cells.size))
    free = variable.transform(outer).unconstrain(cells.reshape(3, -1, *variable.shape))
    return free.reshape(3, -1, variable.cells.size)


def _log_volumes(roots: Floats) -> Floats:
    return np.log(np.abs(roots[..., 0, 0] if roots.shape[-1] == 1 else np.linalg.det(roots)))


def _placed(centre: Floats, root: Floats, standard: Floats) -> Floats:
    """Return centre + root @ standard, with an axis of nodes after that of the batch."""
    columns = (
        root[:, None, ..., axis] * standard[..., axis, None] for axis in range(root.shape[-1])
    )
    return np.asarray(sum(columns, centre[:, None]))


def _newton_step(logps: Floats, width: int) -> tuple[Floats, Floats]:
    """Return the move and the new basis, in units of the old, from log densities on a stencil."""
    ahead, behind = np.split(logps[..., 1:], 2, axis=-1)
    slope, second = (ahead - behind)[..., :width] / 2, 2 * logps[..., :1] - ahead - behind
    is_finite = np.isfinite(second).all(-1)[..., None]
    slope, second = np.where(is_finite, slope, 0), np.where(is_finite, second, 0)
    if width == 1:
        strengths, axes = second, np.ones((*second.shape, 1))
    else:
        curvature = second[..., :width, None] * np.eye(width)
        rows, columns = np.triu_indices(width, 1)
        curvature[..., columns, rows] = (
            second[..., width:] - second[..., rows] - second[..., columns]
        ) / 2
        strengths, axes = np.linalg.eigh(curvature)
    # Beside a wall the basis shrinks. Where even the centre is impossible, nothing can be learnt.
    unmeasured = np.where(np.isfinite(logps[..., :1]), 16.0, 1.0)
    strengths = np.where(is_finite, np.maximum(np.abs(strengths), 0.04), unmeasured)
    move = la.times(axes, la.times(axes.mT, slope) / strengths)
    return move, axes / np.sqrt(np.minimum(strengths, 1e8))[..., None, :]


def group_effects(component: Component) -> GroupEffects | None:
    """Return the largest set of outer parameters that are independent from group to group."""
    indices = dict.fromkeys(
        c.parameter.first.index for c in component.continuous_outer if c.size > 1
    )
    found = [each for index in indices if (each := _indexed_by(component, index))]
    return max(found, key=lambda effects: effects.space.dim, default=None)


def _indexed_by(component: Component, index: tuple[str, ...]) -> GroupEffects | None:
    members = tuple(c for c in component.continuous_outer if c.parameter.first.index == index)
    names = {name for cells in members for name in cells.parameter.names}
    factors = tuple(f for f in component.outer_factors if names & set(f.form.parameters))

    def cells_in(expressions: Sequence[Expr]) -> Iterator[tuple[object, ...]]:
        return (ref.indices[: len(index)] for name in names for ref in refs_to(name, *expressions))

    spanned = {dim for factor in factors for dim in factor.form.spanned}
    if any(c.parameter.prior.ordered for c in members) or any(
        Dim(dim) in cell for f in factors for cell in cells_in(f.form.shared) for dim in spanned
    ):
        return None
    is_used_elsewhere = names & mentioned_outside(component, members)
    has_one_group_a_row = all(len(set(cells_in(factor.form.shared))) == 1 for factor in factors)
    is_picked_by_a_state = any(
        parameters_in(*ref.indices)
        for f in factors
        for name in names
        for ref in refs_to(name, *f.form.shared)
    )
    priors = [expr for cells in members for expr in cells.parameter.prior.arguments.values()]
    has_own_parents = set(cells_in(priors)) <= {tuple(map(Dim, index))}
    effects = GroupEffects(members, factors)
    is_separable = (
        has_one_group_a_row and has_own_parents and not (is_used_elsewhere or is_picked_by_a_state)
    )
    has_others = len(members) < len(component.continuous_outer)
    return effects if is_separable and has_others and effects.width in _NODES else None


def mentioned_outside(component: Component, members: Sequence[ParameterCells]) -> set[str]:
    """Return the parameters that the blocks' observations and the priors of all others mention."""
    others = (cells for cells in component.members if all(cells is not each for each in members))
    in_priors = {name for cells in others for name in cells.parameter.prior.parameters}
    return in_priors | {
        name for block in component.blocks for use in block.uses for name in use.form.parameters
    }
