"""Finds a direction in which flat coefficients can move for ever, at no cost in density."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Array, Bools, Floats, Values
from bayeslab.common.errors import listing
from bayeslab.common.quantities import Quantity
from bayeslab.distributions.continuous import NORMAL
from bayeslab.distributions.flat import HALF_FLAT
from bayeslab.model.factor import Factor
from bayeslab.model.log_density import likelihood_terms, log_density
from bayeslab.model.normals import prior_as_factor
from bayeslab.model.probing import probe
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference.component import improper
from bayeslab.reference.conjugate.gaussian import NormalPosterior
from bayeslab.spec.algebra import affine_parts, is_affine
from bayeslab.spec.expression import Expr, parameters_in

_UNDETERMINED = "the data cannot determine it, since rows are too few or terms are collinear"
_SEPARATED = "the likelihood never falls as it grows in size, as when terms separate the outcomes"
_LARGEST_DESIGN = 50_000_000
_ROWS_A_ROUND = 500
_TOLERANCE = 1e-6
_PREDICTOR = "``"


def require_determined(component: Component, values: Values) -> None:
    """Refuse jointly Normal parameters whose precision is singular."""
    continuous = {name for cells in component.continuous_outer for name in cells.parameter.names}
    outer = {name: values[name] for cells in component.outer for name in cells.parameter.names}
    for block in component.normals:
        if not any(cells.parameter.prior.is_flat for cells in block.members):
            continue
        posterior = NormalPosterior.given(block, outer)
        rows = block.rows((*block.uses, *block.priors.values()), outer)
        is_sound = np.isfinite(rows.columns).all((1, 2))
        found = replace(posterior, data=rows).ml().items()
        is_open = {n: np.isnan(v).reshape(len(v), -1).any(1) & is_sound for n, v in found}
        means = (e for use in block.uses for k, e in use.form.arguments.items() if k != "sigma")
        slopes = (slope for use in block.uses for slope in use.form.slopes)
        is_curved = not continuous.isdisjoint(parameters_in(*means, *slopes))
        # A curve can saturate to within rounding at some values, and yet be determined there.
        is_exact = np.isposinf(posterior.log_evidence) | (not is_curved)
        if names := [n for n, each in is_open.items() if each.all() or (each & is_exact).any()]:
            raise improper(component, names, _UNDETERMINED)


def require_no_separation(component: Component, values: Values) -> None:
    """Refuse outer coefficients that are collinear or separate rows (Albert and Anderson 1984)."""
    space, rows = _cone(component, _flat_names(component), values)
    if not space.dim:
        return
    root = la.triangular_root(np.pad(rows, [(0, 0), (0, 1)]))
    is_free, cause = la.least_squares(root)[2].any(-1), _UNDETERMINED
    if not is_free.any():
        # On orthonormal columns, the tolerances do not depend on the units of the terms.
        spread = la.inverse(root[:-1, :-1])
        sizes = np.abs(spread @ _direction(rows @ spread)) * np.linalg.norm(rows, axis=0)
        is_free, cause = sizes > _TOLERANCE * sizes.max(), _SEPARATED
    if names := [v.name for v in space.variables if is_free[v.columns].any()]:
        entries = [e for v in space.variables for e in _entries(v.cells, is_free[v.columns])]
        if entries and not component.pinned:
            cause += f" (see {listing(entries)})"
        raise improper(component, names, cause)


def require_enough_groups(component: Component, values: Values) -> None:
    """Refuse a flat scale of non-centred effects that have under two degrees of freedom.

    The likelihood falls as the scale to the power of minus their number (Gelman 2006).
    """
    parameters, flat = [c.parameter for c in component.continuous_outer], _flat_names(component)
    scales = [p.first.name for p in parameters if p.prior.definition is HALF_FLAT]
    effects = [p.first.name for p in parameters if p.prior.definition is NORMAL and p.first.dims]
    in_priors = {name for c in component.members for name in c.parameter.prior.parameters}
    for scale, effect in itertools.product(scales, effects):
        if in_priors & {scale, effect} or values[scale][0].size > 1:
            continue
        traded = values | {scale: values[scale] * 2, effect: values[effect] / 2}
        before, after = (log_density((), component.factors, each) for each in (values, traded))
        if not (np.isfinite(before).any() and np.allclose(before, after, 1e-12, equal_nan=True)):
            continue
        space, rows = _cone(component, flat - {scale} | {effect}, values)
        for own in (v.columns for v in space.variables if v.name == effect):
            root = la.triangular_root(rows)
            root = np.nan_to_num(root / np.linalg.norm(root, axis=0))
            if np.linalg.matrix_rank(root, 1e-10) < 2 + np.linalg.matrix_rank(
                np.delete(root, own, 1), 1e-10
            ):
                raise improper(component, [scale], "there are too few groups to bound it")


def _entries(cells: ParameterCells, is_chosen: Bools) -> list[str]:
    """Return the labels of the chosen entries of a parameter, or none if all are chosen."""
    variable = cells.parameter.first
    if is_chosen.all():
        return []
    coords = tuple(cells.scope.states[dim] for dim in variable.dims)
    return list(itertools.compress(Quantity(variable.name, coords=coords).labels, is_chosen))


def _flat_names(component: Component) -> set[str]:
    return {c.parameter.first.name for c in component.outer if c.parameter.prior.is_flat}


def _cone(component: Component, free: set[str], values: Values) -> tuple[ParameterSpace, Floats]:
    """Return the coefficients among the `free` parameters, and rows of shape (count, dim).

    The likelihood stays above 0 along a direction whose product with no row is negative.
    """
    space, factors = _coefficients(component, free)
    size = space.dim * max(space.dim, sum(f.table.size for f in factors))
    if 0 < size <= _LARGEST_DESIGN and not component.is_on_workers:
        typical, units = {name: value[-1:] for name, value in values.items()}, np.eye(space.dim)
        directions = {v.name: units[:, v.columns].reshape(-1, *v.shape) for v in space.variables}
        bounds = (units[v.columns] for v in space.variables if v.cells.parameter.prior.bounds[0])
        chunks = (c for f in factors for c in (f.chunks.local if f.table.is_long else [f]))
        each = (rows for chunk in chunks for rows in _constraints(chunk, directions, typical))
        if np.isfinite(rows := np.vstack([units[:0], *bounds, *each])).all():
            return space, rows
    return ParameterSpace([]), np.zeros((0, 0))


def _coefficients(component: Component, free: set[str]) -> tuple[ParameterSpace, list[Factor]]:
    """Return the `free` coefficients and the Normal effects about them, and what uses these."""
    members, priors, names = [], [], set[str]()
    for cells in component.continuous_outer:
        prior = cells.parameter.prior
        is_effect = prior.definition is NORMAL and names & {*parameters_in(prior.arguments["mu"])}
        if cells.parameter.first.name in free or is_effect:
            members.append(cells)
            names.add(cells.parameter.first.name)
            priors += [prior_as_factor(cells)] if is_effect else []
    others = (c.parameter for c in component.members if c.parameter.first.name not in names)
    held = {name for parameter in others for name in parameter.prior.parameters}
    factors = [*component.factors, *priors]
    for factor in factors:
        form = factor.form
        if form.kernel == "normal":
            held.update(parameters_in(form.arguments["sigma"]))
            parts = [form.arguments["offset"], *form.slopes]
        elif form.kernel in ("vector", "potential"):
            held.update(form.parameters)
            parts = []
        else:
            parts = affine_parts(form.shared, names)
        held.update(parameters_in(*(part for part in parts if not is_affine(part, names - held))))
    names -= held
    space = ParameterSpace([cells for cells in members if cells.parameter.first.name in names])
    return space, [f for f in factors if f.table.size and names & set(f.form.parameters)]


def _constraints(factor: Factor, directions: Values, typical: Values) -> Iterator[Floats]:
    """Yield rows whose product with a direction is negative if the factor falls to 0 along it."""

    def design(function: Callable[[Values], Array]) -> Floats:
        columns = probe(lambda at: function(typical | at), directions)
        return -columns.reshape(-1, columns.shape[-1])[:, :-1]

    if factor.form.kernel == "normal":
        rows = design(factor.deviations_at)
        yield from (rows, -rows)
        return
    for part in affine_parts(factor.form.shared, directions):
        rows = design(lambda at, part=part: factor.scope.given(at).wide(part))  # type: ignore[misc]
        for sign in (1, -1):
            yield -sign * rows[~_levels_off(factor, part, sign, typical)]


def _levels_off(factor: Factor, predictor: Expr, sign: int, typical: Values) -> Bools:
    """Return whether each row's likelihood has a positive limit as a predictor runs to infinity."""
    factor = factor.with_column(predictor, _PREDICTOR)
    near, next_near, far, next_far = (
        likelihood_terms(factor, typical, {_PREDICTOR: np.full(factor.table.size, sign * size)})[0]
        for size in (40.0, 80.0, 1e30, 2e30)
    )
    # Far out a link may overflow, but there a location is beyond data of any size.
    return np.asarray(
        (np.abs(next_near - near) < _TOLERANCE) & ~(np.abs(next_far - far) > _TOLERANCE)
    )


def _direction(rows: Floats) -> Floats:
    """Return a direction whose product with no row is negative; zeros if there is none.

    It is a linear programme (Konis 2007), which takes in only the rows that turn out to bind.
    """
    # Imported here, since most fits never need it.
    from scipy.optimize import linprog

    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(lengths > 0, lengths, 1)
    total, binding = rows.sum(0), rows[:: 1 + len(rows) // _ROWS_A_ROUND]
    while True:
        found = linprog(-total, -binding, np.zeros(len(binding)), bounds=(-1, 1))
        if not found.success or -found.fun < 100 * _TOLERANCE:
            return np.zeros(len(total))
        margins = rows @ found.x
        if margins.min() > -_TOLERANCE:
            return np.asarray(found.x)
        binding = np.vstack([binding, rows[np.argsort(margins)[:_ROWS_A_ROUND]]])
