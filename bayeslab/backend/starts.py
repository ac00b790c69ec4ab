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

from bayeslab.backend.centring import Parametrisation, Pull, is_hierarchical
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.tensors import interpret, unnamed
from bayeslab.backend.unpacked import (
    Rotation,
    UnpackedParameter,
    UnpackedParameters,
    constrained,
    flat_scope,
)
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.distributions.transforms import Transform
from bayeslab.model.normals import Normals, Rows, eliminate
from bayeslab.model.roles import ParameterCells
from bayeslab.spec.expression import ONE, parameters_in

_SPREAD = 0.5


def typical_values(outer: Sequence[ParameterCells]) -> tuple[Values, Values]:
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


def _prior_middle(cells: ParameterCells, typical: Values) -> Floats:
    prior, scope = cells.parameter.prior, flat_scope(cells).given(typical)
    arguments = {k: pt.constant(np.array(v[0])) for k, v in scope.arguments(prior).items()}
    [[middle]] = interpret([support_point(unnamed(prior, arguments))], [], [[]])
    lower, upper = (
        np.full(scope.shape, infinity) if end is None else scope.wide(end)[0]
        for infinity, end in zip((-np.inf, np.inf), cells.parameter.prior.bounds, strict=True)
    )
    each = zip(lower, upper, np.broadcast_to(middle, scope.shape), strict=True)
    return np.nan_to_num(
        [Transform(low, high).unconstrain(x) for low, high, x in each], posinf=0, neginf=0
    )


def singles(
    members: Sequence[ParameterCells],
    normals: Sequence[Normals],
    starts: Values,
    typical: Values,
    choice: Parametrisation,
) -> UnpackedParameters:
    by_name, size = {}, 0
    for cells in members:
        places = np.arange(size, size := size + math.prod(cells.shape()))
        by_name[cells.parameter.first.name] = _single(cells, places, choice)
    coordinates = Coordinates(np.zeros(size), np.full(size, _SPREAD))
    for name, single in by_name.items():
        if single.pull:
            coordinates.spread[single.places] = 1.0
        elif name in starts:
            coordinates.centre[single.places] = starts[name]
    for block in normals:
        own = [by_name[name] for name in block.shapes]
        by_name |= {each.name: each for each in _placed(block, own, typical, coordinates)}
    is_correlated = sum(start.size for start in starts.values()) > 1 or any(
        block.local and block.width > 1 for block in normals
    )
    return UnpackedParameters(list(by_name.values()), coordinates, is_correlated)


def _single(cells: ParameterCells, places: Ints, choice: Parametrisation) -> UnpackedParameter:
    """A parameter on its own coordinates. The groups of a hierarchy begin non-centred."""
    prior = cells.parameter.prior
    is_grouped = is_hierarchical(cells) and prior.name == "Normal"
    has_funnel = is_grouped and (len(places) > 1 or parameters_in(prior.arguments["sigma"]))
    if not has_funnel or choice == "centred":
        return UnpackedParameter(cells, places)
    return UnpackedParameter(
        cells, places, Pull(*np.zeros((2, len(places)))), is_provisional=choice == "auto"
    )


def _placed(
    block: Normals, members: list[UnpackedParameter], typical: Values, coordinates: Coordinates
) -> list[UnpackedParameter]:
    """The members of a block with their form chosen. Their component of `coordinates` is filled in."""
    observed = block.rows(block.uses, typical)
    (rest,), (precision,), (line,), _ = block.with_priors(observed, typical)
    root = np.linalg.qr(np.pad(rest, [(0, 1), (0, 0)]), mode="r")
    origin = np.linalg.solve(root[:-1, :-1], root[:-1, -1])
    placed, rotated = [], []
    for single in members:
        is_local = single.cells is block.local
        if is_local and single.is_provisional:
            placed.append(
                replace(single, pull=_pull(block, observed, origin), is_provisional=False)
            )
        elif single.pull or is_local:
            placed.append(single)
        else:
            rotated.append(single)
        if is_local and not single.pull:
            coordinates.centre[single.places] = line[:, -1] - line[:, :-1] @ origin
            coordinates.spread[single.places] = precision**-0.5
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


def _pull(block: Normals, observed: Rows, origin: Floats) -> Pull:
    """What the data says of each local cell, with the shared coefficients at `origin`."""
    assert block.local
    groups = block.local.size
    (rest,), (precision,), (line,) = eliminate(observed.columns, observed.cells, groups)
    return Pull(line[:, -1] - line[:, :-1] @ origin, precision / _noise(block, rest, groups))


def _tilted(
    local: UnpackedParameter, observed: Rows, line: Floats, basis: Floats, places: Ints
) -> UnpackedParameter:
    """Group effects, measured from where the shared coefficients put them."""
    if local.pull:
        (line,) = eliminate(observed.columns, observed.cells, local.cells.size)[2]
    slopes = line[:, :-1]
    if not slopes.any():
        return local
    return replace(local, tilt=Rotation(np.zeros(len(slopes)), -slopes @ basis, places))


def _noise(block: Normals, within: Floats, groups: int) -> float:
    """The variance of the rows within groups, as a multiple of what their whitening assumed."""
    if not any(parameters_in(use.form.arguments.get("sigma", ONE)) for use in block.uses):
        return 1.0
    shared = np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-10)[0]
    freedom = sum(use.table.sums["rows"].sum() for use in block.uses) - groups
    squares = np.square(within[:, -1] - within[:, :-1] @ shared).sum()
    return float(squares / freedom) if freedom > 0 and squares else np.inf
