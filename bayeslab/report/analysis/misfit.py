"""The features of the data that the model seldom produces.

Shares are held against replicated data sets. Extremes and spread are pivotal discrepancies (Johnson
2007): at a draw from a right model's posterior, each row's quantile is uniform, so their p-values
need no replicas. The median of those over the draws is too large, if anything.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.distributions.vectors import Elliptical
from bayeslab.model.statistics.collection import complete_chunks
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.record import KEPT_ROWS
from bayeslab.predict.predictives import likelihood_at
from bayeslab.report.analysis.memoising import memoised
from bayeslab.report.analysis.replicas import complete_rows, replicas, single_rows
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Observation
from bayeslab.workflow.results import Fit

MISFIT_LEVEL = 0.01
"""For the extremes and the spread of all columns together."""

_MOST_CELLS = 10_000_000
"""Data with more numbers than this is not read again: the sample that the fit keeps stands in."""
_MISFIT_SDS = 4.5
_MOST_DRAWS = 41
_EVALUATIONS = 400_000
_LEAST_RATIO = 1.1
"""An sd that is off by less is no misfit worth a warning, however many rows show it."""
_LEAST_TAIL = 1e-15
_LEAST_VARIANCE = 5
"""Of a count that is taken to be Normal."""

type Feature = Literal["low", "high", "wide", "narrow", "shares", "rates"]


@dataclass(frozen=True)
class Misfit:
    """It holds no figure, since that of an extreme would give its row away."""

    columns: tuple[str, ...]
    feature: Feature


@dataclass(frozen=True)
class _Tails:
    """Where a column's values lie in their distributions: shape (draw, row)."""

    below: Floats
    above: Floats
    counts: Floats
    """Shape (rows,)."""

    @property
    def at(self) -> Floats:
        """The probability of the value itself, or of all that a censored one may be."""
        return np.maximum(1 - self.below - self.above, 0)


@memoised
def misfits(fit: Fit) -> list[Misfit]:
    """Return what the model misses. That is nothing if there are no rows to check."""
    if not (fit.has_spec and fit.accumulated.statistics.sample):
        return []
    found: list[Misfit] = []
    with contextlib.suppress(BayeslabError):
        found += _by_residuals(fit)
    with contextlib.suppress(BayeslabError):
        data, explained = replicas(fit), {misfit.columns for misfit in found}
        found += (
            Misfit(check.columns, "shares")
            for check in data.checks()
            if check.surprise > _MISFIT_SDS and check.columns not in explained
            # An estimate from censored rows varies more than the replicas do.
            if not data.censored(check.columns[0]).any()
        )
    return found


def measured(fit: Fit) -> list[Observation]:
    """Return the observations that have extremes and a spread."""
    return [
        each
        for each in fit.spec.observations
        if (each.is_number and not each.is_categorical)
        or each.likelihood.definition.sufficient == "vector"
    ]


def reads_all_rows(fit: Fit) -> bool:
    """Return whether extremes are sought among all rows, and not just in the kept sample."""
    sources, sample = fit.accumulated.sources, fit.accumulated.statistics.sample
    if sources is None or sample is None:
        return False
    return sample.rows.size < KEPT_ROWS or _cells(fit) <= _MOST_CELLS


def _rated(fit: Fit) -> list[Observation]:
    """Return the binary outcomes that depend on labels."""
    return [o for o in fit.spec.observations if o.likelihood.name == "Bernoulli" and o.parents]


def _cells(fit: Fit) -> float:
    return fit.rows * sum(len(each.columns) for each in measured(fit))


def _by_residuals(fit: Fit) -> list[Misfit]:
    if not (observations := [*measured(fit), *_rated(fit)]):
        return []
    rng = np.random.default_rng([DEFAULT_SEED, *b"misfit"])
    names = list(dict.fromkeys(name for o in observations for name in o.likelihood.parameters))
    # Many rows leave the posterior narrow, so that few draws will do.
    cells = max(_cells(fit), KEPT_ROWS * len(_rated(fit)), 1)
    draws = int(np.clip(_EVALUATIONS // cells, 1, _MOST_DRAWS))
    values = fit.solution.sample(draws, rng, names)
    p_values = [*_extremes(fit, values), *_spreads(fit, values, rng), *_rates(fit, values)]
    return [misfit for misfit, p in p_values if p * len(p_values) < MISFIT_LEVEL]


def _extremes(fit: Fit, values: Values) -> Iterator[tuple[Misfit, float]]:
    """Yield the p-values of each column's furthest rows, by Bonferroni's bound."""
    least: dict[Misfit, Floats] = defaultdict(lambda: np.ones(1))
    rows: dict[tuple[str, ...], float] = defaultdict(float)
    for chunk in _rows(fit):
        for column, tails in _tails(fit, chunk, values):
            rows[column,] += np.maximum(tails.counts, 1).sum()
            for misfit, tail in (
                (Misfit((column,), "low"), tails.below),
                (Misfit((column,), "high"), tails.above),
            ):
                least[misfit] = np.fmin(least[misfit], np.fmin.reduce(tail + tails.at, axis=1))
    for misfit, tail in least.items():
        yield misfit, float(np.median(tail)) * rows[misfit.columns]


def _rows(fit: Fit) -> Iterator[Chunk]:
    accumulated, sample = fit.accumulated, fit.accumulated.statistics.sample
    assert sample
    # The sample comes in any case, since a file may have gone since the fit.
    yield sample.rows
    if sample.rows.size == KEPT_ROWS and measured(fit) and reads_all_rows(fit):
        with contextlib.suppress(BayeslabError):
            for source in accumulated.sources or ():
                yield from complete_chunks(accumulated.reducer, source)


def _spreads(fit: Fit, values: Values, rng: np.random.Generator) -> Iterator[tuple[Misfit, float]]:
    """Yield the p-values of the squares of randomised quantile residuals (Dunn and Smyth 1996)."""
    for column, tails in _tails(fit, single_rows(fit), values):
        rows = len(tails.counts)
        quantiles = tails.below + tails.at * rng.random(tails.at.shape)
        residuals = special.ndtri(np.clip(quantiles, _LEAST_TAIL, 1 - _LEAST_TAIL))
        squares = float(np.median((residuals**2).sum(1)))
        is_off = not _LEAST_RATIO**-2 < squares / rows < _LEAST_RATIO**2
        yield Misfit((column,), "wide"), special.chdtrc(rows, squares) if is_off else 1.0
        yield Misfit((column,), "narrow"), special.chdtr(rows, squares) if is_off else 1.0


def _rates(fit: Fit, values: Values) -> Iterator[tuple[Misfit, float]]:
    """Yield the p-value of Pearson's statistic over the combinations of each outcome's labels."""
    for observation in _rated(fit):
        scope = fit.plan.rows(complete_rows(fit, observation)).given(values)
        chances = cast(Distribution, likelihood_at(observation, scope)).mean()
        labels = [scope.codes[column] for column in observation.parents]
        groups = np.unique(labels, axis=1, return_inverse=True)[1].ravel()
        gaps, variances = (
            np.array([np.bincount(groups, own) for own in each])
            for each in (scope.codes[observation.key] - chances, chances * (1 - chances))
        )
        if (is_large := variances.mean(0) >= _LEAST_VARIANCE).any():
            squares = np.median((gaps[:, is_large] ** 2 / variances[:, is_large]).sum(1))
            yield Misfit(observation.columns, "rates"), special.chdtrc(is_large.sum(), squares)


def _tails(fit: Fit, chunk: Chunk, values: Values) -> Iterator[tuple[str, _Tails]]:
    """Yield each numeric column with the tails of its filled cells."""
    counts, gaps = chunk.numbers.get(fit.spec.count or "", np.ones(chunk.size)), gaps_in(chunk)
    for observation in measured(fit):
        unusable = [counts == 0, *(gaps[c] for c in observation.needs if c in gaps)]
        if not len(rows := np.flatnonzero(~np.any(unusable, axis=0))):
            continue
        scope = fit.plan.rows(chunk.only(observation.needs).take(rows)).given(values)
        flag = observation.likelihood.arguments.get("censored")
        is_censored = scope(flag) > 0 if flag else False
        least = observation.likelihood.definition.support.bounds[0]
        for column, own in zip(observation.columns, _margins(observation, scope), strict=True):
            y = scope.numbers[column]
            below = own.cdf(np.nextafter(y, -np.inf))
            above = np.where(is_censored, 0, own.sf(y))
            # A waiting time of exactly 0 was rounded, and says nothing of the tail.
            above = np.where((y == least) & (above == 1) & (not own.whole), 0, above)
            yield column, _Tails(below, above, counts[rows])


def _margins(observation: Observation, scope: Scope) -> list[Distribution]:
    """Return the distribution of each of an observation's columns: a batch (draw, row)."""
    joint = likelihood_at(observation, scope)
    if not isinstance(joint, Elliptical):
        return [cast(Distribution, joint)]
    sds = np.sqrt(np.diagonal(joint.scale, axis1=-2, axis2=-1))
    places = range(len(observation.columns))
    return [CATALOGUE["Normal"]({"mu": joint.mean[..., k], "sigma": sds[..., k]}) for k in places]
