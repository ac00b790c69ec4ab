"""Parameters that no family packs, as pieces of the packed model: outer variables and Normals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from scipy import special

from bayeslab.arrays import Floats, Values
from bayeslab.links import BOUND_ARGUMENTS, Link
from bayeslab.plan.factor import log_likelihood
from bayeslab.plan.normals import Normals, Rows, eliminate, prior_as_factor
from bayeslab.plan.roles import Cells
from bayeslab.sampling.centring import Parametrisation, is_hierarchical, placed, uncentred
from bayeslab.sampling.families.base import Terms, times
from bayeslab.sampling.tensors import DataScope, data, interpret, row_density, unnamed
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import ONE, Expr, parameters_in
from bayeslab.spec.syntax import Number, number


def _bounds(cells: Cells) -> list[Expr | None]:
    prior = cells.parameter.prior
    bounds: list[Expr] = [number(end) for end in prior.signature.support[0].bounds]
    for name, side in BOUND_ARGUMENTS.items():
        bounds[side] = prior.arguments.get(name, bounds[side])
    return [None if isinstance(end, Number) and np.isinf(end.value) else end for end in bounds]


def _constrained(u: Tensor, cells: Cells, scope: Scope) -> tuple[Tensor, Tensor]:
    """A value within the prior's support, and the log Jacobian of getting there."""
    lower, upper = (end and scope.wide(end) for end in _bounds(cells))
    xp = scope.xp
    if lower is None and upper is None:
        return u, 0 * u
    if lower is None or upper is None:
        return (lower + xp.exp(u), u) if upper is None else (upper - xp.exp(-u), -u)
    share = special.expit(u) if xp is np else pt.sigmoid(u)
    return lower + (upper - lower) * share, xp.log(upper - lower) - abs(u) - 2 * xp.log1p(
        xp.exp(-abs(u))
    )


def typical_value(cells: Cells, typical: Values) -> tuple[Floats, Floats]:
    """An outer variable's value for a start, with a batch axis, and that on the unbounded scale."""
    prior = cells.parameter.prior
    if cells.parameter.first.discrete:
        return cells.prior(typical)["p"].argmax(-1).reshape(1, *cells.shape()), np.zeros(0)
    scope = cells.prior_scope.flattened().given(typical)
    arguments = {
        name: pt.constant(np.array(value[0])) for name, value in scope.arguments(prior).items()
    }
    [[centre]] = interpret([support_point(unnamed(prior, arguments))], [], [[]])
    ends = [
        np.full(scope.shape, sign * np.inf) if e is None else scope.wide(e)[0]
        for sign, e in zip((-1, 1), _bounds(cells), strict=True)
    ]
    links = [Link(*pair) for pair in zip(*ends, strict=True)]
    u = np.array(
        [link.free(x) for link, x in zip(links, np.broadcast_to(centre, scope.shape), strict=True)]
    )
    u = np.where(np.isfinite(u), u, 0)
    return _constrained(u[None], cells, scope)[0].reshape(1, *cells.shape()), u


@dataclass(frozen=True)
class Singles:
    """All such parameters of a model, parents first.

    The coordinates of those that are `whitened` are mixed by a fixed matrix.
    """

    members: Sequence[Cells]
    centre: Floats
    spread: Floats
    masks: Mapping[str, Floats] = field(default_factory=dict)
    """For a Normal in a hierarchy, which of its cells are non-centred."""
    whitened: Mapping[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)
    """For a parameter, an origin, a matrix, and the coordinates that the matrix multiplies."""
    log_volume: float = 0.0
    constant: float = 0.0

    def _walk(self, z: Tensor, values: dict[str, Tensor], *, symbolic: bool) -> list[Terms]:
        terms, start = [], 0
        lift: Any = data if symbolic else np.asarray
        for cells in self.members:
            name, size, prior = (
                cells.parameter.first.name,
                int(np.prod(cells.shape())),
                cells.parameter.prior,
            )
            flat = cells.scope.along(cells.parameter.first.own).flattened()
            scope = DataScope.of(flat, values) if symbolic else flat.given(values)
            if name in self.whitened:
                origin, matrix, places = map(lift, self.whitened[name])
                u = origin + times(matrix, z[..., places])
            else:
                u = z[..., lift(np.arange(start, start + size))]
            start += size
            if name in self.masks:
                location, scale = (scope.wide(prior.arguments[key]) for key in ("mu", "sigma"))
                x, jacobian = placed(u, location, scale, lift(self.masks[name]), scope.xp)
            else:
                x, jacobian = _constrained(u, cells, scope)
            if not symbolic:
                values[name] = x.reshape(len(x), *cells.shape())
                continue
            shape = cells.shape()
            values[name] = (
                x[0]
                if not shape
                else x
                if len(shape) == 1
                else x.reshape(data(shape), ndim=len(shape))
            )
            if prior.name in ("Normal", "MvNormal"):
                factor = prior_as_factor(cells)
                density = log_likelihood(
                    factor, DataScope.of(factor.scope, values), row_density
                ).sum() + data(factor.table.constant)
            else:
                density = row_density(prior, scope.arguments(prior), x)
            terms.append(Terms(density, pt.zeros(()), jacobian))
        return terms

    def terms(self, z: Tensor, values: dict[str, Tensor]) -> Terms:
        prior, _, jacobian = (
            sum(term.sum() for term in kind)
            for kind in zip(*self._walk(z, values, symbolic=True), strict=True)
        )
        return Terms(prior, pt.zeros(()), jacobian + data(self.log_volume))

    def values(self, z: Floats, outer: Values) -> Values:
        values = dict(outer)
        self._walk(z, values, symbolic=False)
        return values


def singles(
    members: Sequence[Cells],
    normals: Sequence[Normals],
    starts: Values,
    typical: Values,
    choice: Parametrisation,
) -> Singles:
    """`starts` has the unbounded start of each outer variable; Normals start at a ridge fit."""
    sizes = {cells.parameter.first.name: int(np.prod(cells.shape())) for cells in members}
    places = dict(
        zip(
            sizes,
            np.split(np.arange(sum(sizes.values())), np.cumsum([*sizes.values()])[:-1]),
            strict=True,
        )
    )
    centre, spread = np.zeros(sum(sizes.values())), np.full(sum(sizes.values()), 0.5)
    for name, start in starts.items():
        centre[places[name]] = start
    masks, whitened, log_volume = {}, {}, 0.0
    for block in normals:
        observed = block.rows(block.uses, typical)
        rest, precision, line, _ = block.with_priors(observed, typical)
        root = np.linalg.qr(np.pad(rest[0], [(0, 1), (0, 0)]), mode="r")
        origin = np.linalg.solve(root[:-1, :-1], root[:-1, -1]) if block.width else np.zeros(0)
        fixed = []
        for cells in block.members:
            name = cells.parameter.first.name
            if (
                is_hierarchical(cells)
                and cells.parameter.prior.name == "Normal"
                and (cells is block.local or sizes[name] > 1)
            ):
                masks[name] = _mask(block, cells, observed, choice)
            if cells is block.local:
                own = masks.get(name, np.zeros(sizes[name]))
                centre[places[name]] = (line[0, :, -1] - line[0, :, :-1] @ origin) * (1 - own)
                spread[places[name]] = np.where(own, 0.5, precision[0] ** -0.5)
            elif name in masks:
                centre[places[name]] = origin[block.shared[name]] * (1 - masks[name])
            else:
                fixed.append(name)
        if fixed:
            unknowns = np.concatenate(
                [np.arange(block.width)[block.shared[name]] for name in fixed]
            )
            basis = np.zeros((block.width, len(unknowns)))
            basis[unknowns] = np.linalg.inv(np.linalg.qr(root[:, unknowns], mode="r"))
            log_volume += np.linalg.slogdet(basis[unknowns])[1]
            coordinates = np.concatenate([places[name] for name in fixed])
            whitened |= {
                name: (origin[block.shared[name]], basis[block.shared[name]], coordinates)
                for name in fixed
            }
    return Singles(members, centre, spread, masks, whitened, log_volume)


def _mask(block: Normals, cells: Cells, observed: Rows, choice: Parametrisation) -> Floats:
    size = int(np.prod(cells.shape()))
    if cells is not block.local:
        return uncentred(np.full(size, np.nan), np.full(size, np.nan), choice)
    rest, precision, line = (part[0] for part in eliminate(observed.columns, observed.cells, size))
    shared = (
        np.linalg.lstsq(rest[:, :-1], rest[:, -1], rcond=1e-10)[0] if block.width else np.zeros(0)
    )
    # Where the noise is itself a parameter, the residuals say how far its start is off.
    rows = sum(use.table.sums["rows"].sum() for use in block.uses)
    is_unknown = any(parameters_in(use.form.arguments.get("sigma", ONE)) for use in block.uses)
    squares = np.square(rest[:, -1] - rest[:, :-1] @ shared).sum()
    noise = (squares / (rows - size) if rows > size else np.inf) if is_unknown else 1.0
    return uncentred(line[:, -1] - line[:, :-1] @ shared, noise / precision, choice)
