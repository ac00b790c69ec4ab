"""The log likelihood of each data row by itself, for a batch of values of the parameters."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.common.errors import DataError
from bayeslab.common.grouping import Grouping
from bayeslab.data import Chunk
from bayeslab.model.factor import Factor, whitened, whitening
from bayeslab.model.log_density import likelihood_terms
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.contributions import LOG_ROOT_TWO_PI, contributions
from bayeslab.model.statistics.forms import Form, form_of
from bayeslab.model.statistics.reduction import in_vocabulary, items_of
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Observation

_AT_ONCE = 1_000_000


def is_observed(observation: Observation, rows: Chunk) -> Bools:
    """Return whether each row has a value of an observation: shape (rows,)."""
    column = observation.columns[0]
    return ~gaps_in(rows.only([column])).get(column, np.zeros(rows.size, bool))


@np.errstate(all="ignore")
def log_likelihoods(
    plan: Plan, observation: Observation, rows: Chunk, values: Values, size: int
) -> Floats:
    """Return each row's log likelihood at `size` values, 0 if it is missing: shape (size, rows).

    A row's count is not applied.
    """
    found, observed = np.zeros((size, rows.size)), np.flatnonzero(is_observed(observation, rows))
    rows = rows.only(observation.needs)
    words = [len(text.codes) // rows.size for text in rows.texts.values()]
    stride = max(1, _AT_ONCE // (size * max([len(observation.columns) ** 2, *words])))
    for start in range(0, len(observed), stride):
        some = observed[start : start + stride]
        found[:, some] = _terms(plan, observation, rows.take(some), values)
    return found


def _terms(plan: Plan, observation: Observation, rows: Chunk, values: Values) -> Floats:
    form, likelihood, scope = form_of(observation), observation.likelihood, plan.rows(rows)
    if form.kernel == "vector":
        scope, y = scope.given(values), np.stack([rows.numbers[c] for c in observation.columns], 1)
        whitener, log_determinant = whitening(form.arguments, likelihood.event, scope)
        gaps = y - scope.along(likelihood.event[:1]).wide(form.arguments["mu"])
        squares = np.square(whitened(gaps[..., None, :], whitener)).sum((-1, -2))
        return np.asarray(log_determinant - squares / 2 - y.shape[1] * LOG_ROOT_TWO_PI)
    if form.kernel == "tally":
        return _tally_terms(form, rows, scope.given(values))
    sums: dict[str, Floats] = {"rows": np.ones(rows.size)}
    if observation.is_categorical:
        y = scope.codes[observation.key].astype(float)
        sums |= {"successes": y, "failures": 1 - y}
    else:
        form = Form(observation, "rows", likelihood.arguments)
    table = StatisticsTable(scope.codes, rows.numbers, sums, 0.0)
    return likelihood_terms(Factor(form, table, scope), values)


def _tally_terms(form: Form, rows: Chunk, scope: Scope) -> Floats:
    observation, p = form.observation, form.arguments["p"]
    if observation.is_categorical:
        return np.asarray(np.log(scope.wide(p)))
    texts = {name: in_vocabulary(words, scope.states[name]) for name, words in rows.texts.items()}
    owners, states, counts = items_of(replace(rows, texts=texts), observation.columns)
    items = scope.take(owners).with_codes({observation.likelihood.event[0]: states})
    terms = Grouping(owners, rows.size).sum(special.xlogy(counts, items.wide(p)))
    if observation.is_text:
        return terms
    cells = [rows.numbers[column] for column in observation.columns]
    inputs = {name: scope(expr) for name, expr in form.inputs.items()}
    return np.asarray(terms + contributions(form, cells, inputs, []).constant)


@np.errstate(all="ignore")
def require_fitted_rows(plan: Plan, rows: Chunk, counts: Floats, point: Values) -> None:
    """Refuse rows whose log likelihoods at a batch of one do not add up to that of the plan."""
    for observation in plan.spec.observations:
        terms = (counts * log_likelihoods(plan, observation, rows, point, 1)[0])[counts > 0]
        factors = [f for f in plan.factors if f.form.observation.key == observation.key]
        parts = np.array([(likelihood_terms(f, point).sum(), f.table.constant) for f in factors])
        size = 1 + np.abs(terms).sum() + np.abs(parts).sum()
        if abs(terms.sum() - parts.sum()) > 1e-8 * size:
            raise DataError(
                f"the rows of '{observation.key}' have changed since they were fitted. Fit again."
            )
