"""Conjugate blocks as pieces of the packed model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt

from bayeslab.backend.centring import Parametrisation, is_hierarchical
from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.backend.families.base import Fields, NonCentrable, Reparameterisation, Setup, Terms
from bayeslab.backend.tensors import DataScope, data
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.model.cell_statistics import cell_statistics
from bayeslab.model.structure import Block
from bayeslab.spec.evaluation import Tensor


@dataclass(frozen=True)
class PackedBlock:
    block: Block
    family: type[Reparameterisation]
    prior: Values
    """At typical values of the outer variables."""
    setup: Setup
    constant: float
    pseudo_data: Values | None = None
    """If cells are measured from the prior, the statistics that move that origin to their data.

    A cell with little data is then non-centred, and one with much is in effect centred.
    """
    cells: Ints | None = None
    states: Ints | None = None
    """The cells and the states that are sampled, if not all are."""

    @classmethod
    def of(cls, block: Block, typical: Values, choice: Parametrisation) -> "PackedBlock":
        family = REPARAMETERISATIONS[block.cells.parameter.prior.name, block.role]
        statistics, constant = _statistics(block)
        prior = {name: value[0] for name, value in block.cells.prior(typical).items()}
        setup, pseudo_data = family.setup(prior, statistics), None
        if (
            issubclass(family, NonCentrable)
            and is_hierarchical(block.cells)
            and choice != "centred"
        ):
            pseudo_data = {name: value * (choice == "auto") for name, value in statistics.items()}
            zeros = np.zeros(block.cells.size)
            setup = Setup(setup.constants, Coordinates(zeros, zeros + 0.5))
        return cls(block, family, prior, setup, constant, pseudo_data)

    @property
    def is_fixed(self) -> bool:
        """Whether its prior is plain numbers."""
        return not self.block.cells.parameter.prior.parameters

    def narrowed(
        self, most: int, named: Mapping[str, Bools], rng: np.random.Generator
    ) -> "PackedBlock":
        """Return the block cut to about `most` coordinates, keeping all named entries."""
        if not self.is_fixed or self.setup.coordinates.size <= most:
            return self
        whole = self.block.cells
        wanted = np.hstack([named[name].reshape(whole.size, -1) for name in whole.parameter.names])
        if wanted.all():
            return self
        prior, statistics, cells, states = self.family.narrowed(
            self.prior, _statistics(self.block)[0], most, wanted, rng
        )
        setup = self.family.setup(prior, statistics)
        return replace(self, prior=prior, setup=setup, constant=0.0, cells=cells, states=states)

    def sampled_entries(self) -> dict[str, Ints]:
        """Return the flat positions that have draws, for each variable of a narrowed block."""
        if self.cells is None:
            return {}
        entries: dict[str, Ints] = {}
        for position, name in enumerate(self.block.cells.parameter.names):
            each = int(np.prod(self.block.cells.own_shape(position)))
            entries[name] = (
                self.cells[:, None] * each
                + (np.arange(each) if self.states is None else self.states)
            ).ravel()
        return entries

    def values(self, z: Floats, outer: Values) -> Values:
        cells = self.block.cells
        prior = {k: v[None] for k, v in self.prior.items()} if self.is_fixed else cells.prior(outer)
        z = z.reshape(len(z), *self.setup.coordinates.centre.shape)
        if self.pseudo_data and issubclass(self.family, NonCentrable):
            origin, width = self.family.location(prior, self.pseudo_data)
            z = origin + width * z
        values = self.family.values(z, prior, self.setup.constants)
        if self.states is not None:
            values = (values[0][..., :-1],)
        return {
            name: value.reshape(len(z), *(cells.shape(position) if self.cells is None else [-1]))
            for position, (name, value) in enumerate(
                zip(cells.parameter.names, values, strict=True)
            )
        }


def _statistics(block: Block) -> tuple[Values, float]:
    statistics, constant = cell_statistics(block.cells, block.role, block.uses, {})
    if block.role in ("trials", "rate", "scale"):
        statistics = {name: value[0] for name, value in statistics.items()}
    return statistics, float(constant.sum())


@dataclass(frozen=True)
class BlockBatch:
    """Blocks that share one vector of coordinates and one piece of the graph."""

    blocks: Sequence[PackedBlock]

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates.joined([block.setup.coordinates for block in self.blocks])

    @property
    def constant(self) -> float:
        return sum(block.constant for block in self.blocks)

    def terms(self, z: Tensor, values: dict[str, Tensor]) -> Terms:
        first = self.blocks[0]
        if widths := first.setup.coordinates.centre.shape[1:]:
            z = pt.specify_shape(z.reshape((-1, *widths)), (None, *widths))
        if first.is_fixed:
            each = [
                block.family.fields(block.prior, block.setup.constants) for block in self.blocks
            ]
            fields: Fields = {
                name: data(np.concatenate([f[name] for f in each])) for name in sorted(each[0])
            }
            return first.family.density(z, fields)
        cells = first.block.cells
        prior = DataScope.of(cells.prior_scope, values).arguments(cells.parameter.prior)
        fields = first.family.fields(
            prior, {name: data(value) for name, value in first.setup.constants.items()}
        )
        if not (first.pseudo_data and issubclass(first.family, NonCentrable)):
            return first.family.density(z, fields)
        pseudo_data = {name: data(value) for name, value in first.pseudo_data.items()}
        origin, width = first.family.location(prior, pseudo_data)
        terms = first.family.density(origin + width * z, fields)
        return terms._replace(jacobian=terms.jacobian + pt.log(width))

    def values(self, z: Floats, outer: Values) -> Values:
        ends = np.cumsum([block.setup.coordinates.size for block in self.blocks])
        parts = zip(self.blocks, np.split(z, ends[:-1], axis=1), strict=True)
        return {
            name: value for block, own in parts for name, value in block.values(own, outer).items()
        }


def batches(blocks: Sequence[PackedBlock]) -> list[BlockBatch]:
    """Return a batch for each kind of density. A block whose prior varies has its own."""
    groups: dict[object, list[PackedBlock]] = {}
    for block in blocks:
        kind = (
            (block.family.density, block.setup.coordinates.centre.shape[1:])
            if block.is_fixed
            else id(block)
        )
        groups.setdefault(kind, []).append(block)
    return [BlockBatch(group) for group in groups.values()]
