"""Normal parameters that are jointly Normal given the rest, as one least-squares problem.

Priors and observations alike are whitened rows, `y - X @ unknowns`. One parameter with many
cells, such as the group means of a hierarchy, is *local*: a row touches at most one of its
cells, which keeps the cost linear in their number. The others are *shared*.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.common.grouping import Grouping
from bayeslab.distributions.continuous import NORMAL
from bayeslab.distributions.multivariate import MV_NORMAL
from bayeslab.model.factor import Factor, factor_of, whitened, whitening
from bayeslab.model.probing import probe
from bayeslab.model.roles import ParameterCells
from bayeslab.model.statistics.forms import Form
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.algebra import is_affine
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import Apply, Dim, Expr, Ref, parameters_in, refs_to
from bayeslab.spec.records import Observation, Parameter


def jointly_normal(parameters: Iterable[Parameter], forms: Iterable[Form]) -> set[str]:
    """Return the parameters with Normal priors that enter only Normal means, and linearly."""
    parameters, forms = list(parameters), list(forms)
    names = {p.first.name for p in parameters if p.prior.definition in (NORMAL, MV_NORMAL)}
    while True:
        means: list[Expr] = []
        others: list[Expr] = []
        for parameter in parameters:
            for key, expr in parameter.prior.arguments.items():
                (means if key == "mu" and parameter.first.name in names else others).append(expr)
        for form in forms:
            means += form.slopes
            for key, expr in form.arguments.items():
                is_mean = (form.kernel, key) in (("normal", "offset"), ("vector", "mu"))
                (means if is_mean else others).append(expr)
        unfit = names & set(parameters_in(*others))
        if not unfit and (curved := next((m for m in means if not is_affine(m, names)), None)):
            within = [name for name in parameters_in(curved) if name in names]
            unfit = {name for name in within if not is_affine(curved, {name})} or {within[-1]}
        if not unfit:
            return names
        names -= unfit


@dataclass(frozen=True)
class Rows:
    """Whitened rows, for a batch of values of the other parameters."""

    columns: Floats
    """Shape (batch, rows, 1 + shared + 1): the local coefficient, the shared ones, then y."""
    cells: Ints
    """The local cell of each row."""
    log_normaliser: Floats
    """What the log density holds beside minus half the sum of squares."""


@dataclass(frozen=True)
class Normals:
    members: tuple[ParameterCells, ...]
    uses: tuple[Factor, ...]

    @cached_property
    def priors(self) -> Mapping[str, Factor]:
        return {cells.parameter.first.name: prior_as_factor(cells) for cells in self.members}

    @cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {c.parameter.first.name: c.shape() for c in self.members}

    @cached_property
    def local(self) -> ParameterCells | None:
        return max(filter(self._can_be_local, self.members), key=lambda c: c.size, default=None)

    def _can_be_local(self, cells: ParameterCells) -> bool:
        name = cells.parameter.first.name
        if cells.parameter.first.own or any(
            name in c.parameter.prior.parameters for c in self.members
        ):
            return False
        for use in self.uses:
            refs = refs_to(name, *use.form.shared)
            if refs and (
                use.form.kernel != "normal" or len(refs) > 1 or parameters_in(*refs.pop().indices)
            ):
                return False
        return True

    @cached_property
    def shared(self) -> Mapping[str, slice]:
        """Where the cells of each shared parameter stand among the shared unknowns."""
        places, start = {}, 0
        for cells in self.members:
            if cells is not self.local:
                name = cells.parameter.first.name
                places[name] = slice(start, start := start + math.prod(self.shapes[name]))
        return places

    @property
    def width(self) -> int:
        """The number of shared unknowns."""
        return max((place.stop for place in self.shared.values()), default=0)

    def unpack(self, local: Array, shared: Array) -> Values:
        """Return the parameters, from unknowns of shape (batch, cells) and (batch, width)."""
        flat = {
            name: shared[:, self.shared[name]] if name in self.shared else local
            for name in self.shapes
        }
        return {name: value.reshape(len(value), *self.shapes[name]) for name, value in flat.items()}

    def pack(self, values: Values) -> tuple[Array, Array]:
        """Return the inverse of `unpack`."""
        flat = {name: values[name].reshape(len(values[name]), -1) for name in self.shapes}
        none = next(iter(flat.values()))[:, :0]
        local = next((value for name, value in flat.items() if name not in self.shared), none)
        return local, np.concatenate([none, *(flat[name] for name in self.shared)], axis=1)

    def local_cells(self, expressions: tuple[Expr, ...], rows: Scope) -> Ints:
        if self.local and self.local.parameter.first.name in parameters_in(*expressions):
            return self.local.of_rows(expressions, rows)
        return np.zeros(rows.shape, np.intp)

    def design(self, deviation: Callable[[Values], Array], others: Mapping[str, Array]) -> Floats:
        """Return the columns of a deviation, laid out as in `Rows`, given the other parameters."""
        units = np.eye(1 + self.width)
        directions = {
            name: units[:, 1:][:, self.shared[name]].reshape(-1, *shape)
            if name in self.shared
            else units[:, 0].reshape(-1, *[1] * len(shape))
            for name, shape in self.shapes.items()
        }
        batch = max(map(len, others.values()), default=1)

        def for_each_of_batch(at: Values) -> Array:
            crossed = {name: value.repeat(batch, axis=0) for name, value in at.items()}
            crossed |= {
                name: np.concatenate([value] * len(units)) for name, value in others.items()
            }
            value = deviation(crossed)
            value = np.broadcast_to(value, (len(units) * batch, *value.shape[1:]))
            return value.reshape(len(units), batch, *value.shape[1:])

        return probe(for_each_of_batch, directions)

    def rows(self, factors: Iterable[Factor], values: Mapping[str, Array]) -> Rows:
        columns: list[Floats] = [np.zeros((1, 0, self.width + 2))]
        cells: list[Ints] = [np.zeros(0, np.intp)]
        log_normaliser: Floats = np.zeros(1)
        for factor in factors:
            form = factor.form
            mean = (*form.slopes, form.arguments.get("offset") or form.arguments["mu"])
            others = [name for name in parameters_in(*mean) if name not in self.shapes]
            design = self.design(factor.deviations_at, {name: values[name] for name in others})
            scope, table = factor.scope.given(values), factor.table
            whitener, log_determinant = whitening(form.arguments, factor.likelihood.event, scope)
            white = np.moveaxis(whitened(np.moveaxis(design, -1, 0), whitener), 0, -1)
            columns.append(white.reshape(len(white), -1, self.width + 2))
            rows_a_group = white.shape[2] * white.shape[3]
            cells.append(self.local_cells(mean, factor.scope).repeat(rows_a_group))
            log_normaliser = log_normaliser + log_determinant @ table.sums["rows"] + table.constant
        return Rows(_stacked(columns), np.concatenate(cells), log_normaliser)

    def with_priors(
        self, data: Rows, values: Mapping[str, Array]
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return what `eliminate` gives for data and priors together, and the log normaliser."""
        shared = self.rows((self.priors[name] for name in self.shared), values)
        local = self.rows(
            (prior for name, prior in self.priors.items() if name not in self.shared), values
        )
        log_normaliser = data.log_normaliser + shared.log_normaliser + local.log_normaliser
        # Measured from its prior mean, a local cell keeps its digits however tight the prior is.
        own = local.columns[..., :1]
        prior_line = local.columns[..., 1:] / own
        columns = _stacked(
            [
                np.concatenate([own, np.zeros_like(prior_line)], axis=-1),
                data.columns,
                shared.columns,
            ]
        )
        cells = np.concatenate([local.cells, data.cells, shared.cells])
        if count := len(local.cells):
            columns[:, count:, 1:] -= columns[:, count:, :1] * prior_line[:, cells[count:]]
        rest, precision, line = eliminate(columns, cells, count)
        return rest, precision, line + prior_line, log_normaliser


def eliminate(columns: Floats, cells: Ints, count: int) -> tuple[Floats, Floats, Floats]:
    """Project the local column out of the others, cell by cell.

    Gives the rows that remain, each cell's sum of squares, and its coefficients on the others.
    """
    own, rest = columns[..., 0], columns[..., 1:]
    if not count:
        return rest.copy(), own[:, :0], rest[:, :0]
    grouping = Grouping(cells, count)
    precision = grouping.sum(own**2)
    line = (
        grouping.sum(own[:, None] * rest.mT) / np.where(precision > 0, precision, 1)[:, None]
    ).mT
    return rest - own[..., None] * line[:, cells], precision, line


def _stacked(columns: list[Floats]) -> Floats:
    batch = max(map(len, columns))
    return np.concatenate([np.broadcast_to(c, (batch, *c.shape[1:])) for c in columns], axis=1)


def prior_as_factor(cells: ParameterCells) -> Factor:
    """Return a Normal prior as an observation of 0 in each cell, whose mean is `mu` less it."""
    parameter, prior = cells.parameter, cells.parameter.prior
    variable = parameter.first
    grid = cells.prior_scope.flattened()
    (size,), width = grid.shape, math.prod(len(grid.states[dim]) for dim in prior.event[:1])
    gap = Apply("-", (prior.arguments["mu"], Ref(variable.name, tuple(map(Dim, variable.dims)))))
    observation = Observation((variable.name,), prior)
    if prior.event:
        form = Form(observation, "vector", {**prior.arguments, "mu": gap})
    else:
        form = Form(observation, "normal", {"offset": gap, "sigma": prior.arguments["sigma"]})
    moments = Moments(np.ones(size), np.zeros((size, width)), np.zeros((size, 0, width)))
    constant = -0.5 * size * width * math.log(2 * math.pi)
    return factor_of(
        form,
        StatisticsTable(grid.codes, {}, {"rows": np.ones(size)}, constant, moments),
        cells.scope,
    )
