"""Where the parameters that no family packs start, and the coordinates that suit them.

An outer variable starts in the middle of its prior. Normals start at a ridge fit given those
starts, whose triangular factor also rotates them, as in the QR form of a regression.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.links import Link
from bayeslab.plan.normals import Normals, Rows, eliminate
from bayeslab.plan.roles import Cells
from bayeslab.sampling.centring import Parametrisation, is_hierarchical, uncentred
from bayeslab.sampling.coordinates import Coordinates
from bayeslab.sampling.singles import Rotation, Single, Singles, bounds, constrained, flat_scope
from bayeslab.sampling.tensors import interpret, unnamed
from bayeslab.spec.expression import ONE, parameters_in

_SPREAD = 0.5


def typical_values(outer: Sequence[Cells]) -> tuple[Values, Values]:
    """Each outer variable's start, with a batch axis; and the continuous ones' unbounded form."""
    typical: Values = {}
    starts: Values = {}
    for cells in outer:
        name = cells.parameter.first.name
        if cells.parameter.first.discrete:
            value = cells.prior(typical)["p"].argmax(-1)
        else:
            starts[name] = _prior_middle(cells, typical)
            value, _ = constrained(starts[name][None], cells, flat_scope(cells).given(typical))
        typical[name] = value.reshape(1, *cells.shape())
    return typical, starts


def _prior_middle(cells: Cells, typical: Values) -> Floats:
    prior, scope = cells.parameter.prior, flat_scope(cells).given(typical)
    arguments = {k: pt.constant(np.array(v[0])) for k, v in scope.arguments(prior).items()}
    [[middle]] = interpret([support_point(unnamed(prior, arguments))], [], [[]])
    lower, upper = (
        np.full(scope.shape, infinity) if end is None else scope.wide(end)[0]
        for infinity, end in zip((-np.inf, np.inf), bounds(cells), strict=True)
    )
    each = zip(lower, upper, np.broadcast_to(middle, scope.shape), strict=True)
    return np.nan_to_num([Link(low, high).free(x) for low, high, x in each], posinf=0, neginf=0)


def singles(
    members: Sequence[Cells],
    normals: Sequence[Normals],
    starts: Values,
    typical: Values,
    choice: Parametrisation,
) -> Singles:
    by_name, size = {}, 0
    for cells in members:
        places = np.arange(size, size := size + math.prod(cells.shape()))
        by_name[cells.parameter.first.name] = Single(cells, places)
    coordinates = Coordinates(np.zeros(size), np.full(size, _SPREAD))
    for name, start in starts.items():
        coordinates.centre[by_name[name].places] = start
    for block in normals:
        own = [by_name[name] for name in block.shapes]
        by_name |= {each.name: each for each in _placed(block, own, typical, choice, coordinates)}
    is_correlated = sum(start.size for start in starts.values()) > 1 or any(
        block.local and block.width > 1 for block in normals
    )
    return Singles(list(by_name.values()), coordinates, is_correlated)


def _placed(
    block: Normals,
    members: list[Single],
    typical: Values,
    choice: Parametrisation,
    coordinates: Coordinates,
) -> list[Single]:
    """The members of a block with their form chosen. Their part of `coordinates` is filled in."""
    observed = block.rows(block.uses, typical)
    (rest,), (precision,), (line,), _ = block.with_priors(observed, typical)
    root = np.linalg.qr(np.pad(rest, [(0, 1), (0, 0)]), mode="r")
    origin = np.linalg.solve(root[:-1, :-1], root[:-1, -1])
    placed, rotated = [], []
    for single in members:
        is_local = single.cells is block.local
        mask = _uncentred_cells(single, block, observed, choice)
        if mask is None and not is_local:
            rotated.append(single)
            continue
        is_centred = np.ones(len(single.places), dtype=bool) if mask is None else mask == 0
        fit = line[:, -1] - line[:, :-1] @ origin if is_local else origin[block.shared[single.name]]
        coordinates.centre[single.places[is_centred]] = fit[is_centred]
        if is_local:
            coordinates.spread[single.places[is_centred]] = precision[is_centred] ** -0.5
        placed.append(replace(single, is_uncentred=mask))
    if not rotated:
        return placed
    unknowns = np.r_[*(block.shared[single.name] for single in rotated)]
    basis = np.zeros((block.width, len(unknowns)))
    basis[unknowns] = np.linalg.inv(np.linalg.qr(root[:, unknowns], mode="r"))
    places = np.concatenate([single.places for single in rotated])
    placed = [
        _tilted(single, observed, line, basis, places) if single.cells is block.local else single
        for single in placed
    ]
    for single in rotated:
        own = block.shared[single.name]
        placed.append(replace(single, rotation=Rotation(origin[own], basis[own], places)))
    return placed


def _uncentred_cells(
    single: Single, block: Normals, observed: Rows, choice: Parametrisation
) -> Floats | None:
    """Which cells are measured from their prior; `None` unless they are groups of a hierarchy."""
    cells = single.cells
    if not (is_hierarchical(cells) and cells.parameter.prior.name == "Normal"):
        return None
    if cells is block.local:
        return uncentred(*_own_estimates(block, observed, cells.size), choice)
    unknown = np.full(len(single.places), np.nan)
    return uncentred(unknown, unknown, choice) if len(unknown) > 1 else None


def _tilted(local: Single, observed: Rows, line: Floats, basis: Floats, places: Ints) -> Single:
    """Centred group effects, measured from where the shared coefficients put them."""
    slopes = line[:, :-1]
    if local.is_uncentred is not None:
        # The spread between groups is unknown, but a centred group's own data outweighs it.
        (by_data,) = eliminate(observed.columns, observed.cells, local.cells.size)[2]
        slopes = np.where(local.is_uncentred[:, None], 0, np.nan_to_num(by_data[:, :-1]))
    if not slopes.any():
        return local
    return replace(local, tilt=Rotation(np.zeros(len(slopes)), -slopes @ basis, places))


def _own_estimates(block: Normals, observed: Rows, groups: int) -> tuple[Floats, Floats]:
    """Each local cell as its data alone would put it, and the variance of that."""
    (rest,), (precision,), (line,) = eliminate(observed.columns, observed.cells, groups)
    shared = np.linalg.lstsq(rest[:, :-1], rest[:, -1], rcond=1e-10)[0]
    noise = 1.0
    if any(parameters_in(use.form.arguments.get("sigma", ONE)) for use in block.uses):
        # The noise is itself a parameter, and the residuals say how far off its start is.
        freedom = sum(use.table.sums["rows"].sum() for use in block.uses) - groups
        squares = np.square(rest[:, -1] - rest[:, :-1] @ shared).sum()
        noise = squares / freedom if freedom > 0 else np.inf
    return line[:, -1] - line[:, :-1] @ shared, noise / precision
