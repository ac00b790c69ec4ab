"""The posterior of a conjugate block, given values of the outer variables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.vectors import Predictive
from bayeslab.model.cell_statistics import cell_statistics
from bayeslab.model.roles import design
from bayeslab.model.structure import Block
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.reference.conjugate.families.base import Family, NewRows
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import DistributionSpec


@dataclass(frozen=True)
class ConjugatePosterior:
    """Arrays have a leading axis of nodes, of length one if no outer variable enters."""

    block: Block
    family: Family
    data: Values
    log_evidence: Floats

    @classmethod
    def given(cls, block: Block, outer: Mapping[str, Array]) -> "ConjugatePosterior":
        cells, prior = block.cells, block.cells.parameter.prior
        data, constant = cell_statistics(cells, block.role, block.uses, outer)
        arguments = cells.prior(outer)
        allowed = np.ones(1, dtype=bool)
        for name, value in arguments.items():
            if prior.parameters:
                holds = prior.definition.ranges[name].holds(value).reshape(len(value), -1).all(1)
                if not holds.all():
                    allowed = allowed & holds
                    # Any sound value will do at a node that is ruled out anyway.
                    arguments[name] = value[np.where(holds, np.arange(len(value)), holds.argmax())]
        family, evidence = FAMILIES[prior.name, block.role].of(arguments).update(data)
        nodes = len(evidence)
        family = family.select(lambda field: np.broadcast_to(field, (nodes, *field.shape[1:])))
        return cls(block, family, data, np.where(allowed, evidence.sum(-1) + constant, -np.inf))

    def _named(self, values: tuple[Floats, ...], batch: int = -1) -> Values:
        cells = self.block.cells
        return {
            name: value.reshape(batch, *cells.shape(position))
            for position, (name, value) in enumerate(
                zip(cells.parameter.names, values, strict=True)
            )
        }

    def marginals(self) -> dict[str, Distribution]:
        return dict(zip(self.block.cells.parameter.names, self.family.marginals(), strict=True))

    def logpdf(self, values: Values) -> Floats:
        cells = self.block.cells
        flat = (
            values[name].reshape(-1, cells.size, *cells.own_shape(position))
            for position, name in enumerate(cells.parameter.names)
        )
        return np.asarray(self.family.logpdf(*flat).sum(-1))

    def mode(self) -> Values:
        return self._named(self.family.mode())

    def peak(self) -> Floats:
        return np.asarray(self.family.peak().sum(-1))

    def ml(self) -> Values:
        return self._named(self.family.ml(self.data))

    def best_fit(self) -> Values:
        """Return a maximum of the likelihood, with some value wherever the data leaves it open."""
        return {name: np.where(np.isnan(value), 1.0, value) for name, value in self.ml().items()}

    def draw(self, nodes: Ints, rng: np.random.Generator) -> Values:
        def at_nodes(field: Array) -> Array:
            return (
                field[nodes]
                if len(field) > 1
                else np.broadcast_to(field, (len(nodes), *field.shape[1:]))
            )

        return self._named(self.family.select(at_nodes).draw(rng), len(nodes))

    def predictive(self, likelihood: DistributionSpec, rows: Scope) -> Predictive:
        cells = self.block.cells
        unit = rows.given({**rows.values, **cells.filled(1.0)})
        arguments = {} if self.block.role == "tally" else unit.arguments(likelihood)

        def columns() -> Floats:
            return design(cells, lambda at: -rows.given(at).wide(likelihood.arguments["mu"]))

        cell = cells.of_rows(tuple(likelihood.arguments.values()), rows)
        return self.family.predictive(NewRows(likelihood.definition, cell, arguments, columns))
