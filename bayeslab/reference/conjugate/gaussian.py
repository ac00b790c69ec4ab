"""The posterior of jointly Normal parameters, given values of the outer variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import Normal
from bayeslab.distributions.transformed import on_scale_of
from bayeslab.distributions.vectors import Elliptical, Predictive
from bayeslab.model.factor import whitening
from bayeslab.model.normals import Normals, Rows, eliminate
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import parameters_in
from bayeslab.spec.records import DistributionSpec

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class NormalPosterior:
    """The shared unknowns are Normal with precision R'R. Given them, cells are independent."""

    block: Normals
    data: Rows
    root: Floats
    """R, with the target as one more column: shape (nodes, shared + 1, shared + 1)."""
    precision: Floats
    """Of each local cell, given the shared unknowns: shape (nodes, cells)."""
    line: Floats
    """Each local cell's mean is the last column less the others times the shared unknowns."""
    log_evidence: Floats

    @classmethod
    def given(cls, block: Normals, outer: Mapping[str, Array]) -> "NormalPosterior":
        data = block.rows(block.uses, outer)
        rest, precision, line, log_normaliser = block.with_priors(data, outer)
        root = la.triangular_root(rest)
        unknowns = block.width + precision.shape[-1]
        volume = unknowns * _LOG_ROOT_TWO_PI - np.log(precision).sum(-1) / 2
        volume = volume - la.log_determinant(root[..., :-1, :-1])
        return cls(
            block, data, root, precision, line, log_normaliser + volume - root[..., -1, -1] ** 2 / 2
        )

    @cached_property
    def _spread(self) -> Floats:
        """The inverse of R, which maps white noise to the shared unknowns."""
        return la.inverse(self.root[..., :-1, :-1])

    @cached_property
    def _shared_mean(self) -> Floats:
        return la.times(self._spread, self.root[..., :-1, -1])

    def _local_mean(self, shared: Floats, nodes: Ints | slice = slice(None)) -> Floats:
        return self.line[nodes, :, -1] - la.times(self.line[nodes, :, :-1], shared)

    def mode(self) -> Values:
        return self.block.unpack(self._local_mean(self._shared_mean), self._shared_mean)

    def marginals(self) -> dict[str, Distribution]:
        local = 1 / self.precision + np.square(self.line[..., :-1] @ self._spread).sum(-1)
        variances = self.block.unpack(local, np.square(self._spread).sum(-1))
        return {
            name: Normal(
                mean.reshape(len(mean), -1), np.sqrt(variances[name]).reshape(len(mean), -1)
            )
            for name, mean in self.mode().items()
        }

    def peak(self) -> Floats:
        unknowns = self.block.width + self.precision.shape[-1]
        height = np.log(self.precision).sum(-1) / 2 + la.log_determinant(self.root[..., :-1, :-1])
        return np.asarray(height - unknowns * _LOG_ROOT_TWO_PI)

    def logpdf(self, values: Values) -> Floats:
        local, shared = self.block.pack(values)
        squares = np.square(la.times(self.root[..., :-1, :-1], shared - self._shared_mean)).sum(-1)
        squares += (self.precision * (local - self._local_mean(shared)) ** 2).sum(-1)
        return np.asarray(self.peak() - squares / 2)

    def _least_squares(self) -> tuple[Values, Values]:
        """Return a maximum of the likelihood, and where it is not the only one."""
        rest, precision, line = eliminate(
            self.data.columns, self.data.cells, self.precision.shape[-1]
        )
        # What elimination leaves of a column that the local cells explain is rounding.
        size = np.abs(self.data.columns[..., 1:-1]).max(-2, keepdims=True, initial=0)
        rest[..., :-1] *= np.abs(rest[..., :-1]).max(-2, keepdims=True, initial=0) > 1e-12 * size
        shared, _, null = la.least_squares(la.triangular_root(rest))
        local = line[..., -1] - la.times(line[..., :-1], shared)
        drift = np.abs(line[..., :-1] @ null) > 1e-9 * (np.abs(line[..., :-1]) @ np.abs(null))
        return self.block.unpack(local, shared), self.block.unpack(
            (precision == 0) | drift.any(-1), null.any(-1)
        )

    def best_fit(self) -> Values:
        return self._least_squares()[0]

    def ml(self) -> Values:
        values, is_open = self._least_squares()
        return {name: np.where(is_open[name], np.nan, value) for name, value in values.items()}

    def draw(self, nodes: Ints, rng: np.random.Generator) -> Values:
        size, nodes = len(nodes), nodes if len(self.root) > 1 else nodes[:1] * 0
        noise = rng.standard_normal((size, self.block.width))
        shared = self._shared_mean[nodes] + la.times(self._spread[nodes], noise)
        local = rng.standard_normal((size, self.precision.shape[-1])) / np.sqrt(
            self.precision[nodes]
        )
        return self.block.unpack(local + self._local_mean(shared, nodes), shared)

    def predictive(self, likelihood: DistributionSpec, rows: Scope) -> Predictive:
        block, mu = self.block, likelihood.arguments["mu"]
        others = {name: rows.values[name] for name in parameters_in(mu) if name not in block.shapes}
        grid = rows.along(likelihood.axes("mu"))
        columns = block.design(lambda at: -grid.given(at).wide(mu), others)
        columns = columns.reshape(len(columns), *rows.shape, -1, columns.shape[-1])
        own, rest, variance = columns[..., :1], columns[..., 1:], np.zeros(())
        if block.local:
            cells = block.local_cells((mu,), rows)
            rest = rest - own * self.line[:, cells, None]
            variance = own**2 / self.precision[:, cells, None, None]
        mean = la.times(rest[..., :-1], self._shared_mean[:, None]) - rest[..., -1]
        variance = variance + la.gram((rest[..., :-1] @ self._spread[:, None]).mT)
        whitener, _ = whitening(likelihood.arguments, likelihood.event, rows)
        variance = variance + np.linalg.inv(la.gram(whitener))
        if likelihood.event:
            return Elliptical(mean, variance)
        return on_scale_of(
            likelihood.definition, Normal(mean[..., 0], np.sqrt(variance[..., 0, 0]))
        )
