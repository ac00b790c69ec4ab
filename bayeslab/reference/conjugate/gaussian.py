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
_ROUNDING = 1e-12


@dataclass(frozen=True)
class NormalPosterior:
    """The shared unknowns are Normal with precision R'R. Given them, cells are independent."""

    block: Normals
    data: Rows
    root: Floats
    """R, with the target as one more column: shape (nodes, shared + 1, shared + 1)."""
    precision: Floats
    """Of each local unknown, given all that follow it: shape (nodes, cells, depth)."""
    mixing: Floats
    """Maps independent noise of that precision to a cell: shape (nodes, cells, depth, depth)."""
    line: Floats
    """Each local unknown's mean is the last column less the others times the shared unknowns."""
    log_evidence: Floats

    @classmethod
    def given(cls, block: Normals, outer: Mapping[str, Array]) -> "NormalPosterior":
        data = block.rows(block.uses, outer)
        rest, precision, line, log_normaliser = block.with_priors(data, outer)
        root = la.triangular_root(rest)
        unknowns = block.width + precision.shape[-1]
        volume = unknowns * _LOG_ROOT_TWO_PI - np.log(precision).sum(-1) / 2
        volume = volume - la.log_determinant(root[..., :-1, :-1])
        log_evidence = log_normaliser + volume - root[..., -1, -1] ** 2 / 2
        return cls(block, data, root, *_by_cell(precision, line, block.depth), log_evidence)

    @cached_property
    def _spread(self) -> Floats:
        """The inverse of R, which maps white noise to the shared unknowns."""
        return la.inverse(self.root[..., :-1, :-1])

    @cached_property
    def _shared_mean(self) -> Floats:
        return la.times(self._spread, self.root[..., :-1, -1])

    def _local_mean(self, shared: Floats, nodes: Ints | slice = slice(None)) -> Floats:
        return self.line[nodes, ..., -1] - la.times(self.line[nodes, ..., :-1], shared[:, None])

    def mode(self) -> Values:
        return self.block.unpack(self._local_mean(self._shared_mean), self._shared_mean)

    def marginals(self) -> dict[str, Distribution]:
        local = la.times(self.mixing**2, 1 / self.precision)
        local += np.square(self.line[..., :-1] @ self._spread[:, None]).sum(-1)
        variances = self.block.unpack(local, np.square(self._spread).sum(-1))
        return {
            name: Normal(
                mean.reshape(len(mean), -1), np.sqrt(variances[name]).reshape(len(mean), -1)
            )
            for name, mean in self.mode().items()
        }

    def peak(self) -> Floats:
        unknowns = self.block.width + self.precision[0].size
        height = np.log(self.precision).sum((1, 2)) / 2 + la.log_determinant(
            self.root[..., :-1, :-1]
        )
        return np.asarray(height - unknowns * _LOG_ROOT_TWO_PI)

    def logpdf(self, values: Values) -> Floats:
        local, shared = self.block.pack(values)
        squares = np.square(la.times(self.root[..., :-1, :-1], shared - self._shared_mean)).sum(-1)
        noise = la.times(la.inverse(self.mixing), local - self._local_mean(shared))
        squares += (self.precision * noise**2).sum((1, 2))
        return np.asarray(self.peak() - squares / 2)

    def least_squares(self) -> tuple[Values, Values, Floats]:
        """Return a maximum of the likelihood, where it is not the only one, and its residual."""
        columns, (count, depth) = self.data.columns, self.precision.shape[1:]
        rest, precision, line = eliminate(columns, self.data.cells, count, depth, _ROUNDING**2)
        precision, mixing, line = _by_cell(precision, line, depth)
        # What elimination leaves of a column that the local cells explain is rounding.
        own, size = np.split(
            np.abs(columns[..., :-1]).max(-2, keepdims=True, initial=0), [depth], -1
        )
        rest[..., :-1] *= (
            np.abs(rest[..., :-1]).max(-2, keepdims=True, initial=0) > _ROUNDING * size
        )
        shared, squares, null = la.least_squares(la.triangular_root(rest))
        local = line[..., -1] - la.times(line[..., :-1], shared[:, None])
        slopes, free = line[..., :-1], null[:, None]
        drift = np.abs(slopes @ free) > 1e-9 * (np.abs(slopes) @ np.abs(free))
        follows = np.abs(mixing) * own[..., None] > 1e-9 * own[..., None, :]
        is_loose = (precision == 0) | (follows & (precision == 0)[..., None, :]).any(-1)
        is_open = self.block.unpack(is_loose | drift.any(-1), null.any(-1))
        return self.block.unpack(local, shared), is_open, squares

    def greatest_log_likelihood(self) -> Floats:
        return self.data.log_normaliser - self.least_squares()[2] / 2

    def ml(self) -> Values:
        values, is_open, _ = self.least_squares()
        return {name: np.where(is_open[name], np.nan, value) for name, value in values.items()}

    def draw(self, nodes: Ints, rng: np.random.Generator) -> Values:
        size, nodes = len(nodes), nodes if len(self.root) > 1 else nodes[:1] * 0
        noise = rng.standard_normal((size, self.block.width))
        shared = self._shared_mean[nodes] + la.times(self._spread[nodes], noise)
        noise = rng.standard_normal((size, *self.precision.shape[1:]))
        local = self.mixing[nodes] * (noise / np.sqrt(self.precision[nodes]))[..., None, :]
        return self.block.unpack(local.sum(-1) + self._local_mean(shared, nodes), shared)

    def predictive(self, likelihood: DistributionSpec, rows: Scope) -> Predictive:
        block, mu = self.block, likelihood.arguments["mu"]
        others = {name: rows.values[name] for name in parameters_in(mu) if name not in block.shapes}
        grid = rows.along(likelihood.axes("mu"))
        columns = block.design(lambda at: -grid.given(at).wide(mu), others)
        columns = columns.reshape(len(columns), *rows.shape, -1, columns.shape[-1])
        own, rest = np.split(columns, [block.depth], axis=-1)
        variance: Floats = np.zeros(())
        if block.local:
            cells = block.local_cells((mu,), rows)
            rest = rest - own @ self.line[:, cells]
            spread = own @ self.mixing[:, cells] / np.sqrt(self.precision[:, cells, None])
            variance = la.gram(spread.mT)
        mean = la.times(rest[..., :-1], self._shared_mean[:, None]) - rest[..., -1]
        variance = variance + la.gram((rest[..., :-1] @ self._spread[:, None]).mT)
        whitener, _ = whitening(likelihood.arguments, likelihood.event, rows)
        variance = variance + np.linalg.inv(la.gram(whitener))
        if likelihood.event:
            return Elliptical(mean, variance)
        return on_scale_of(
            likelihood.definition, Normal(mean[..., 0], np.sqrt(variance[..., 0, 0]))
        )


def _by_cell(precision: Floats, line: Floats, depth: int) -> tuple[Floats, Floats, Floats]:
    """Return the `precision`, `mixing` and `line` of a posterior, from what `eliminate` gives."""
    line = np.stack(np.split(line, depth, axis=1), axis=2)
    mixing = np.broadcast_to(np.eye(depth), (*line.shape[:-1], depth))
    solved = np.concatenate([mixing, line[..., depth - 1 :]], axis=-1)
    # Back substitution, which for small matrices in their thousands is far quicker than LAPACK.
    for later in range(depth - 1, 0, -1):
        solved -= line[..., later - 1, None] * solved[..., later, None, :]
    return np.stack(np.split(precision, depth, axis=1), 2), solved[..., :depth], solved[..., depth:]
