"""Simulated rows as a user sees them: labelled, and beside the columns that they were given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Array
from bayeslab.common.errors import BayeslabError, DataError, listing
from bayeslab.data import Chunk, concatenate, open_source
from bayeslab.model.statistics.checks import check_arguments
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict.simulation import given_columns, simulate, simulated
from bayeslab.reference.solution import Solution


def predictive_rows(
    solution: Solution,
    reducer: Reducer,
    size: int | None,
    on: Any,
    sample: Chunk | None,
    seed: int,
    *,
    one_draw: bool,
) -> Mapping[str, Array]:
    """Columns that the model takes as given come from `on`, in turn, or else from `sample`."""
    if seed < 0:
        raise BayeslabError(f"the seed is {seed}, but must be 0 or more.")
    plan, rng = solution.plan, np.random.default_rng(seed)
    if not simulated(plan.spec):
        raise BayeslabError(f"{plan.spec.document.name} observes no column that can be simulated.")
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise BayeslabError(f"the number of rows is {size}, but must be an integer of 1 or more.")
    limits.require_at_most(limits.SIMULATED_ROWS, size or 0, "{} rows are asked for")
    given = given_columns(plan.spec)
    if on is not None:
        rows = _read(solution, reducer, on, given)
        template = rows.take(np.arange(size or rows.size) % rows.size)
    elif given:
        template = _resampled(reducer, sample, given, size or 100, rng)
    else:
        template = Chunk(size or 100)
    worlds = np.zeros(template.size, np.intp) if one_draw else None
    columns = simulate(solution, template, rng, worlds=worlds)
    observed = (column for each in plan.spec.observations for column in each.columns)
    order = [name for name in dict.fromkeys([*given, *observed, *columns]) if name in columns]
    states = {name: plan.states.get(name) for name in reducer.request.labels}
    return {name: _shown(columns[name], states.get(name)) for name in order}


def _shown(values: Array, states: tuple[str, ...] | None) -> Array:
    if states:
        return np.array(states, dtype=object)[values]
    with np.errstate(invalid="ignore"):
        is_whole = np.all((values % 1 == 0) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values


def _read(solution: Solution, reducer: Reducer, on: Any, given: list[str]) -> Chunk:
    request, source = (
        reducer.request,
        open_source(on, encoding=reducer.spec.document.fields.encoding),
    )
    labels = {
        dim: None if dim in request.flags else solution.plan.states[dim]
        for dim in request.labels
        if dim in given
    }
    numbers = tuple(column for column in request.numbers if column in given)
    chunks = list(source.chunks(replace(request, labels=labels, numbers=numbers, texts=())))
    if not chunks:
        raise DataError(f"{source.name} has no rows to simulate for.")
    rows = concatenate(chunks)
    gaps = gaps_in(rows)
    for column, gap in gaps.items():
        raise DataError(
            f"{rows.locate(int(gap.argmax()))}: column '{column}' is missing, and the "
            "simulation depends on it."
        )
    for form in reducer.forms:
        if set(form.observation.covariates) <= rows.numbers.keys():
            check_arguments(form, rows, solution.plan.rows(rows))
    return rows


def _resampled(
    reducer: Reducer, sample: Chunk | None, given: list[str], size: int, rng: np.random.Generator
) -> Chunk:
    weights: Array = np.zeros(0)
    if sample:
        weights = reducer.counts(sample) * ~np.any(
            [np.zeros(sample.size, bool), *gaps_in(sample.only(given)).values()], axis=0
        )
    if not sample or not weights.any():
        raise BayeslabError(
            f"the model takes {listing(given)} as given, and has no rows to draw on. "
            "Supply some (--on FILE)."
        )
    return sample.only(given).take(rng.choice(sample.size, size, p=weights / weights.sum()))
