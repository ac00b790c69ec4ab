"""Normal parameters that are jointly Normal given the rest, as one least-squares problem.

Priors and observations alike are whitened rows, `y - X @ unknowns`. Parameters with many cells and
one index, such as the intercepts and slopes of groups, are *local*: a row touches them in at most
one cell, which keeps the cost linear in the number of cells. The others are *shared*.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.common.grouping import Grouping
from bayeslab.distributions.continuous import NORMAL
from bayeslab.distributions.flat import FLAT
from bayeslab.distributions.multivariate import MV_NORMAL
from bayeslab.model.factor import Factor, factor_of, whitened, whitening
from bayeslab.model.probing import probe
from bayeslab.model.regimes import Piece, selection_of
from bayeslab.model.roles import ParameterCells
from bayeslab.model.selection import Ranges, Selection
from bayeslab.model.statistics.forms import Form
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.algebra import is_affine
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    ONE,
    ZERO,
    Apply,
    Dim,
    Expr,
    Ref,
    columns_in,
    dims_in,
    parameters_in,
    refs_to,
)
from bayeslab.spec.records import Observation, Parameter


def jointly_normal(parameters: Iterable[Parameter], forms: Iterable[Form]) -> set[str]:
    """Return the parameters with Normal or flat priors that enter only Normal means, linearly."""
    parameters, forms = list(parameters), list(forms)
    names = {p.first.name for p in parameters if p.prior.definition in (NORMAL, MV_NORMAL, FLAT)}
    names -= {p.first.name for p in parameters if p.prior.ordered}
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
    """Shape (batch, rows, depth + width + 1): the local coefficients, the shared ones, then y."""
    cells: Ints
    """The local cell of each row."""
    log_normaliser: Floats
    """What the log density holds beside minus half the sum of squares."""


@dataclass(frozen=True)
class Normals:
    members: tuple[ParameterCells, ...]
    uses: tuple[Factor, ...]
    several_local: bool = False
    """Whether more than one parameter may be local."""

    @cached_property
    def priors(self) -> Mapping[str, Factor]:
        return {cells.parameter.first.name: prior_as_factor(cells) for cells in self.members}

    @cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {c.parameter.first.name: c.shape() for c in self.members}

    @cached_property
    def locals(self) -> Mapping[str, ParameterCells]:
        """The largest parameter that can be local, and any that every row uses in the same cell."""
        able = sorted(filter(self._can_be_local, self.members), key=lambda cells: -cells.size)
        found = {cells.parameter.first.name: cells for cells in able[:1]}
        for cells in able[1:] if self.several_local else ():
            variable = cells.parameter.first
            names = (*found, variable.name)
            used = (
                {ref.indices for name in names for ref in refs_to(name, *use.form.shared)}
                for use in self.uses
            )
            is_alike = cells.size > 1 and variable.index == able[0].parameter.first.index
            if is_alike and all(len(indices) <= 1 for indices in used):
                found[variable.name] = cells
        return found

    @property
    def local(self) -> ParameterCells | None:
        """The first local parameter."""
        return next(iter(self.locals.values()), None)

    @property
    def depth(self) -> int:
        """The number of local columns. There is one, of zeros, even if no parameter is local."""
        return max(1, len(self.locals))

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
            if (name := cells.parameter.first.name) not in self.locals:
                places[name] = slice(start, start := start + math.prod(self.shapes[name]))
        return places

    @property
    def width(self) -> int:
        """The number of shared unknowns."""
        return max((place.stop for place in self.shared.values()), default=0)

    def unpack(self, local: Array, shared: Array) -> Values:
        """Return the parameters, from unknowns shaped (batch, cells, depth) and (batch, width)."""
        flat = {name: shared[:, place] for name, place in self.shared.items()}
        flat |= {name: local[..., place] for place, name in enumerate(self.locals)}
        return {name: flat[name].reshape(len(flat[name]), *s) for name, s in self.shapes.items()}

    def pack(self, values: Values) -> tuple[Array, Array]:
        """Return the inverse of `unpack`."""
        flat = {name: values[name].reshape(len(values[name]), -1) for name in self.shapes}
        none = next(iter(flat.values()))[:, :0]
        local = np.stack([flat[name] for name in self.locals] or [none], axis=-1)
        return local, np.concatenate([none, *(flat[name] for name in self.shared)], axis=1)

    def local_cells(self, expressions: tuple[Expr, ...], rows: Scope) -> Ints:
        for name in parameters_in(*expressions):
            if name in self.locals:
                return self.locals[name].of_rows(expressions, rows)
        return np.zeros(rows.shape, np.intp)

    def design(self, deviation: Callable[[Values], Array], others: Mapping[str, Array]) -> Floats:
        """Return the columns of a deviation, laid out as in `Rows`, given the other parameters."""
        units = np.eye(self.depth + self.width)
        directions = {
            name: units[:, self.depth :][:, place].reshape(-1, *self.shapes[name])
            for name, place in self.shared.items()
        }
        for place, name in enumerate(self.locals):
            directions[name] = units[:, place].reshape(-1, *[1] * len(self.shapes[name]))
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

    def admits(self, form: Form) -> bool:
        """Return whether the members would stay jointly Normal under one more likelihood."""
        parameters = [cells.parameter for cells in self.members]
        return jointly_normal(parameters, [form]) == set(self.shapes)

    def is_scaled_alike(self, form: Form) -> bool:
        """Return whether other parameters enter a form only by a sigma that all rows share."""
        if form.kernel != "normal":
            return False
        sigma, mean = form.arguments["sigma"], (form.arguments["offset"], *form.slopes)
        return not (
            columns_in(sigma) or dims_in(sigma) or set(parameters_in(*mean)) - {*self.shapes}
        )

    def rows(self, factors: Iterable[Factor], values: Mapping[str, Array]) -> Rows:
        columns: list[Floats] = [np.zeros((1, 0, self.depth + self.width + 1))]
        cells: list[Ints] = [np.zeros(0, np.intp)]
        log_normaliser: Floats = np.zeros(1)
        for factor in factors:
            form = factor.form
            mean = (*form.slopes, form.arguments.get("offset") or form.arguments["mu"])
            others = [name for name in parameters_in(*mean) if name not in self.shapes]
            design = self.design(factor.deviations_at, {name: values[name] for name in others})
            scope, table = factor.scope.given(values), factor.table
            whitener, log_determinant = whitening(form.arguments, factor.likelihood.event, scope)
            own, counts = self.local_cells(mean, factor.scope), table.sums["rows"]
            if isinstance(factor, Piece) and table.size:
                selection, whole = selection_of(factor, values), Grouping(own * 0, 1)
                if self.is_scaled_alike(form):
                    white, own = _selected(design, own, selection)
                    white = white * whitener[:, :1, ..., None]
                    log_volume = log_determinant[:, :1] * selection.sum(counts, whole)
                else:
                    white, own = _selected(_whitened(design, whitener), own, selection)
                    log_volume = selection.sum(log_determinant * counts, whole)
                log_normaliser = log_normaliser + log_volume[:, 0]
            else:
                white = _whitened(design, whitener)
                log_normaliser = log_normaliser + log_determinant @ counts + table.constant
            columns.append(white.reshape(len(white), -1, self.depth + self.width + 1))
            cells.append(own.repeat(white.shape[2] * white.shape[3]))
        return Rows(_stacked(columns), np.concatenate(cells), log_normaliser)

    def with_priors(
        self, data: Rows, values: Mapping[str, Array]
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return what `eliminate` gives for data and priors together, and the log normaliser."""
        shared = self.rows((self.priors[name] for name in self.shared), values)
        local = self.rows((self.priors[name] for name in self.locals), values)
        log_normaliser = data.log_normaliser + shared.log_normaliser + local.log_normaliser
        depth, first = self.depth, len(local.cells)
        count = first // depth
        # Measured from its prior mean, a local cell keeps its digits however tight the prior is.
        own = local.columns[..., :depth]
        weight = own.sum(-1, keepdims=True)
        prior_line = local.columns[..., depth:] / np.where(weight == 0, 1, weight)
        columns = _stacked(
            [
                np.concatenate([own, np.zeros_like(prior_line)], axis=-1),
                data.columns,
                shared.columns,
            ]
        )
        cells = np.concatenate([local.cells, data.cells, shared.cells])
        prior_lines = np.split(prior_line, depth, axis=1)
        for place, each in enumerate(prior_lines if count else ()):
            columns[:, first:, depth:] -= columns[:, first:, place, None] * each[:, cells[first:]]
        rest, precision, line = eliminate(columns, cells, count, depth)
        line[..., depth - 1 :] += prior_line
        for place, each in enumerate(prior_lines[1:]):
            line[..., depth - 1 :] += line[..., place, None] * np.tile(each, (1, depth, 1))
        return rest, precision, line, log_normaliser


def _whitened(design: Floats, whitener: Floats) -> Floats:
    """Return a design of shape (batch, groups, rows, event, columns) in units of its noise."""
    return np.asarray(np.moveaxis(whitened(np.moveaxis(design, -1, 0), whitener), 0, -1))


def _selected(design: Floats, cells: Ints, selection: Selection) -> tuple[Floats, Ints]:
    """Return a design with the sums of products of the selected groups, and its local cells."""
    if len(design) > 1 or not isinstance(selection, Ranges):
        return np.where(selection.held[..., None, None, None], design, 0.0), cells
    present, ids = np.unique(cells, return_inverse=True)
    blocks = design.reshape(1, len(cells), -1, design.shape[-1])
    return selection.root(blocks, Grouping(ids, len(present)))[..., None, :], present


def eliminate(
    columns: Floats, cells: Ints, count: int, depth: int = 1, tolerance: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Project each local column out of those after it, cell by cell (modified Gram-Schmidt).

    Return the rows that remain; each local unknown's sum of squares, shape (batch, depth * count);
    and its coefficients on every column but the first, along one more axis. A column counts as
    zero in a cell where less than `tolerance` of its sum of squares is left.
    """
    if not count:
        return columns[..., 1:].copy(), columns[:, :0, 0], columns[:, :0, 1:].copy()
    grouping, rest = Grouping(cells, count), columns
    precisions, lines = [], []
    for place in range(depth):
        own, rest = rest[..., 0], rest[..., 1:]
        precision = grouping.sum(own**2)
        if tolerance:
            precision *= precision > tolerance * grouping.sum(columns[..., place] ** 2)
        divisor = np.where(precision > 0, precision, np.inf)[:, None]
        line = (grouping.sum(own[:, None] * rest.mT) / divisor).mT
        rest = rest - own[..., None] * line[:, cells]
        precisions.append(precision)
        lines.append(np.pad(line, [(0, 0), (0, 0), (place, 0)]))
    return rest, np.concatenate(precisions, axis=1), np.concatenate(lines, axis=1)


def _stacked(columns: list[Floats]) -> Floats:
    batch = max(map(len, columns))
    return np.concatenate([np.broadcast_to(c, (batch, *c.shape[1:])) for c in columns], axis=1)


def prior_as_factor(cells: ParameterCells) -> Factor:
    """Return a Normal prior as an observation of 0 in each cell, whose mean is `mu` less it.

    A flat prior is such an observation with no weight.
    """
    parameter, prior = cells.parameter, cells.parameter.prior
    weight = 0.0 if prior.is_flat else 1.0
    if prior.is_flat:
        prior = replace(prior, name=NORMAL.name, arguments={"mu": ZERO, "sigma": ONE})
    variable = parameter.first
    grid = cells.prior_scope.flattened()
    (size,), width = grid.shape, math.prod(len(grid.states[dim]) for dim in prior.event[:1])
    gap = Apply("-", (prior.arguments["mu"], Ref(variable.name, tuple(map(Dim, variable.dims)))))
    observation = Observation((variable.name,), prior)
    if prior.event:
        form = Form(observation, "vector", {**prior.arguments, "mu": gap})
    else:
        form = Form(observation, "normal", {"offset": gap, "sigma": prior.arguments["sigma"]})
    rows = np.full(size, weight)
    moments = Moments(rows, np.zeros((size, width)), np.zeros((size, 0, width)))
    constant = -0.5 * rows.sum() * width * math.log(2 * math.pi)
    return factor_of(
        form,
        StatisticsTable(grid.codes, {}, {"rows": rows}, constant, moments),
        cells.scope,
    )
