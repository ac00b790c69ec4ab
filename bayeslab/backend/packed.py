"""The model that `check` samples: the likelihood on statistics, and every number in `pm.Data`.

Its graph grows with neither rows nor columns, and new data finds it in the compile cache. All
continuous parameters come from one vector, `z`. A discrete one stays a `pm.Categorical`, since
summing it out would compare a sum with itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslab.backend.blocks import Bundle, PackedBlock, bundles
from bayeslab.backend.centring import Parametrisation
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.backend.families.base import Terms
from bayeslab.backend.starts import singles, typical_values
from bayeslab.backend.tensors import DataScope, data, interpret, row_density
from bayeslab.backend.unpacked import UnpackedParameters
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.model.factor import Factor, log_likelihood
from bayeslab.model.normals import Normals
from bayeslab.model.plan import Plan
from bayeslab.model.roles import ParameterCells
from bayeslab.model.structure import Block, split
from bayeslab.spec.evaluation import Tensor

CHAINS = 4
IMPOSSIBLE = -1e100
"""Stands for each log of 0 beside a discrete parameter. PyMC's steps never leave a state of -inf,
but with this they move to those where fewer rows are impossible."""
_MOST_SAMPLED = 4_000
_SPOT_CHECKED = 1_000
_MOST_CORRELATED = 50


class Trace(NamedTuple):
    """A run on the packed model. Each array has the shape (chain, draw, ...)."""

    z: Floats
    states: Values
    diverging: Bools | None


@dataclass(frozen=True)
class Packed:
    pieces: Sequence[UnpackedParameters | Bundle]
    categorical: Sequence[ParameterCells]
    factors: Sequence[Factor]
    """The observations that no bundle holds."""
    typical: Values

    @property
    def discrete(self) -> Values:
        """A typical value of each discrete parameter, in the order of the model's variables."""
        names = (cells.parameter.first.name for cells in self.categorical)
        return {name: self.typical[name] for name in names}

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates.joined([piece.coordinates for piece in self.pieces])

    @property
    def size(self) -> int:
        """The length of `z`."""
        return self.coordinates.size

    @property
    def singles(self) -> UnpackedParameters | None:
        return next((piece for piece in self.pieces if isinstance(piece, UnpackedParameters)), None)

    @property
    def blocks(self) -> list[PackedBlock]:
        return [b for piece in self.pieces if isinstance(piece, Bundle) for b in piece.blocks]

    @property
    def needs_dense_metric(self) -> bool:
        """Whether learning the correlations of `z` is likely to repay its cost."""
        return bool(self.singles and self.singles.is_correlated) and self.size <= _MOST_CORRELATED

    @property
    def sampled_entries(self) -> dict[str, Ints]:
        """For each parameter of which only some cells are sampled, their flat positions."""
        return {name: each for b in self.blocks for name, each in b.sampled_entries().items()}

    @cached_property
    def _ends(self) -> Ints:
        return np.cumsum([0, *(piece.coordinates.size for piece in self.pieces)])

    @cached_property
    def model(self) -> pm.Model:
        """Its free variables are the discrete parameters, then `z`."""
        with pm.Model(model=None) as model:
            values: dict[str, Tensor] = {}
            for place, cells in enumerate(self.categorical):
                # Even shares, since the true ones may depend on `z`. The prior term corrects them.
                shares = np.full(state_count(cells), 1 / state_count(cells))
                variable = pm.Categorical(f"discrete_{place}", p=shares, shape=cells.size)
                values[cells.parameter.first.name] = variable.reshape(cells.shape())
            terms = self._continuous_terms(values) if self.size else []
            terms += (Terms(prior=_discrete_prior(cells, values)) for cells in self.categorical)
            for factor in self.factors:
                scope = DataScope.of(factor.scope, values)
                terms.append(Terms(likelihood=log_likelihood(factor, scope, row_density)))
            for name, kind in zip(Terms._fields, zip(*terms, strict=True), strict=False):
                given = [term for term in kind if not isinstance(term, float)]
                if self.discrete:
                    given = [pt.where(term > IMPOSSIBLE, term, IMPOSSIBLE) for term in given]
                pm.Potential(name, sum((term.sum() for term in given), pt.zeros(())))
        return model

    def _continuous_terms(self, values: dict[str, Tensor]) -> list[Terms]:
        u, jacobian = self.coordinates.place(pm.Flat("z", shape=(data(self.size),)), pt, data)
        terms = [Terms(jacobian=jacobian)]
        for piece, start, end in zip(self.pieces, self._ends, self._ends[1:], strict=False):
            terms.append(piece.terms(u[data(start) : data(end)] if self.pieces[1:] else u, values))
        return terms

    def values(self, z: Floats, discrete: Values) -> Values:
        """The parameters, for a batch of coordinates and of states."""
        values = dict(discrete)
        with np.errstate(over="ignore"):
            u, _ = self.coordinates.place(z, np, np.asarray)
            for piece, start, end in zip(self.pieces, self._ends, self._ends[1:], strict=False):
                values |= piece.values(u[:, start:end], values)
        return values

    def log_density(self, z: Floats, discrete: Values, stabilised: bool) -> tuple[Floats, Floats]:
        """Prior times likelihood in the spec's own parameters, and the sum of the terms' sizes."""
        model = self.model
        variables = [v for v in (*model.free_RVs, *model.potentials) if v.name != "jacobian"]
        batches = [value.reshape(len(z), -1) for value in discrete.values()] + [z] * bool(self.size)
        points = list(zip(*batches, strict=True)) or [()] * len(z)
        outputs = model.logp(variables, sum=False)
        terms = interpret(outputs, model.value_vars, points, stabilised=stabilised)
        constant = sum(piece.constant for piece in self.pieces)
        constant += sum(factor.table.constant for factor in self.factors)
        totals = np.array([[constant, *(term.sum() for term in point)] for point in terms])
        totals[totals <= IMPOSSIBLE] = -np.inf
        return totals.sum(1), np.abs(totals).sum(1)


def state_count(cells: ParameterCells) -> int:
    return len(cells.scope.states[cells.parameter.first.name])


def _discrete_prior(cells: ParameterCells, values: dict[str, Tensor]) -> Tensor:
    shares = DataScope.of(cells.prior_scope, values).arguments(cells.parameter.prior)["p"]
    chosen = shares[np.arange(cells.size), values[cells.parameter.first.name].ravel()]
    return pt.log(chosen * state_count(cells))


class SpotCheck(NamedTuple):
    """How the cells of a very large model are chosen."""

    seed: int
    named: Mapping[str, Bools]
    """For each variable, which of its entries must be among them."""


def pack(plan: Plan, choice: Parametrisation = "auto", *, spot: SpotCheck | None = None) -> Packed:
    """The packed model. With a `spot`, only some cells of a very large model are kept."""
    components = split(plan, REPARAMETERISATIONS.keys(), coupled=False)
    outer = [cells for component in components for cells in component.outer]
    normals = [
        block
        for component in components
        for block in component.blocks
        if isinstance(block, Normals)
    ]
    order = {parameter.first.name: place for place, parameter in enumerate(plan.parameters)}
    unpacked = [*outer, *(cells for block in normals for cells in block.members)]
    unpacked.sort(key=lambda cells: order[cells.parameter.first.name])
    continuous = [cells for cells in unpacked if not cells.parameter.first.discrete]

    with np.errstate(all="ignore"):
        typical, starts = typical_values(outer)
        conjugate = (
            block
            for component in components
            for block in component.blocks
            if isinstance(block, Block)
        )
        blocks = [PackedBlock.of(block, typical, choice) for block in conjugate]
        first = [singles(continuous, normals, starts, typical, choice)] if continuous else []
    if spot:
        blocks = _spot_checked(blocks, spot)
    factors = [f for component in components for f in component.outer_factors] + [
        f for b in normals for f in b.uses
    ]
    return Packed(
        [*first, *bundles(blocks)],
        [cells for cells in unpacked if cells.parameter.first.discrete],
        [factor for factor in factors if factor.table.size],
        typical,
    )


def _spot_checked(blocks: list[PackedBlock], spot: SpotCheck) -> list[PackedBlock]:
    sizes = [block.setup.coordinates.size for block in blocks]
    if sum(sizes) <= _MOST_SAMPLED:
        return blocks
    shares = (max(20, _SPOT_CHECKED * size // sum(sizes)) for size in sizes)
    rng = np.random.default_rng(spot.seed)
    return [b.narrowed(share, spot.named, rng) for b, share in zip(blocks, shares, strict=True)]
