"""The statistics that a role needs of each cell, gathered from the observations that use it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from bayeslab.common.arrays import Array, Ints, Values
from bayeslab.common.grouping import Grouping
from bayeslab.distributions.definition import Events
from bayeslab.model.factor import Factor, deviations
from bayeslab.model.roles import ParameterCells, Role, design
from bayeslab.model.statistics.contributions import contributions
from bayeslab.model.statistics.moments import Moments
from bayeslab.spec.evaluation import Scope


@dataclass(frozen=True)
class _Use:
    factor: Factor
    cells: Ints
    """The cell of each row of the table."""
    scope: Scope
    """With the parameter itself set to 1."""


def cell_statistics(
    cells: ParameterCells, role: Role, factors: tuple[Factor, ...], values: Mapping[str, Array]
) -> tuple[Values, Array]:
    """Return each cell's statistics, and the log likelihood that is free of the parameter.

    Those of trials, a rate or a scale have a leading batch axis, since `values` may enter them.
    """
    given = {**values, **cells.filled(1.0)}
    uses = [_Use(f, cells.of_rows(f.form.shared, f.scope), f.scope.given(given)) for f in factors]
    constant = np.asarray(sum(factor.table.constant for factor in factors), dtype=float)
    if role in ("trials", "rate", "scale"):
        names = ("successes", "failures") if role == "trials" else ("events", "exposure")
        sums = dict.fromkeys(names, np.zeros((1, cells.size)))
        for use in uses:
            terms, log_multiple = _terms(use)
            by_cell = Grouping(use.cells, cells.size)
            sums = {name: sums[name] + by_cell.sum(terms[name]) for name in names}
            constant = constant + log_multiple.sum(-1)
        return sums, constant

    grouping = Grouping(_joined([use.cells for use in uses]), cells.size)
    rows = _joined([factor.table.sums["rows"] for factor in factors])
    if role == "tally":
        (states,) = cells.own_shape()
        own = _joined([factor.table.codes[factor.likelihood.event[0]] for factor in factors])
        counts = Grouping(grouping.ids * states + own, cells.size * states).sum(rows)
        return {"counts": counts.reshape(cells.size, states)}, constant
    data = {"rows": grouping.sum(rows)}
    if role == "bound":
        maxima = _joined([np.asarray(factor.table.maximum) for factor in factors])
        return data | {"maximum": grouping.maximum(maxima)}, constant
    if role == "vector":
        (width,) = cells.own_shape()
        blank = Moments(np.zeros(0), np.zeros((0, width)), np.zeros((0, width, width)))
        pooled = Moments.concatenate([blank, *(f.moments for f in factors)]).pooled(grouping)
        return data | {"mean": pooled.mean, "root": pooled.root}, constant
    root, log_multiple = _root(cells, role, uses)
    return data | {"root": root}, constant + log_multiple


def _joined(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.intp), *arrays])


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


def _root(cells: ParameterCells, role: Role, uses: Sequence[_Use]) -> tuple[Array, Array]:
    """Return a root of each cell's scatter matrix, and the log Jacobian of whitening it."""
    blocks, log_multiple = [], np.zeros(())
    for use in uses:
        factor = use.factor
        if role == "regression":
            sigma = use.scope.wide(factor.form.arguments["sigma"])[0]
            log_multiple = log_multiple - factor.table.sums["rows"] @ np.log(sigma)
            blocks.append(design(cells, factor.deviations_at)[:, :, 0] / sigma[:, None, None])
        else:
            blocks.append(deviations(factor, use.scope)[0])
    width = math.prod(cells.own_shape()[:1]) + (role == "regression")
    ids = _joined([use.cells.repeat(b.shape[1]) for use, b in zip(uses, blocks, strict=True)])
    stacked = np.concatenate([np.zeros((0, width)), *(b.reshape(-1, width) for b in blocks)])
    return Grouping(ids, cells.size).root(stacked), log_multiple
