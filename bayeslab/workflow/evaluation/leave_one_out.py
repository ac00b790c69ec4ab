"""How well a model predicts each row from all the others.

A row is scored by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017), or by a
fit without it: its predictive density is then the ratio of the two fits' normalising constants.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.errors import BayeslabError, DataError, UnsolvableError
from bayeslab.common.progress import progress
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.model.pointwise import is_observed, log_likelihoods, require_fitted_rows
from bayeslab.model.statistics.record import Statistics
from bayeslab.reference.importance.sample import SOUND_K
from bayeslab.reference.solution import Solution, solve
from bayeslab.reference.wide_draws import WideDraws
from bayeslab.spec.expression import parameters_in
from bayeslab.spec.records import Observation
from bayeslab.workflow.results import Fit, as_count

_DRAWS = 4000
_ROWS_AT_ONCE = 250
_PROBES = 8
"""So many draws tell which rows a component bears on."""
_FINITE_VARIANCE_K = 0.5
_EVEN_WEIGHT = 5
"""Weights that never exceed this multiple of their mean need no smoothing."""
_RARE_STATE = 0.01
_COARSER_REFIT = 3
"""A refit gives only its evidence, which comes well before its means are precise."""
_FEWER_ROWS = "Use a random part of the data."
_ALWAYS_REFITTED, _ALWAYS_REFITTED_AMONG = 200, 100_000
"""So many distinct rows among so many are all refitted, where that is in closed form."""


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """The expected log predictive density, elpd, of the rows of some columns."""

    target: str
    pointwise: Floats
    """The log density of each row that has a value, given the other rows: shape (rows,)."""
    counts: Floats
    """How many rows each stands for: shape (rows,)."""
    mcse: float
    """The standard error of `elpd` that comes from the computation alone."""
    refits: int

    @property
    def rows(self) -> float:
        return as_count(float(self.counts.sum()))

    @property
    def elpd(self) -> float:
        return float(self.counts @ self.pointwise)

    @property
    def se(self) -> float:
        """The standard error of `elpd` that comes from having these rows and not others."""
        return standard_error(self.pointwise, self.counts)


def standard_error(terms: Floats, counts: Floats) -> float:
    """Return that of a sum of terms, each taken as often as its count, as ArviZ estimates it."""
    return math.sqrt(counts @ np.square(terms - np.average(terms, weights=counts)))


def fitted_rows(fit: Fit) -> tuple[Chunk, Floats]:
    """Return the rows, read again, and the count or the weight of each: shape (rows,)."""
    what = "a likelihood for each row would take {} rows"
    require = partial(limits.require_at_most, limits.LEFT_OUT_ROWS, what=what, advice=_FEWER_ROWS)
    # Before the rows are read, if their number is known.
    require(0 if fit.spec.count else fit.rows)
    if not (fit.rows and (rows := fit.accumulated.rows())):
        raise DataError(f"{fit.title} has no rows to give a likelihood of. Fit it to data.")
    require(rows.size)
    counts = fit.accumulated.reducer.counts(rows) * np.ones(rows.size)
    point = fit.solution.sample(1, np.random.default_rng(DEFAULT_SEED), list(fit.spec.variables))
    require_fitted_rows(fit.plan, rows, counts, point)
    return rows, counts


def leave_one_out(fit: Fit, target: str | None = None, seed: int = DEFAULT_SEED) -> LeaveOneOut:
    """Return the score of the observation of one column, or by default of whole rows."""
    if fit.spec.document.fields.weight:
        raise BayeslabError(
            "leave-one-out needs whole rows, and these have weights. If a weight says how many "
            "rows a row stands for, name its column under `count`."
        )
    rows, counts = fitted_rows(fit)
    observations = [o for o in fit.spec.observations if target is None or target in o.columns]
    name = ", ".join(o.key for o in observations)
    scored = np.flatnonzero(np.any([is_observed(o, rows) for o in observations], 0) & (counts > 0))
    if counts[scored].sum() < 2:
        raise DataError(f"leave-one-out needs 2 or more rows with a value of '{name}'.")
    firsts, places = _distinct(rows.take(scored).only({c for o in observations for c in o.needs}))
    what = "leave-one-out would score {} distinct rows"
    limits.require_at_most(limits.LEFT_OUT_DISTINCT_ROWS, len(firsts), what, _FEWER_ROWS)
    repeats = np.bincount(places, counts[scored])
    scores, mcse, refits = _Scorer(fit, observations, rows, counts, seed).scores(
        scored[firsts], repeats
    )
    return LeaveOneOut(name, scores[places], counts[scored], round(mcse, 6), refits)


def _distinct(rows: Chunk) -> tuple[Ints, Ints]:
    """Return the first of each set of equal rows, and the set of each row. All texts differ."""
    columns = [*(each.codes for each in rows.labels.values()), *rows.numbers.values()]
    columns += [np.arange(rows.size)] * bool(rows.texts)
    cells = np.nan_to_num(np.column_stack(columns), nan=np.inf)
    return np.unique(cells, axis=0, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True)
class _Scorer:
    fit: Fit
    observations: Sequence[Observation]
    rows: Chunk
    counts: Floats
    seed: int

    def scores(self, chosen: Ints, repeats: Floats) -> tuple[Floats, float, int]:
        """Return the chosen rows' scores, the error of their repeated sum, and how many refits."""
        refitted = self._to_refit(chosen)
        smoothed = np.setdiff1d(np.arange(len(chosen)), refitted)
        scores, errors = np.empty(len(chosen)), np.zeros(len(chosen))
        scores[smoothed], draws_error = self._smoothed(chosen[smoothed], repeats[smoothed])
        whole, whole_error = _log_normaliser(self.fit.solution)
        with progress("Refitting", len(refitted)) as advance:
            for place in refitted:
                rest, errors[place] = _log_normaliser(self._without(chosen[place]))
                scores[place] = whole - rest
                advance(1)
        # The refits share a seed, so their errors may all lean one way.
        refit_error = repeats[refitted] @ (errors[refitted] + whole_error)
        return scores, math.hypot(draws_error, refit_error), len(refitted)

    def _to_refit(self, chosen: Ints) -> Ints:
        """Return the places of the rows that the draws cannot be trusted for, or score roughly."""
        is_closed = not self.fit.solution.integrals
        most = limits.CLOSED_FORM_REFITS if is_closed else limits.QUADRATURE_REFITS
        most = limits.SAMPLED_REFITS if self._pool < math.inf else most
        require = partial(limits.require_at_most, most, advice="Each would need a fit of its own.")
        if name := self._decided_by_one_row():
            require(len(chosen), f"one row can rule out values of {name}, and {{}} rows differ")
        is_cheap = len(chosen) <= _ALWAYS_REFITTED and self.fit.rows <= _ALWAYS_REFITTED_AMONG
        if name or (is_closed and is_cheap):
            return np.arange(len(chosen))
        shapes = np.concatenate([_psis(block)[1] for _, block in self._blocks(chosen)])
        shapes = np.fmax(shapes, self._undrawn_shapes(chosen))
        require(int((shapes > SOUND_K).sum()), f"{{}} rows have a Pareto k above {SOUND_K}")
        return np.argsort(-shapes)[: min(most, (shapes > _FINITE_VARIANCE_K).sum())]

    def _undrawn_shapes(self, chosen: Ints) -> Floats:
        """Return each row's Pareto k, as shown by the weight that lies beyond all the draws.

        Without a row, a mode that no draw meets may hold much of the posterior.
        """
        solution, rng = self.fit.solution, np.random.default_rng(self.seed)
        shapes = np.zeros(len(chosen))
        first = {name: value[:_PROBES] for name, value in self._draws.items()}
        usual = self._log_likelihoods(chosen, first, _PROBES)
        for wide in (WideDraws.of(each, rng) for each in solution.components if each.nodes):
            probed = self._log_likelihoods(chosen, wide.within(solution, first, _PROBES), _PROBES)
            reached, values = (
                np.flatnonzero((probed != usual).any(1)),
                wide.within(solution, self._draws),
            )
            for start in range(0, len(reached), _ROWS_AT_ONCE):
                places = reached[start : start + _ROWS_AT_ONCE]
                block = self._log_likelihoods(chosen[places], values, len(wide.log_weights))
                shapes[places] = np.fmax(shapes[places], _shape_of_tail(block, wide.log_weights))
        return shapes

    def _decided_by_one_row(self) -> str | None:
        """Return a parameter that may take values without a row that no draw has with it.

        No weight can show those, so Pareto k would not either.
        """
        for likelihood in (observation.likelihood for observation in self.observations):
            for name in parameters_in(*filter(None, likelihood.bounds)):
                return name
        for name, variable in self.fit.spec.variables.items():
            if variable.discrete and self.fit.solution.marginal(name).mean().min() < _RARE_STATE:
                return name
        return None

    @property
    def _pool(self) -> float:
        """How many independent draws the reference can give; infinite if it is exact."""
        return min((each.effective_size for each in self.fit.solution.components), default=math.inf)

    @cached_property
    def _draws(self) -> Values:
        names = sorted({name for o in self.observations for name in o.likelihood.parameters})
        cells = sum(math.prod(self.fit.plan.quantities[name].shape) for name in names)
        what = "leave-one-out would draw {} parameters"
        limits.require_at_most(limits.LOG_LIKELIHOODS // _DRAWS, cells, what)
        return self.fit.solution.sample(_DRAWS, np.random.default_rng(self.seed), names)

    def _blocks(self, chosen: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield some places among the chosen rows, and their log likelihoods: (rows, draws)."""
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            places = slice(start, start + _ROWS_AT_ONCE)
            yield places, self._log_likelihoods(chosen[places], self._draws, _DRAWS)

    def _log_likelihoods(self, chosen: Ints, values: Values, size: int) -> Floats:
        """Return those of some rows at a batch of `size` values: shape (rows, size)."""
        plan, rows = self.fit.plan, self.rows.take(chosen)
        terms = (log_likelihoods(plan, each, rows, values, size) for each in self.observations)
        return np.ascontiguousarray(np.transpose(sum(terms)))

    def _smoothed(self, chosen: Ints, repeats: Floats) -> tuple[Floats, float]:
        """Return the rows' scores by PSIS, and the Monte Carlo error of their repeated sum."""
        # All rows share the draws, so the error comes from each draw's influence on the sum.
        scores, influences = np.empty(len(chosen)), np.zeros(_DRAWS)
        for places, block in self._blocks(chosen):
            log_weights = _psis(block)[0]
            scores[places] = special.logsumexp(log_weights + block, axis=1)
            shares = special.softmax(log_weights + block, axis=1) - np.exp(log_weights)
            influences += repeats[places] @ shares
        return scores, math.sqrt(influences @ influences * (1 + _DRAWS / self._pool))

    @cached_property
    def _statistics(self) -> Statistics:
        """Those of all the rows, with the labels in the order that the rows have them."""
        return self.fit.accumulated.reducer.reduce(self.rows, keep_rows=False)

    def _without(self, row: int) -> Solution:
        """Return the posterior without the observations of one row, under the same priors."""
        fit, is_row = self.fit, np.arange(self.rows.size) == row
        if count := fit.spec.count:
            rest = replace(self.rows, numbers={**self.rows.numbers, count: self.counts - is_row})
        else:
            rest = self.rows.take(np.flatnonzero(~is_row))
        reducer, keys = fit.accumulated.reducer, {each.key for each in self.observations}
        fewer = reducer.reduce(rest, keep_rows=False).tables
        tables = {f.key: fewer[f.key] for f in reducer.parts if f.observation.key in keys}
        statistics = replace(self._statistics, tables={**self._statistics.tables, **tables})
        accuracy = fit.solution.accuracy
        accuracy = replace(accuracy, precision=accuracy.precision * _COARSER_REFIT)
        try:
            return solve(fit.plan.on(statistics), accuracy)
        except BayeslabError as error:
            raise UnsolvableError(
                f"there is no leave-one-out score, since the fit without {self.rows.locate(row)} "
                f"fails: {error}"
            ) from None


def _log_normaliser(solution: Solution) -> tuple[float, float]:
    """Return the log evidence, which flat priors fix only up to a constant, and its error."""
    value = math.fsum(each.log_evidence for each in solution.components)
    errors = (each.log_evidence_error + (each.error or 0) for each in solution.components)
    return value, math.hypot(*errors, 1e-14 * value)


def _psis(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Return normalised log weights, (rows, draws), and each row's Pareto k: 0 if they are even."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        log_weights = special.log_softmax(-log_likelihood, axis=1)
        shapes = np.where(log_weights.max(1) < math.log(_EVEN_WEIGHT / _DRAWS), 0, np.inf)
        for row in np.flatnonzero((shapes > 0) & np.isfinite(log_weights).all(1)):
            # ArviZ fits no tail whose values are all the same.
            with contextlib.suppress(ValueError):
                log_weights[row], shapes[row] = array_stats.psislw(log_likelihood[row])
    return log_weights, np.where(np.isnan(shapes), np.inf, shapes)


@np.errstate(all="ignore")
def _shape_of_tail(log_likelihood: Floats, log_chances: Floats) -> Floats:
    """Return each row's Pareto k from weighted draws: (rows, draws) and (draws,).

    Under a tail of shape k, the largest share p of the ratios holds p ** (1 - k) of their sum.
    """
    order = log_likelihood.argsort(1)
    ratios = np.where(np.isfinite(log_likelihood), log_chances - log_likelihood, -np.inf)
    shares = np.take_along_axis(special.softmax(ratios, axis=1), order, 1)
    beyond = (shares * (np.exp(log_chances)[order].cumsum(1) <= 1 / _DRAWS)).sum(1)
    return np.asarray(1 + np.log(beyond) / math.log(_DRAWS))
