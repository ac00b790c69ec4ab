"""New rows from the predictive distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslab.common import limits
from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Array, Ints
from bayeslab.common.errors import BayeslabError, DataError, SpecError, listing
from bayeslab.data import Chunk, concatenate
from bayeslab.distributions.vectors import Elliptical, Tallies
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.checks import check_arguments
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.prepared import new_rows, require_not_made_from
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict.predictives import likelihood_at
from bayeslab.reference.solution import Solution
from bayeslab.spec.algebra import other_trials
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Column, Expr, columns_in
from bayeslab.spec.lines import parents_first
from bayeslab.spec.records import Observation, Spec

_DRAWN_NUMBERS = 10_000_000
_BLOCK = 100_000


@dataclass(frozen=True)
class _PairedScope(Scope):
    """Rows that each use one of a batch of parameter values, and not all of them."""

    draws: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    def _pick(self, value: Tensor, positions: list[Tensor]) -> Tensor:
        return value[self.draws.reshape(1, -1, *[1] * (len(self.shape) - 1)), *positions]


def simulated(spec: Spec) -> list[Observation]:
    """The observations that can be simulated, parents first. Words are not among them."""
    by_column = {c: o for o in spec.observations if not o.is_text for c in o.columns}
    parents = {c: (*o.parents, *o.covariates) for c, o in by_column.items()}
    return list({by_column[c].key: by_column[c] for c in parents_first(parents, {})}.values())


def failures_of(observation: Observation) -> Expr | None:
    """Return `bad`, if the observation is like `good: Binomial(good + bad, p)`."""
    likelihood = observation.likelihood
    has_trials = likelihood.definition.bounds[1] == "n"
    return other_trials(likelihood.arguments["n"], observation.key) if has_trials else None


def given_columns(spec: Spec) -> list[str]:
    """The columns that simulation needs and the model does not produce, such as a Binomial's n."""
    observations = simulated(spec)
    made = {column for o in observations for column in o.columns}
    needed = [
        column
        for o in observations
        for column in (
            *o.parents,
            *columns_in(*(e for k, e in o.likelihood.arguments.items() if k != "censored")),
        )
        if column not in made or column in o.columns
    ]
    return list(dict.fromkeys(needed))


def simulate(
    solution: Solution, template: Chunk, rng: np.random.Generator, *, worlds: Ints | None = None
) -> Mapping[str, Array]:
    """A row for each row of the template, which holds the given columns. Labels come as codes.

    Each row has its own draw of the parameters, unless `worlds` numbers the draw that each uses.
    """
    plan, size = solution.plan, template.size
    observations = simulated(plan.spec)
    names = list(dict.fromkeys(name for o in observations for name in o.likelihood.parameters))
    if worlds is None:
        # With very many cells, rows share draws. Each row's own distribution is still exact.
        cells = sum(plan.quantities[name].entries for name in names)
        worlds = np.arange(size) % max(100, _DRAWN_NUMBERS // max(cells, 1))
    values = solution.sample(int(worlds.max(initial=0)) + 1, rng, names)
    # Each row of a block holds a probability for every state of the column being drawn.
    widest = max((len(plan.states[o.key]) for o in observations if o.is_categorical), default=1)
    blocks, step = [], min(_BLOCK, max(1, _DRAWN_NUMBERS // widest))
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size))
        given = plan.rows(template.take(rows))
        scope = _PairedScope(plan.states, given.variables, given.shape, given.codes, given.numbers)
        scope = replace(scope, values=values, draws=worlds[rows])
        for observation in observations:
            scope = _with_drawn(scope, observation, rng)
        blocks.append({**scope.numbers, **scope.codes})
    return {column: np.concatenate([block[column] for block in blocks]) for column in blocks[0]}


def _with_drawn(
    scope: _PairedScope, observation: Observation, rng: np.random.Generator
) -> _PairedScope:
    """The rows with an observation's columns added."""
    try:
        with np.errstate(all="ignore"):
            drawn = _draw(observation, scope, rng)
    except ValueError:
        drawn = [np.array(np.nan)]
    if not all(np.isfinite(column).all() for column in drawn):
        raise DataError(
            f"{observation.likelihood.where}: cannot simulate '{observation.key}': some draws of "
            "its arguments are out of range, or overflow. The prior may be too vague: tighten it."
        )
    numbers = dict(zip(observation.columns, drawn, strict=True))
    if observation.is_categorical:
        codes = drawn[0].astype(np.intp)
        scope = scope.with_codes({observation.key: codes})
        # Another observation may use the column as a number: its state, or else its code.
        try:
            numbers[observation.key] = scope.states_as_numbers(observation.key)[codes]
        except SpecError:
            numbers[observation.key] = codes.astype(float)
    if isinstance(failures := failures_of(observation), Column):
        numbers[failures.name] = scope(observation.likelihood.arguments["n"]) - drawn[0]
    if isinstance(censored := observation.likelihood.arguments.get("censored"), Column):
        numbers[censored.name] = np.zeros(scope.shape)
    return replace(scope, numbers={**scope.numbers, **numbers})


def _draw(observation: Observation, scope: Scope, rng: np.random.Generator) -> list[Array]:
    distribution = likelihood_at(observation, scope)
    if isinstance(distribution, Elliptical):
        noise = rng.standard_normal(distribution.mean.shape)
        drawn = distribution.mean + la.times(np.linalg.cholesky(distribution.scale), noise)
        return list(drawn[0].T)
    if isinstance(distribution, Tallies):
        shares = distribution.probabilities()[0]
        if observation.is_categorical:
            return [(shares.cumsum(-1)[:, :-1] <= rng.random((len(shares), 1))).sum(-1)]
        trials = scope.wide(observation.likelihood.arguments["n"])[0]
        return list(rng.multinomial(trials.astype(np.int64), shares).T.astype(float))
    return [distribution.draw(rng)[0]]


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
    """Return simulated columns, labelled. Those taken as given come from `on`, or `sample`."""
    if seed < 0:
        raise BayeslabError(f"the seed is {seed}, but must be 0 or more.")
    plan, rng = solution.plan, np.random.default_rng(seed)
    if not simulated(plan.spec):
        raise BayeslabError(f"{plan.spec.document.name} observes no column that can be simulated.")
    for each in plan.spec.observations:
        if not isinstance(failures_of(each), Column | None):
            raise SpecError(
                f"{each.likelihood.where}: cannot share the trials that are not '{each.key}' among "
                "the rest of n. To simulate, give n or the failures one column."
            )
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise BayeslabError(f"the number of rows is {size}, but must be an integer of 1 or more.")
    limits.require_at_most(limits.SIMULATED_ROWS, size or 0, "{} rows are asked for")
    require_not_made_from(plan.spec, [c for o in simulated(plan.spec) for c in o.columns])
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
    columns = {**_predictor_columns(plan, columns), **columns}
    observed = (column for each in plan.spec.observations for column in each.columns)
    order = [name for name in dict.fromkeys([*given, *observed, *columns]) if name in columns]
    states = {name: plan.states.get(name) for name in reducer.request.labels}
    return {name: _shown(columns[name], states.get(name)) for name in order}


def _predictor_columns(plan: Plan, columns: Mapping[str, Array]) -> dict[str, Array]:
    """Return the predictors of each row's group, so that the rows can be fitted in turn."""
    found = {}
    for predictor, known in plan.predictors.items():
        if columns.keys() >= set(predictor.index):
            labels = (_shown(columns[dim], plan.states[dim]) for dim in predictor.index)
            found[predictor.column] = np.array([known[g] for g in zip(*labels, strict=True)])
    return found


def _shown(values: Array, states: tuple[str, ...] | None) -> Array:
    if states:
        return np.array(states, dtype=object)[values]
    with np.errstate(invalid="ignore"):
        is_whole = np.all((values % 1 == 0) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values


def _read(solution: Solution, reducer: Reducer, on: Any, given: list[str]) -> Chunk:
    request = reducer.request
    source = new_rows(reducer.spec, on)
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
    for column, gap in gaps_in(rows).items():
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
        gaps = [np.zeros(sample.size, bool), *gaps_in(sample.only(given)).values()]
        weights = reducer.counts(sample) * ~np.any(gaps, axis=0)
    if not sample or not weights.any():
        raise BayeslabError(
            f"the model takes {listing(given)} as given, and has no rows to draw on. "
            "Supply some (--on FILE)."
        )
    return sample.only(given).take(rng.choice(sample.size, size, p=weights / weights.sum()))
