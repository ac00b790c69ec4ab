"""The model that `check` samples: the likelihood on statistics, and every number in `pm.Data`.

Its graph grows with neither rows nor columns, and new data finds it in the compile cache. All
continuous parameters come from one vector, `z`. A discrete one stays a `pm.Categorical`, since
summing it out would compare a sum with itself.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslab.backend.blocks import BlockBatch, PackedBlock, batches
from bayeslab.backend.centring import Parametrisation
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.backend.families.base import Terms
from bayeslab.backend.joint_priors import with_joint_priors_factored
from bayeslab.backend.pymc_distributions import row_density
from bayeslab.backend.starts import place_unpacked, typical_values
from bayeslab.backend.tensors import DataScope, data, interpret
from bayeslab.backend.unpacked import UnpackedParameters
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.common.processes import Advance
from bayeslab.model.chunked import require_samplable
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
    """One chain on the packed model. Each array has the shape (draw, ...)."""

    z: Floats
    states: Values
    diverging: Bools | None
    evaluations: int
    """How often the density was evaluated."""


type Chain = Callable[[np.random.Generator, Advance], Trace]
"""Samples one chain, and leaves nothing behind that would change the next."""


@dataclass(frozen=True)
class Packed:
    pieces: Sequence[UnpackedParameters | BlockBatch]
    categorical: Sequence[ParameterCells]
    factors: Sequence[Factor]
    """The observations that no block holds."""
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
    def unpacked(self) -> UnpackedParameters | None:
        return next((piece for piece in self.pieces if isinstance(piece, UnpackedParameters)), None)

    def with_unpacked(self, unpacked: UnpackedParameters) -> "Packed":
        return replace(self, pieces=[unpacked, *self.pieces[1:]])

    @property
    def blocks(self) -> list[PackedBlock]:
        return [b for piece in self.pieces if isinstance(piece, BlockBatch) for b in piece.blocks]

    @property
    def needs_dense_metric(self) -> bool:
        """Whether learning the correlations of `z` is likely to repay its cost."""
        return bool(self.unpacked and self.unpacked.is_correlated) and self.size <= _MOST_CORRELATED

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
        """Return the parameters, for a batch of coordinates and of states."""
        values = dict(discrete)
        with np.errstate(over="ignore"):
            u, _ = self.coordinates.place(z, np, np.asarray)
            for piece, start, end in zip(self.pieces, self._ends, self._ends[1:], strict=False):
                values |= piece.values(u[:, start:end], values)
        return values

    def log_density(self, z: Floats, discrete: Values, stabilised: bool) -> tuple[Floats, Floats]:
        """Return the log density without Jacobians and the sum of its terms' sizes: (batch,)."""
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
    """Return the packed model. With a `spot`, a very large one keeps only some of its cells."""
    require_samplable(plan.statistics)
    plan = with_joint_priors_factored(plan)
    components = split(plan, REPARAMETERISATIONS.keys(), coupled=False)
    outer = [cells for component in components for cells in component.outer]
    every_block = [block for component in components for block in component.blocks]
    normals = [block for block in every_block if isinstance(block, Normals)]
    order = {parameter.first.name: place for place, parameter in enumerate(plan.parameters)}
    members = [*outer, *(cells for block in normals for cells in block.members)]
    members.sort(key=lambda cells: order[cells.parameter.first.name])
    continuous = [cells for cells in members if not cells.parameter.first.discrete]

    with np.errstate(all="ignore"):
        typical, starts = typical_values(outer)
        blocks = [PackedBlock.of(b, typical, choice) for b in every_block if isinstance(b, Block)]
        first = [place_unpacked(continuous, normals, starts, typical, choice)] if continuous else []
    if spot:
        blocks = _spot_checked(blocks, spot)
    factors = [factor for component in components for factor in component.outer_factors]
    factors += (factor for block in normals for factor in block.uses)
    return Packed(
        [*first, *batches(blocks)],
        [cells for cells in members if cells.parameter.first.discrete],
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
