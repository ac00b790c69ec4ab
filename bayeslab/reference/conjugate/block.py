"""The posterior of a conjugate block, given values of the outer variables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from scipy.special import xlogy

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.vectors import Predictive
from bayeslab.model.cell_statistics import BATCHED_ROLES, cell_statistics
from bayeslab.model.roles import Role, design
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
    constant: Floats
    """The log likelihood that is free of the parameter."""
    log_evidence: Floats
    cell_evidence: Floats
    """Each cell's part in that, less the constant: shape (nodes, cells)."""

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
        log_evidence = np.where(allowed, evidence.sum(-1) + constant, -np.inf)
        return cls(block, family, data, constant, log_evidence, evidence)

    def apart(self, blocks: Sequence[Block]) -> Iterator["ConjugatePosterior"]:
        """Yield the posterior of each of the like columns that this block joins."""
        size = blocks[0].cells.size
        nodes = [slice(None)] * (self.block.role in BATCHED_ROLES)
        for number, block in enumerate(blocks):
            own = slice(number * size, (number + 1) * size)
            family = self.family.select(itemgetter((slice(None), own)))
            data = {name: value[*nodes, own] for name, value in self.data.items()}
            constant, evidence = (
                np.asarray(block.uses[0].table.constant),
                self.cell_evidence[:, own],
            )
            yield type(self)(block, family, data, constant, evidence.sum(-1) + constant, evidence)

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

    def greatest_log_likelihood(self) -> Floats:
        """Return the least upper bound of the log likelihood: shape (nodes,)."""
        return np.asarray(_greatest(self.block.role, self.data).sum(-1) + self.constant)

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


def _greatest(role: Role, data: Values) -> Floats:
    """Return each cell's greatest log likelihood, less the constant; infinite if unbounded."""

    def of_counts(counts: Floats) -> Floats:
        total = counts.sum(-1, keepdims=True)
        return np.asarray(xlogy(counts, counts / np.where(total > 0, total, 1)).sum(-1))

    def of_events(events: Floats, exposure: Floats) -> Floats:
        return np.where(events > 0, events * (np.log(events / exposure) - 1), 0.0)

    match role:
        case "trials":
            return of_counts(np.stack(np.broadcast_arrays(data["successes"], data["failures"]), -1))
        case "tally":
            return of_counts(data["counts"])
        case "rate" | "scale":
            return of_events(data["events"], data["exposure"])
        case "bound":
            return np.asarray(-xlogy(data["rows"], data["maximum"]))
    root = data["root"]
    if role == "regression":
        squares, sizes = la.least_squares(root)[1][..., None], np.square(root[..., -1:]).sum(-2)
    else:
        squares, sizes = np.diagonal(root, axis1=-2, axis2=-1) ** 2, np.square(root).sum(-2)
    # What a perfect fit leaves is rounding.
    squares = np.where(squares > 1e-27 * sizes, squares, 0.0)
    return np.asarray(of_events(data["rows"][..., None] / 2, squares / 2).sum(-1))
