"""Where the parameters outside conjugate blocks start, and the coordinates that suit them.

An outer variable starts in the middle of its prior. Normals start at a ridge fit given those
starts, whose triangular factor also rotates them, as in the QR form of a regression.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point

from bayeslab.backend.centring import Parametrisation, PseudoObservations, has_funnel
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.pymc_distributions import pymc_dist
from bayeslab.backend.tensors import interpret
from bayeslab.backend.unpacked import (
    AffineMap,
    UnpackedParameter,
    UnpackedParameters,
    flat_scope,
)
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.model.normals import Normals, Rows, eliminate
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.spec.expression import ONE, parameters_in

_SPREAD = 0.5


def typical_values(outer: Sequence[ParameterCells]) -> tuple[Values, Values]:
    """Return each outer variable's start, with a batch axis, and the same unconstrained."""
    typical: Values = {}
    starts: Values = {}
    for cells in outer:
        name = cells.parameter.first.name
        if cells.parameter.first.discrete:
            value: Array = cells.prior(typical)["p"].argmax(-1)
        else:
            space, middle = ParameterSpace([cells]), _support_point(cells, typical)
            z = np.nan_to_num(space.unconstrain(typical | {name: middle}), posinf=0, neginf=0)
            starts[name], value = z[0], space.constrain(z, typical)[0][name]
        typical[name] = value.reshape(1, *cells.shape())
    return typical, starts


def _support_point(cells: ParameterCells, typical: Values) -> Floats:
    """Return the middle of a prior, which for a number is PyMC's start: (1, *cells.shape())."""
    match cells.parameter.prior.event and cells.prior(typical):
        case {"mu": middle} | {"a": middle}:
            return middle.reshape(1, *cells.shape())
        case {"nu": nu, "psi": psi}:
            return (psi / nu[..., None, None]).reshape(1, *cells.shape())
        case {"nu": nu, "V": scale}:
            return (scale * nu[..., None, None]).reshape(1, *cells.shape())
    prior, scope = cells.parameter.prior, flat_scope(cells).given(typical)
    arguments = {k: pt.constant(np.array(v[0])) for k, v in scope.arguments(prior).items()}
    [[middle]] = interpret([support_point(pymc_dist(prior, arguments))], [], [[]])
    return np.broadcast_to(middle, scope.shape).reshape(1, *cells.shape())


def place_unpacked(
    members: Sequence[ParameterCells],
    normals: Sequence[Normals],
    starts: Values,
    typical: Values,
    choice: Parametrisation,
) -> UnpackedParameters:
    by_name, size = {}, 0
    for cells in members:
        places = np.arange(size, size := size + ParameterSpace([cells]).dim)
        by_name[cells.parameter.first.name] = _uncentred(cells, places, choice)
    coordinates = Coordinates(np.zeros(size), np.full(size, _SPREAD))
    for name, member in by_name.items():
        if member.pseudo_data:
            coordinates.spread[member.places] = 1.0
        elif name in starts:
            coordinates.centre[member.places] = starts[name]
    for block in normals:
        own = [by_name[name] for name in block.shapes]
        by_name |= {each.name: each for each in _placed(block, own, typical, coordinates)}
    is_correlated = sum(start.size for start in starts.values()) > 1 or any(
        block.local and block.width > 1 for block in normals
    )
    return UnpackedParameters(list(by_name.values()), coordinates, is_correlated)


def _uncentred(cells: ParameterCells, places: Ints, choice: Parametrisation) -> UnpackedParameter:
    """Return a parameter on its own coordinates. The groups of a hierarchy begin non-centred."""
    if choice == "centred" or cells.parameter.prior.ordered or not has_funnel(cells, len(places)):
        return UnpackedParameter(cells, places)
    return UnpackedParameter(
        cells,
        places,
        PseudoObservations(*np.zeros((2, len(places)))),
        is_provisional=choice == "auto",
    )


def _placed(
    block: Normals, members: list[UnpackedParameter], typical: Values, coordinates: Coordinates
) -> list[UnpackedParameter]:
    """Return the members of a block, reparameterised, and fill in their `coordinates`."""
    observed = block.rows(block.uses, typical)
    (rest,), (precision,), (line,), _ = block.with_priors(observed, typical)
    root = np.linalg.qr(np.pad(rest, [(0, 1), (0, 0)]), mode="r")
    origin = np.linalg.solve(root[:-1, :-1], root[:-1, -1])
    placed, rotated = [], []
    for member in members:
        is_local = member.cells is block.local
        if is_local and member.is_provisional:
            placed.append(
                replace(
                    member,
                    pseudo_data=_group_estimates(block, observed, origin),
                    is_provisional=False,
                )
            )
        elif member.pseudo_data or is_local:
            placed.append(member)
        else:
            rotated.append(member)
        if is_local and not member.pseudo_data:
            coordinates.centre[member.places] = line[:, -1] - line[:, :-1] @ origin
            coordinates.spread[member.places] = precision**-0.5
    if not rotated:
        return placed
    unknowns = np.r_[*(block.shared[member.name] for member in rotated)]
    basis = np.zeros((block.width, len(unknowns)))
    basis[unknowns] = np.linalg.inv(np.linalg.qr(root[:, unknowns], mode="r"))
    places = np.concatenate([member.places for member in rotated])
    placed = [
        _conditioned(member, observed, line, basis, places)
        if member.cells is block.local
        else member
        for member in placed
    ]
    for member in rotated:
        own = block.shared[member.name]
        placed.append(replace(member, rotation=AffineMap(origin[own], basis[own], places)))
    return placed


def _group_estimates(block: Normals, observed: Rows, origin: Floats) -> PseudoObservations:
    """Return what the data says of each local cell, with the shared coefficients at `origin`."""
    assert block.local
    groups = block.local.size
    (rest,), (precision,), (line,) = eliminate(observed.columns, observed.cells, groups)
    return PseudoObservations(
        line[:, -1] - line[:, :-1] @ origin, precision / _noise(block, rest, groups)
    )


def _conditioned(
    local: UnpackedParameter, observed: Rows, line: Floats, basis: Floats, places: Ints
) -> UnpackedParameter:
    """Return the group effects, measured from where the shared coefficients put them."""
    if local.pseudo_data:
        (line,) = eliminate(observed.columns, observed.cells, local.cells.size)[2]
    slopes = line[:, :-1]
    if not slopes.any():
        return local
    return replace(
        local, conditional_shift=AffineMap(np.zeros(len(slopes)), -slopes @ basis, places)
    )


def _noise(block: Normals, within: Floats, groups: int) -> float:
    """Return the variance within groups, as a multiple of what the whitening assumed."""
    if not any(parameters_in(use.form.arguments.get("sigma", ONE)) for use in block.uses):
        return 1.0
    shared = np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-10)[0]
    freedom = sum(use.table.sums["rows"].sum() for use in block.uses) - groups
    squares = np.square(within[:, -1] - within[:, :-1] @ shared).sum()
    return float(squares / freedom) if freedom > 0 and squares else np.inf
