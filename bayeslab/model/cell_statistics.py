"""The statistics that a role needs of each cell, gathered from the observations that use it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import xlogy

from bayeslab.common.arrays import Array, Values
from bayeslab.common.grouping import Grouping
from bayeslab.common.linear_algebra import triangular_root
from bayeslab.distributions.definition import Events
from bayeslab.model.factor import Factor, deviations, spanning_rows
from bayeslab.model.regimes import Piece, selection_of
from bayeslab.model.roles import ParameterCells, Role, design
from bayeslab.model.selection import Selection
from bayeslab.model.statistics.contributions import contributions
from bayeslab.model.statistics.moments import Moments
from bayeslab.spec.evaluation import Scope

BATCHED_ROLES = ("trials", "rate", "scale")


@dataclass(frozen=True)
class _Use:
    factor: Factor
    cells: Grouping
    """The cell of each row of the table."""
    scope: Scope
    """With the parameter itself set to 1."""
    rows: Selection

    def total(self, terms: Array) -> Array:
        """Return the sum of some terms over the rows that count: shape (batch,)."""
        return self.rows.sum(terms, Grouping(np.zeros_like(self.cells.ids), 1))[:, 0]


def cell_statistics(
    cells: ParameterCells, role: Role, factors: tuple[Factor, ...], values: Mapping[str, Array]
) -> tuple[Values, Array]:
    """Return each cell's statistics, and the log likelihood that is free of the parameter.

    Those of the `BATCHED_ROLES` have a leading batch axis, since `values` may enter them.
    So have the others, if `values` select the rows.
    """
    given = {**values, **cells.filled(1.0)}
    uses = [
        _Use(
            f,
            Grouping(cells.of_rows(f.form.shared, f.scope), cells.size),
            f.scope.given(given),
            selection_of(f, values),
        )
        for f in factors
    ]
    constant = np.asarray(sum(factor.table.constant for factor in factors), dtype=float)
    if role in BATCHED_ROLES:
        names = ("successes", "failures") if role == "trials" else ("events", "exposure")
        sums = dict.fromkeys(names, np.zeros((1, cells.size)))
        for use in uses:
            terms, log_multiple = _terms(use)
            sums = {name: sums[name] + use.rows.sum(terms[name], use.cells) for name in names}
            constant = constant + use.total(log_multiple)
        return sums, constant
    data, log_multiple = _statistics(cells, role, uses)
    if any(isinstance(factor, Piece) for factor in factors):
        return data, constant + log_multiple
    return {name: value[0] for name, value in data.items()}, constant + log_multiple[0]


def _statistics(cells: ParameterCells, role: Role, uses: Sequence[_Use]) -> tuple[Values, Array]:
    """Return the same for the other roles, with a batch axis."""
    log_multiple = np.zeros(1)
    if role == "tally":
        (states,) = cells.own_shape()
        counts = np.zeros((1, cells.size * states))
        for use in uses:
            table = use.factor.table
            ids = use.cells.ids * states + table.codes[use.factor.likelihood.event[0]]
            counts = counts + use.rows.sum(table.sums["rows"], Grouping(ids, cells.size * states))
        return {"counts": counts.reshape(len(counts), cells.size, states)}, log_multiple
    none = np.zeros((1, cells.size))
    data = {"rows": sum((u.rows.sum(u.factor.table.sums["rows"], u.cells) for u in uses), none)}
    if role == "bound":
        maxima = (u.rows.maximum(np.asarray(u.factor.table.maximum), u.cells) for u in uses)
        return data | {"maximum": reduce(np.maximum, maxima, none)}, log_multiple
    if role == "vector":
        return data | _moments(cells, uses), log_multiple
    blocks = []
    for use in uses:
        factor = use.factor
        if role == "regression":
            sigma = use.scope.wide(factor.form.arguments["sigma"])[0]
            log_multiple = log_multiple - use.total(factor.table.sums["rows"] * np.log(sigma))
            blocks.append(design(cells, factor.deviations_at)[:, :, 0] / sigma[:, None, None])
        else:
            blocks.append(deviations(factor, use.scope)[0])
    width = math.prod(cells.own_shape()[:1]) + (role == "regression")
    return data | {"root": _root(uses, blocks, (cells.size, width, width))}, log_multiple


def _moments(cells: ParameterCells, uses: Sequence[_Use]) -> Values:
    """Return each cell's mean, and a root of its scatter about that mean."""
    (width,) = cells.own_shape()
    blank = Moments(np.zeros(0), np.zeros((0, width)), np.zeros((0, width, width)))
    ids = np.concatenate([np.zeros(0, np.intp), *(use.cells.ids for use in uses)])
    every = Moments.concatenate([blank, *(use.factor.moments for use in uses)])
    pooled = every.pooled(Grouping(ids, cells.size))
    if not any(isinstance(use.factor, Piece) for use in uses):
        return {"mean": pooled.mean[None], "root": pooled.root[None]}
    centred = [
        replace(u.factor.moments, mean=u.factor.moments.mean - pooled.mean[u.cells.ids])
        for u in uses
    ]
    root = _root(uses, list(map(spanning_rows, centred)), (cells.size, 1 + width, 1 + width))
    shift = root[..., 0, 1:] / np.where(root[..., 0, :1] == 0, 1, root[..., 0, :1])
    return {"mean": pooled.mean + shift, "root": root[..., 1:, 1:]}


def _root(uses: Sequence[_Use], blocks: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """Return a root of each cell's scatter matrix, from a block for each row: (batch, *shape)."""
    roots = [use.rows.root(own[None], use.cells) for use, own in zip(uses, blocks, strict=True)]
    if len(roots) > 1:
        return triangular_root(np.concatenate(np.broadcast_arrays(*roots), axis=-2))
    return roots[0] if roots else np.zeros((1, *shape))


def _terms(use: _Use) -> tuple[Mapping[str, Array], Array]:
    """Return what each row of a table adds to the two sums of a role, and its log constant."""
    form, sums, scope = use.factor.form, use.factor.table.sums, use.scope
    if form.kernel == "trials":
        return sums, np.zeros(1)
    if form.kernel == "rows":
        return _terms_of_rows(use)
    if form.kernel == "events":
        multiple = scope.wide(form.arguments["rate"])
        multiple = np.where(multiple < 0, np.nan, multiple)
        terms = {"events": sums["events"], "exposure": sums["exposure"] * multiple}
        return terms, xlogy(sums["events"], multiple)
    sigma = scope.wide(form.arguments["sigma"])
    squares = np.square(deviations(use.factor, scope)).sum((-1, -2))
    terms = {"events": sums["rows"] / 2, "exposure": squares / (2 * sigma**2)}
    return terms, -sums["rows"] * np.log(sigma)


def _terms_of_rows(use: _Use) -> tuple[Mapping[str, Array], Array]:
    """Return the same for distinct rows, whose sums depend on another parameter."""
    factor = use.factor
    ranges, table = factor.likelihood.definition.ranges, factor.table
    given = use.scope.arguments(factor.likelihood)
    inputs = {k: np.where(ranges[k].holds(value), value, np.nan) for k, value in given.items()}
    form = replace(factor.form, kernel="trials")
    if isinstance(events := factor.likelihood.definition.sufficient, Events):
        form, inputs["multiple"] = replace(form, kernel="events"), inputs[events.argument]
    observed = table.numbers[form.observation.columns[0]]
    added = contributions(form, [observed], inputs, [])
    terms = {k: table.sums["rows"] * np.where(v < 0, np.nan, v) for k, v in added.sums.items()}
    return terms, table.sums["rows"] * added.constant
