"""Checks on the cells of data rows, each of which names the first row at fault."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import DataError, listing
from bayeslab.data import Chunk
from bayeslab.distributions.definition import Events
from bayeslab.distributions.ranges import COUNT, COUNTS, NON_NEGATIVE, POSITIVE, REAL, Range
from bayeslab.model.statistics.forms import Form
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import Column, Expr, columns_in, dims_in, parameters_in

_LARGEST = 1e150
"""Past this a square overflows."""


def require(chunk: Chunk, holds: Any, what: str, values: Any, rule: str) -> None:
    if chunk.size and not np.all(holds):
        row = int(np.argmin(np.broadcast_to(holds, chunk.size)))
        value = np.broadcast_to(values, chunk.size)[row]
        raise DataError(f"{chunk.locate(row)}: {what} is {value:.15g}, but {rule}.")


def require_range(chunk: Chunk, allowed: Range, what: str, values: Floats, owner: str) -> None:
    require(chunk, allowed.holds(values), what, values, f"{owner} needs it to be {allowed.words}")


def check_arguments(form: Form, chunk: Chunk, scope: Scope) -> None:
    """Check whatever the numeric columns alone supply to a likelihood."""
    likelihood = form.observation.likelihood
    for name, expr in likelihood.written.items():
        allowed = likelihood.definition.ranges[name]
        if columns_in(expr) and not (parameters_in(expr) or dims_in(expr) or allowed.rank):
            owner = f"{likelihood.name}'s {name}"
            require_range(chunk, allowed, _describe(expr), scope(expr), owner)
    if (multiple := form.inputs.get("multiple")) and columns_in(multiple):
        events = likelihood.definition.sufficient
        allowed = POSITIVE
        if isinstance(events, Events):
            allowed = likelihood.definition.ranges[events.argument]
        require_range(chunk, allowed, _describe(multiple), scope(multiple), likelihood.text)
    for regressor in form.regressors:
        if not isinstance(regressor, Column):
            require_range(chunk, REAL, _describe(regressor), scope(regressor), likelihood.text)


def check_observed(form: Form, chunk: Chunk, scope: Scope, inputs: Mapping[str, Any]) -> None:
    likelihood, columns = form.observation.likelihood, form.observation.columns
    if form.observation.is_categorical or form.observation.is_text:
        return
    support = likelihood.definition.support
    for column in columns:
        y, what = chunk.numbers[column], f"column '{column}'"
        if support is not REAL:
            allowed = NON_NEGATIVE if form.kernel == "bound" else support
            require_range(chunk, allowed, what, y, likelihood.name)
        if chunk.size and max(y.max(), -y.min()) > _LARGEST:
            require(chunk, np.abs(y) <= _LARGEST, what, y, f"the limit is {_LARGEST:g}. Rescale it")
    if likelihood.definition.bounds[1] == "n":
        trials = likelihood.arguments["n"]
        if not (parameters_in(trials) or set(dims_in(trials)) - set(scope.codes)):
            possible = y <= scope(trials)
            require(chunk, possible, what, y, "that is more than its n, the number of trials")
    elif support is COUNTS:
        added = sum(chunk.numbers[column] for column in columns)
        what = f"the sum of {listing(columns)}"
        require_range(chunk, COUNT, "n", inputs["n"], likelihood.name)
        require(chunk, added == inputs["n"], what, added, f"{likelihood.name} needs it to equal n")
    elif form.kernel == "events" and support is COUNT:
        possible = (y == 0) | (inputs["multiple"] > 0)
        require(chunk, possible, what, y, "that is impossible with no exposure")


def check_new_rows(form: Form, chunk: Chunk, gaps: Mapping[str, Bools], scope: Scope) -> None:
    """Check the rows to predict, each as far as its cells go."""
    observation = form.observation
    inputs = columns_in(*observation.likelihood.arguments.values())
    for needed, is_observed in ((inputs, False), (observation.needs, True)):
        if not (numeric := [column for column in needed if column in chunk.numbers]):
            continue
        rows = chunk.only(observation.needs)
        if lacking := [gaps[column] for column in numeric if column in gaps]:
            rows = rows.take(np.flatnonzero(~np.any(lacking, axis=0)))
        own = replace(scope, shape=(rows.size,), numbers=rows.numbers)
        if not is_observed and form.kernel != "tally":
            check_arguments(form, rows, own)
        elif is_observed and rows.size and not dims_in(*form.inputs.values()):
            check_observed(form, rows, own, {name: own(expr) for name, expr in form.inputs.items()})


def _describe(expr: Expr) -> str:
    if isinstance(expr, Column):
        return f"column '{expr.name}'"
    return f"the value made from {listing(columns_in(expr))}"
