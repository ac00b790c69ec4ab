"""The model that `check` samples: the likelihood on statistics, and every number in `pm.Data`.

Its graph grows with neither rows nor columns, and new data finds it in the compile cache. All
continuous parameters come from one vector, `z`. A discrete one stays a `pm.Categorical`, since
summing it out would compare a sum with itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslab.arrays import Floats, Ints, Values
from bayeslab.plan.factor import log_likelihood
from bayeslab.plan.normals import Normals
from bayeslab.plan.plan import Plan
from bayeslab.plan.roles import Cells
from bayeslab.plan.structure import Block, split
from bayeslab.sampling.centring import Parametrisation
from bayeslab.sampling.families import PACKS
from bayeslab.sampling.families.base import Terms
from bayeslab.sampling.packs import Bundle, PackedBlock, bundles
from bayeslab.sampling.singles import Singles, singles, typical_value
from bayeslab.sampling.tensors import DataScope, data, interpret, row_density
from bayeslab.spec.evaluation import Tensor

CHAINS = 4
_MOST_SAMPLED = 4_000
_SPOT_CHECKED = 1_000


@dataclass(frozen=True)
class Packed:
    model: pm.Model
    pieces: Sequence[Singles | Bundle]
    discrete: Values
    """A typical value of each discrete parameter, whose variable is `discrete_<position>`."""
    constant: float
    """The part of the log likelihood that the graph leaves out."""
    is_correlated: bool
    """Whether the coordinates may be strongly correlated."""

    @property
    def size(self) -> int:
        """The length of `z`, whose coordinates are each of about unit scale."""
        return sum(piece.centre.size for piece in self.pieces)

    @property
    def sampled_entries(self) -> dict[str, Ints]:
        blocks = (
            block for piece in self.pieces if isinstance(piece, Bundle) for block in piece.blocks
        )
        return {
            name: entries for block in blocks for name, entries in block.sampled_entries().items()
        }

    @property
    def inputs(self) -> list[Tensor]:
        """The value variables: the discrete parameters, then `z` if there is one."""
        return list(self.model.value_vars)

    def values(self, z: Floats, discrete: Values) -> Values:
        """The parameters, for a batch of coordinates and of states."""
        values, start = dict(discrete), 0
        with np.errstate(over="ignore"):
            for piece in self.pieces:
                own = z[:, start : (start := start + piece.centre.size)]
                values |= piece.values(piece.centre + piece.spread * own, values)
        return values

    def log_density(self, z: Floats, discrete: Values) -> tuple[Floats, Floats]:
        """Prior times likelihood in the spec's own parameters, and the sum of the terms' sizes."""
        variables = [
            v for v in (*self.model.free_RVs, *self.model.potentials) if v.name != "jacobian"
        ]
        terms = self.model.logp(variables, sum=False)
        points = [
            [*(v[point].ravel() for v in discrete.values()), *[z[point]] * bool(self.size)]
            for point in range(len(z))
        ]
        totals = np.array(
            [[term.sum() for term in point] for point in interpret(terms, self.inputs, points)]
        )
        return totals.sum(1) + self.constant, np.abs(totals).sum(1) + abs(self.constant)


def pack(plan: Plan, choice: Parametrisation = "auto", *, spot_seed: int | None = None) -> Packed:
    """The packed model. With a `spot_seed`, only some cells of a very large model are kept."""
    parts = split(plan, PACKS.keys(), coupled=False)
    outer = [cells for part in parts for cells in part.outer]
    normals = [block for part in parts for block in part.blocks if isinstance(block, Normals)]
    order = {parameter.first.name: place for place, parameter in enumerate(plan.parameters)}
    unpacked = sorted(
        [*outer, *(c for block in normals for c in block.members)],
        key=lambda c: order[c.parameter.first.name],
    )
    categorical = [cells for cells in unpacked if cells.parameter.first.discrete]
    continuous = [cells for cells in unpacked if not cells.parameter.first.discrete]

    typical: Values = {}
    starts: Values = {}
    with np.errstate(all="ignore"):
        for cells in outer:
            name = cells.parameter.first.name
            typical[name], start = typical_value(cells, typical)
            starts |= {name: start} if start.size else {}
        blocks = [
            PackedBlock.of(b, typical, choice)
            for part in parts
            for b in part.blocks
            if isinstance(b, Block)
        ]
        pieces: list[Singles | Bundle] = (
            [singles(continuous, normals, starts, typical, choice)] if continuous else []
        )
    if (
        spot_seed is not None
        and (total := sum(block.setup.centre.size for block in blocks)) > _MOST_SAMPLED
    ):
        rng = np.random.default_rng(spot_seed)
        blocks = [
            b.narrowed(max(20, _SPOT_CHECKED * b.setup.centre.size // total), rng) for b in blocks
        ]
    pieces += bundles(blocks)
    factors = [f for part in parts for f in part.loose] + [
        use for block in normals for use in block.uses
    ]

    with pm.Model() as model:
        values: dict[str, Tensor] = {}
        terms = _declare(categorical, pieces, values)
        for factor in factors:
            if factor.table.size:
                terms.append(
                    Terms(
                        pt.zeros(()),
                        log_likelihood(factor, DataScope.of(factor.scope, values), row_density),
                        pt.zeros(()),
                    )
                )
        for name, kind in zip(Terms._fields, zip(*terms, strict=True), strict=False):
            total = sum(term.sum() for term in kind)
            # NUTS treats NaN as a divergence, but a Gibbs step must see an impossible state as such.
            pm.Potential(name, pt.where(pt.isnan(total), -np.inf, total) if categorical else total)
    constant = sum(piece.constant for piece in pieces) + sum(
        factor.table.constant for factor in factors
    )
    is_correlated = (
        len(starts) > 1
        or any(value.size > 1 for value in starts.values())
        or any(b.local and b.width > 1 for b in normals)
    )
    return Packed(
        model,
        pieces,
        {c.parameter.first.name: typical[c.parameter.first.name] for c in categorical},
        constant,
        is_correlated,
    )


def _declare(
    categorical: Sequence[Cells], pieces: Sequence[Singles | Bundle], values: dict[str, Tensor]
) -> list[Terms]:
    """Add the free variables to the current model, and give the terms of their priors and packs."""
    terms = []
    for place, cells in enumerate(categorical):
        # The prior may depend on continuous values that come later, so it is a term of its own.
        states = len(cells.scope.states[cells.parameter.first.name])
        variable = pm.Categorical(
            f"discrete_{place}", p=np.full(states, 1 / states), shape=cells.size
        )
        values[cells.parameter.first.name] = variable.reshape(cells.shape())
    if size := sum(piece.centre.size for piece in pieces):
        z, start = pm.Flat("z", shape=(data(size),)), 0
        for piece in pieces:
            own = z[data(start) : data(start := start + piece.centre.size)] if pieces[1:] else z
            terms.append(piece.terms(data(piece.centre) + data(piece.spread) * own, values))
    for cells in categorical:
        name, prior = cells.parameter.first.name, cells.parameter.prior
        shares = DataScope.of(cells.prior_scope, values).arguments(prior)["p"]
        chosen = shares[np.arange(cells.size), values[name].ravel()]
        terms.append(
            Terms(pt.log(chosen * len(cells.scope.states[name])), pt.zeros(()), pt.zeros(()))
        )
    return terms
